"""A folder against its BagIt manifests, in both directions."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from retention.packs import layout

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}  # left by merely looking at a folder


class Bag:
    """Only files that were found inside the folder are ever opened, whatever a manifest names."""

    def __init__(self, root: Path) -> None:
        self.paths: dict[str, Path] = {}
        self._strange: list[str] = []
        for folder, inner, names in os.walk(root):
            for path in (Path(folder, name) for name in (*inner, *names) if name not in _LITTER):
                # macOS may hand names back decomposed.
                name = unicodedata.normalize("NFC", path.relative_to(root).as_posix())
                if path.is_symlink() or name in self.paths or not (path.is_file() or path.is_dir()):
                    self._strange.append(name)
                elif path.is_file():
                    self.paths[name] = path
        self.hashes = {name: layout.sha256_of(path) for name, path in self.paths.items()}

    def __getitem__(self, name: str) -> Path:
        if name not in self.paths:
            raise FileNotFoundError(f"{name} is missing")
        return self.paths[name]

    def listed(self, manifest: str = layout.MANIFEST) -> dict[str, str]:
        pairs = (line.split(None, 1) for line in self[manifest].read_text("utf-8").splitlines())
        return {unicodedata.normalize("NFC", name): sha256 for sha256, name in pairs}

    def faults(self) -> Iterator[str]:
        for name in self._strange:
            yield f"{name} is not an ordinary file with a name of its own."
        listed = self.listed() | self.listed(layout.TAG_MANIFEST)
        for name, sha256 in listed.items():
            if name not in self.hashes:
                yield f"{name} is in the manifest, but missing."
            elif self.hashes[name] != sha256:
                yield f"{name} differs from the manifest."
        payload = {name for name in self.hashes if name.startswith(layout.PAYLOAD)}
        strays = (payload - self.listed().keys()) | (self.hashes.keys() - listed.keys())
        for name in sorted(strays - {layout.TAG_MANIFEST}):
            yield f"{name} is not in the manifest."
