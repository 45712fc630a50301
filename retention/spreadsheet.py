"""CSV that a spreadsheet opens correctly, and runs nothing from."""

import codecs
import csv
from collections.abc import Iterable, Iterator
from io import StringIO

# The apostrophe is among them so that taking one off always gives back the original.
STARTS = (*"=+-@\t\r'", *"＝＋－＠")


def cell(value: object) -> object:
    """Text stays text. Numbers are left alone, so that a negative amount is still a number."""
    return f"'{value}" if isinstance(value, str) and value.startswith(STARTS) else value


def stream(chunks: Iterable[Iterable[Iterable[object]]]) -> Iterator[bytes]:
    """Chunks of rows as UTF-8, with the mark that Excel needs to read it as such."""
    yield codecs.BOM_UTF8
    for rows in chunks:
        text = StringIO()
        csv.writer(text).writerows(map(cell, row) for row in rows)
        yield text.getvalue().encode()


def typed(text: str) -> str:
    """What went into a cell: the reverse of `cell`."""
    return text[1:] if text[:1] == "'" and text.startswith(STARTS, 1) else text
