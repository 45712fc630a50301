"""An XLSX workbook's cells as the text that a person would have typed."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any, BinaryIO

from django.utils.translation import gettext as _

from retention.errors import Refused
from retention.intake import archives, headers
from retention.intake.records import HEADER_WITHIN, Doubtful, Records
from retention.intake.values import quoted

MAX_UNPACKED_BYTES = 200 * 1024**2
MAX_CELLS = 5_000_000
_NAMES = ("reference", "serial", "file", "object")


def records(file: BinaryIO, name: str) -> Records:
    archives.opened(file, name, MAX_UNPACKED_BYTES).close()
    try:
        with closing(_load(file, results=True)) as book, closing(_load(file, False)) as formulas:
            title = _index_sheet(book, formulas)
            width = 0
            for line, cells in _sheet(book[title], formulas[title]):
                width = max(width, len(cells))  # a sheet leaves out the blanks that end a row
                yield line, cells + [""] * (width - len(cells))
    except Refused:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part makes Python raise
        message = _("%(name)s is not a workbook that can be read. Save it again as .xlsx or CSV.")
        raise Refused(message % {"name": quoted(name)}) from error


def _load(file: BinaryIO, results: bool) -> Any:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # of what saving would lose
    return openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)


def _index_sheet(book: Any, formulas: Any) -> str:
    visible: list[str] = [s.title for s in book.worksheets if s.sheet_state == "visible"]
    found = [title for title in visible if _has_rows(_sheet(book[title], formulas[title]))]
    if len(found) > 1:
        message = _("Several sheets hold an index: %(sheets)s. Hide all but one, or join them.")
        raise Refused(message % {"sheets": ", ".join(map(quoted, found))})
    return (found or visible)[0]


def _has_rows(sheet: Records) -> bool:
    top = [cells for _line, cells in islice(sheet, HEADER_WITHIN + 1)]
    return any(map(headers.is_header, top[:-1]))


def _sheet(results: Any, formulas: Any) -> Records:
    seen = 0
    for line, (row, sources) in enumerate(zip(_rows(results), _rows(formulas), strict=True), 1):
        seen += len(row) or 1
        if seen > MAX_CELLS:
            message = _("A sheet can have up to %(limit)s cells. Save it as CSV.")
            raise Refused(message % {"limit": f"{MAX_CELLS:,}"})
        if any(cells := list(map(_text, row, sources))):
            while not cells[-1]:
                cells.pop()
            yield line, cells


def _rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs state too few rows
    yield from sheet.iter_rows()


def _text(cell: Any, source: Any) -> str:
    value = cell.value
    if value is None:
        if source.data_type != "f" or cell.data_type in ("s", "str"):
            return ""
        cause = _("Its formula has no saved result. Open the workbook in Excel, and save it.")
        return Doubtful.of("=", cause)
    if cell.data_type == "e":
        return Doubtful.of(value, _("The cell shows the error %(value)s.") % {"value": value})
    if isinstance(value, date | time | timedelta):
        text = str(value).removesuffix(" 00:00:00")
        return _retyped(text, _("The spreadsheet has made it a date, %(value)s."))
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _number(value, cell.number_format)
    return str(value).strip()


def _number(value: float, style: str) -> str:
    text = f"{Decimal(f'{value:.15g}'):f}"  # a spreadsheet keeps 15 digits
    if foreign := re.search(r"\[\$([$€£])", style):
        return foreign[1] + text
    if not text.isdigit() or len(text) > 15:
        return _retyped(text, _("The spreadsheet has made it a number, %(value)s."))
    return text.zfill(len(style)) if re.fullmatch("0+", style) else text


def _retyped(text: str, what: str) -> Doubtful:
    fix = _("Format the column as text, and type it again.")
    return Doubtful.of(text, f"{what % {'value': text}} {fix}", *_NAMES)
