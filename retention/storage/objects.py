"""What both stores hold to about an object's name, lock date and checksums."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import BinaryIO, NamedTuple

import google_crc32c

from retention.storage.errors import StoreError

PIECE_BYTES = 256 * 1024
MAX_NAME_BYTES = 1024
_UNNAMEABLE = re.compile("[\0\r\n\ud800-\udfff]")


class Digest(NamedTuple):
    size: int
    crc32c: str
    md5: str


def invalid(message: str) -> StoreError:
    return StoreError(message, status=400, reason="invalid")


def check_name(name: str) -> None:
    if name in ("", ".", "..") or _UNNAMEABLE.search(name):
        raise invalid(f"{name!r} can't be an object's name.")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise invalid(f"An object's name is at most {MAX_NAME_BYTES} bytes long.")


def in_utc(moment: datetime) -> datetime:
    """A lock can't be corrected, so its time zone is never guessed."""
    if moment.utcoffset() is None:
        raise invalid(f"The lock date {moment} has no time zone.")
    return moment.astimezone(UTC)


def pieces(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(PIECE_BYTES), b"")


def digest(content: Iterable[bytes]) -> Digest:
    size, crc32c, md5 = 0, 0, hashlib.md5(usedforsecurity=False)
    for piece in content:
        size += len(piece)
        crc32c = google_crc32c.extend(crc32c, piece)
        md5.update(piece)
    return Digest(size, f"{crc32c:08x}", md5.hexdigest())
