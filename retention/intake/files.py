"""The documents that an index names: files to upload, and objects to adopt."""

import errno
import mimetypes
import os
import stat
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, Protocol, cast

from django.utils.translation import gettext as _

from retention.classifier import Classifier
from retention.errors import Refused
from retention.intake import values
from retention.intake.documents import Content, Document, Opener
from retention.storage.errors import ObjectMissing
from retention.storage.objects import pieces
from retention.storage.protocol import Ref, Store, StoredObject

MAX_FILE_BYTES = 1024**3
IN_MEMORY_BYTES = 1024**2
LIST_FROM = 100  # fewer names than this are a few batches, which is less than a page
LISTED_PER_NAME = 10  # where the names lie thinner than this, asking for each is cheaper


class Files(Protocol):
    def open(self, name: str) -> BinaryIO:
        """Raises OSError. May be called from several threads."""


class NoFiles:
    def names(self) -> Iterator[str]:
        return iter(())

    def open(self, name: str) -> BinaryIO:
        raise OSError(errno.ENOENT, _("no files came with the index"))


class Folder:
    def __init__(self, root: Path, nested: bool = True) -> None:
        self._root, self._nested = Path(os.path.realpath(root)), nested

    def names(self) -> Iterator[str]:
        for folder, inner, names in os.walk(self._root, onerror=_cannot_list):
            inner[:] = [name for name in inner if self._nested and not name.startswith(".")]
            start = Path(folder).relative_to(self._root)
            yield from ((start / name).as_posix() for name in names)

    def name_of(self, path: Path) -> str:
        """Blank if it lies elsewhere."""
        real = path.parent.resolve() / path.name
        return real.relative_to(self._root).as_posix() if real.is_relative_to(self._root) else ""

    def open(self, name: str) -> BinaryIO:
        path = Path(os.path.realpath(self._root / name))
        if not path.is_relative_to(self._root):
            raise OSError(errno.EACCES, _("it leads outside the folder of files"))
        if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would wait for ever
            raise OSError(errno.EINVAL, _("it is not an ordinary file"))
        return path.open("rb")


def unreadable(name: str, error: OSError) -> Refused:
    facts = {"name": values.quoted(name), "cause": error.strerror or error}
    return Refused(_("Can't read %(name)s: %(cause)s.") % facts)


def _cannot_list(error: OSError) -> None:
    raise unreadable(error.filename, error) from error


def measure(files: Files, name: str) -> Content:
    content_type = mimetypes.guess_type("file" + Path(name).suffix)[0]
    try:
        with files.open(name) as file:
            check_size(name, file.seek(0, os.SEEK_END))
            file.seek(0)
            return Content.measure(pieces(file), content_type or "application/octet-stream")
    except OSError as error:
        raise unreadable(name, error) from error


def check_size(name: str, size: int) -> None:
    facts = {"name": values.quoted(name), "limit": MAX_FILE_BYTES // 1024**2}
    if not size:
        raise Refused(_("%(name)s is empty.") % facts)
    if size > MAX_FILE_BYTES:
        raise Refused(_("%(name)s is larger than %(limit)d MB.") % facts)


def unchanged_copy(open_file: Opener, document: Document) -> BinaryIO:
    """A private copy, so that only the bytes that were validated can be sent and locked."""
    copy = cast(BinaryIO, SpooledTemporaryFile(IN_MEMORY_BYTES))  # noqa: SIM115 - the store closes it
    try:
        with open_file(document.file) as source:
            copyfileobj(source, copy)
        copy.seek(0)
        if Content.measure(pieces(copy), document.content.content_type) != document.content:
            raise OSError(errno.ESTALE, _("the file has changed since it was checked"))
        copy.seek(0)
    except OSError:
        copy.close()
        raise
    return copy


def live_objects(
    store: Store, names: Sequence[str], classifier: Classifier
) -> dict[str, StoredObject]:
    """Those of the names that exist. A failure to find out is raised."""
    found: dict[str, StoredObject] = {}
    rest = sorted(names)  # code point order is UTF-8's byte order
    if len(rest) >= LIST_FROM:
        found, rest = classifier.retry(lambda: _list(store, sorted(names)))
    for reply in classifier.retry_each(store.stat, [Ref(name) for name in rest]):
        if isinstance(reply, StoredObject):
            found[reply.name] = reply
        elif not isinstance(reply, ObjectMissing):
            raise reply
    return found


def _list(store: Store, names: list[str]) -> tuple[dict[str, StoredObject], list[str]]:
    """What a listing found, and the names beyond the point where it stopped being worth it."""
    wanted, found, reached = set(names), {}, ""
    prefix = os.path.commonprefix([names[0], names[-1]])  # noqa: RUF071 - names, not paths
    listing = store.objects(prefix, names[0])
    for obj in islice(listing, LISTED_PER_NAME * len(names)):
        reached = obj.name
        if reached in wanted:
            found[reached] = obj
        if reached >= names[-1]:
            break
    return found, [name for name in names if name > reached]
