"""Puts the compiled Japanese catalogue into the wheel."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileCatalogue(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root).resolve()
        messages = runpy.run_path(str(root / "retention_console/messages/__init__.py"))
        compiled = messages["compile_catalogue"]()
        build_data["artifacts"].append(f"/{compiled.relative_to(root).as_posix()}")
