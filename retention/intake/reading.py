"""From what a person hands over to a plan. The command and the console both start here."""

import posixpath
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast

from django.utils import timezone
from django.utils.translation import gettext as _

from retention import db
from retention.errors import Refused
from retention.intake import exits, filenames, headers, planning, tables
from retention.intake.archives import Zip
from retention.intake.catalogue import Catalogue
from retention.intake.files import Files, Folder, NoFiles, unreadable
from retention.intake.records import HEADER_WITHIN, Records
from retention.intake.values import quoted
from retention.models import Tenant

_INDEX_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_MOST_CANDIDATES = 20


@contextmanager
def plan(
    tenant: Tenant,
    index: Path | None,
    files: Path | None,
    prefix: str = "",
    *,
    may_adopt: bool,
    search_subfolders: bool = True,
) -> Iterator[planning.Plan]:
    """`files` is a folder or a ZIP. With no `index`, it holds one, or its names stand for one.

    Raises Refused where nothing can be read. What is wrong with rows is in the plan's problems.
    """
    with ExitStack() as stack:
        source = _source(files, stack, search_subfolders)
        catalogue, today = Catalogue(source.names), timezone.localdate(db.now())
        records: Records | exits.Exit
        if pack := exits.found_in(source, index, today):
            catalogue, records, source = Catalogue(), pack, cast(Folder, pack.files)
            catalogue.index = pack.name
        elif index:
            catalogue.index = source.name_of(index) if isinstance(source, Folder) else ""
            records = _records(Folder(index.resolve().parent), index.resolve().name)
        elif found := _index_among(source, catalogue.paths, today):
            catalogue.index, records = found, _records(source, found)
        elif catalogue.paths:
            records = filenames.records(catalogue.paths, today)
        else:
            raise Refused(_("There is nothing to import. Give an index, or some files."))
        made = stack.enter_context(
            planning.plan(tenant, records, source, prefix, may_adopt=may_adopt, catalogue=catalogue)
        )
        made.index_name = index.name if index else catalogue.index
        yield made


def _source(path: Path | None, stack: ExitStack, nested: bool) -> Folder | Zip | NoFiles:
    if path is None:
        return NoFiles()
    if path.is_dir():
        return Folder(path, nested)
    file = _open(Folder(path.resolve().parent), path.resolve().name)
    return Zip(stack.enter_context(file), path.name)


def _open(files: Files, name: str) -> BinaryIO:
    try:
        return files.open(name)
    except OSError as error:
        raise unreadable(name, error) from error


def _records(files: Files, name: str) -> Records:
    with _open(files, name) as file:
        yield from tables.records(file, name)


def _index_among(files: Files, paths: list[str], today: date) -> str:
    """The one table nearest the top that has an index's header. Receipts may be tables too."""
    tabular = [p for p in paths if p.lower().endswith(_INDEX_SUFFIXES) and not _is_named(p, today)]
    top = min((path.count("/") for path in tabular), default=0)
    found = [path for path in tabular if path.count("/") == top]
    if 1 < len(found) <= _MOST_CANDIDATES:
        found = [path for path in found if _has_header(files, path)] or found
    if len(found) > 1:
        message = _("Any of %(files)s could be the index. Give the index separately.")
        names = (quoted(posixpath.basename(path)) for path in found[:5])
        raise Refused(message % {"files": ", ".join(names)})
    return found[0] if found else ""


def _is_named(path: str, today: date) -> bool:
    with suppress(Refused):
        return bool(filenames.read(path, today))
    return False


def _has_header(files: Files, path: str) -> bool:
    with suppress(Refused), closing(_records(files, path)) as records:  # type: ignore[type-var]
        return any(headers.is_header(cells) for _line, cells in islice(records, HEADER_WITHIN))
    return False
