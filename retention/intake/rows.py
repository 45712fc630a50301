"""Reading an index: a file form gives records of cells, and the header says what each one is."""

import csv
import re
from collections.abc import Callable, Iterator
from datetime import date
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from retention.errors import Refused
from retention.intake import values
from retention.intake.documents import Details

MAX_ROWS = 2_000_000
MAX_LINE_CHARACTERS = 100_000
_DATE_WORD = re.compile(r"(?<![a-z])(dates?|dated|day|recei?ved?)(?![a-z])|(?<!up)date$|日")

Records = Iterator[tuple[int, list[str]]]


class Problem(NamedTuple):
    line: int
    column: str
    cause: str

    def __str__(self) -> str:
        if self.column:
            return _("Line %(line)d, column %(column)s: %(cause)s") % self._asdict()
        return _("Line %(line)d: %(cause)s") % self._asdict()


class Row(NamedTuple):
    """A value that could not be read is blank here, so that the others can still be checked."""

    line: int
    reference: str
    details: Details
    file: str
    object: str
    sound: bool


def csv_records(path: Path) -> Records:
    """Each record that is not empty, with the line that it starts on."""
    line = 1
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = iter(partial(file.readline, MAX_LINE_CHARACTERS), "")
            reader = csv.reader(map(_whole, lines), strict=True)
            for cells in reader:
                if any(cells := [cell.strip() for cell in cells]):
                    yield line, cells
                line = reader.line_num + 1
    except UnicodeDecodeError as error:
        message = _('%(path)s is not UTF-8 text. Save it as "CSV UTF-8".')
        raise Refused(message % {"path": path}) from error
    except csv.Error as error:
        cause = _("This is not valid CSV: %(error)s.") % {"error": error}
        raise Refused(str(Problem(line, "", cause))) from error
    except OSError as error:
        raise unreadable(str(path), error) from error


def _whole(line: str) -> str:
    if len(line) == MAX_LINE_CHARACTERS:
        raise csv.Error(f"a line must be under {MAX_LINE_CHARACTERS:,} characters")
    return line


def unreadable(name: str, error: OSError) -> Refused:
    facts = {"name": values.quoted(name), "cause": error.strerror or error}
    return Refused(_("Can't read %(name)s: %(cause)s.") % facts)


def _columns(today: date) -> dict[str, tuple[str, Callable[[str], Any]]]:
    """Each header, with the field that it fills and how its cells are read."""
    day = partial(values.day, today=today)
    return {
        "reference": ("reference", partial(values.name, longest=200)),
        "date": ("transaction_date", day),
        "received": ("received_on", day),
        "amount": ("amount", values.amount),
        "currency": ("currency", values.currency),
        "counterparty": ("counterparty", partial(values.text, longest=500)),
        "type": ("document_type", partial(values.text, longest=100)),
        "note": ("note", partial(values.text, longest=4000)),
        "file": ("file", partial(values.name, longest=1024)),
        "object": ("object", partial(values.name, longest=1024)),
    }


class Index:
    """Rows, read once. What is wrong goes to `report`, and a bad header gives no rows."""

    def __init__(self, records: Records, today: date, report: Callable[[Problem], None]) -> None:
        self._records, self._report, self._columns = records, report, _columns(today)
        self._line, typed = next(records, (1, []))
        self._header = [name.lower() for name in typed]
        self.ignored = [name for name in typed if name and name.lower() not in self._columns]

    def __iter__(self) -> Iterator[Row]:
        if faults := list(self._header_faults()):
            for column, cause in faults:
                self._report(Problem(self._line, column, cause))
            return
        for count, (line, cells) in enumerate(self._records):
            if count == MAX_ROWS:
                limit = {"limit": f"{MAX_ROWS:,}"}
                raise Refused(_("An index can have up to %(limit)s rows. Split it.") % limit)
            if len(cells) == len(self._header):
                yield self._row(line, cells)
            else:
                cause = _("It has %(cells)d cells, but the header has %(header)d.")
                counts = {"cells": len(cells), "header": len(self._header)}
                self._report(Problem(line, "", cause % counts))

    def _header_faults(self) -> Iterator[tuple[str, str]]:
        known = {"known": ", ".join(self._columns)}
        if not {"file", "object"} & set(self._header):
            cause = _(
                "The header needs a file or an object column."
                " Separated by commas, it may have: %(known)s."
            )
            yield "", cause % known
            return
        for name in self._columns:
            if self._header.count(name) > 1:
                yield name, _("The header has it more than once.")
        undated = not {"date", "received"} & set(self._header)
        absent = [name for name in self._columns if name not in self._header]
        for name in self.ignored:
            # Ignoring a date would start the term from the wrong day, and no lock can be undone.
            lower = name.lower()
            if undated or _DATE_WORD.search(lower) or get_close_matches(lower, absent, cutoff=0.7):
                cause = _(
                    "It is unknown, and may be a date or a misspelling."
                    " Remove it, or rename it to one of: %(known)s."
                )
                yield name, cause % known

    def _row(self, line: int, cells: list[str]) -> Row:
        fields: dict[str, Any] = {}
        faults, sources = [], 0
        for header, cell in zip(self._header, cells, strict=True):
            if cell and header in self._columns:
                field, read = self._columns[header]
                sources += header in ("file", "object")
                try:
                    fields[field] = read(cell)
                except Refused as error:
                    faults.append(Problem(line, header, str(error)))
            elif cell and not header:
                faults.append(Problem(line, "", _("It has a value in a column with no header.")))
        reference, file, obj = (fields.pop(key, "") for key in ("reference", "file", "object"))
        if sources != 1:
            faults.append(Problem(line, "", _("It must name either a file or an object.")))
            file = obj = ""
        for fault in faults:
            self._report(fault)
        details = Details(file_name=(file or obj).rpartition("/")[2][-255:], **fields)
        return Row(line, reference, details, file, obj, sound=not faults)
