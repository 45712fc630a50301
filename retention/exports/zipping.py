"""One ZIP, made in parts by different processes. Its file is: bodies, directories, `ending`."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from time import localtime
from typing import IO, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

_MOST_16, _MOST_32 = 0xFFFF, 0xFFFFFFFF
_RECORD_LENGTHS = struct.Struct("<28x3H12x")


class Part:
    """Entries that will lie `offset` bytes into the whole."""

    def __init__(self, archive: ZipFile, folder: str) -> None:
        self._archive, self._folder = archive, folder

    def create(self, name: str, size: int) -> IO[bytes]:
        """Not compressed: an original is mostly a PDF or an image."""
        return self._archive.open(
            ZipInfo(f"{self._folder}/{name}", localtime()[:6]), "w", force_zip64=size > 2**30
        )

    def add_tree(self, root: Path) -> None:
        for path in sorted(filter(Path.is_file, root.rglob("*"))):
            name = f"{self._folder}/{path.relative_to(root).as_posix()}"
            self._archive.write(path, name, ZIP_DEFLATED, compresslevel=1)

    def __len__(self) -> int:
        return len(self._archive.filelist)


@contextmanager
def part(offset: int, folder: str, body: BinaryIO, directory: BinaryIO) -> Iterator[Part]:
    with TemporaryFile() as file:
        file.seek(offset)  # a hole, which takes no space, so that zipfile counts from there
        with ZipFile(file, "w") as archive:
            yield Part(archive, folder)
            end = file.tell()
        file.seek(end)
        for _ in archive.filelist:
            fixed = file.read(_RECORD_LENGTHS.size)
            directory.write(fixed + file.read(sum(_RECORD_LENGTHS.unpack(fixed))))
        file.truncate(end)
        file.seek(offset)
        copyfileobj(file, body)


def ending(entries: int, bodies: int, directories: int) -> bytes:
    """The ZIP64 end record, its locator, and the plain end record."""
    count, size, start = min(entries, _MOST_16), min(directories, _MOST_32), min(bodies, _MOST_32)
    wide = (44, 45, 45, 0, 0, entries, entries, directories, bodies)
    return (
        struct.pack("<4sQ2H2L4Q", b"PK\6\6", *wide)
        + struct.pack("<4sLQL", b"PK\6\7", 0, bodies + directories, 1)
        + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, count, count, size, start, 0)
    )
