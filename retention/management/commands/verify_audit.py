import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.utils.module_loading import import_string

from retention.management.base import RetentionCommand


class Command(RetentionCommand):
    help = "Check the audit log against its seals, or check an inspection pack."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("pack", nargs="?", type=Path, metavar="DIR", help="an inspection pack")

    def needs_database(self, options: Mapping[str, Any]) -> bool:
        return options["pack"] is None

    def handle(self, *args: Any, **options: Any) -> None:
        import_string("retention.packs.verify")(options["pack"])
