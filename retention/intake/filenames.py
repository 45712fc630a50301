"""With no index, the files' names are one: 20221031_㈱国税商事_110000.pdf."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from decimal import Decimal

from django.utils.translation import gettext as _

from retention.errors import Refused
from retention.intake import values
from retention.intake.catalogue import stem
from retention.intake.records import Doubtful, Records

_PARTS = re.compile(r"([^_＿]+)[_＿](.+)[_＿]([^_＿]+)", re.DOTALL)
_ENDS_IN_A_NUMBER = re.compile(r"(^|[_＿])[-△▲¥￥]?\d[\d,]*円?$")


def read(path: str, today: date) -> tuple[date, str, Decimal]:
    if not (parts := _PARTS.fullmatch(unicodedata.normalize("NFC", stem(path)))):
        raise Refused(_("With no index, a name must be like 20221031_Example_110000.pdf."))
    day, counterparty, amount = map(str.strip, parts.groups())
    if _ENDS_IN_A_NUMBER.search(counterparty):
        raise Refused(_("Either of two numbers could be the amount. Rename it, or use an index."))
    return values.day(day, today), counterparty, values.amount(amount)


def records(paths: Iterable[str], today: date) -> Records:
    """A file's line is its place in the order of names."""
    yield 0, ["date", "counterparty", "amount", "file"]
    for line, path in enumerate(paths, 1):
        try:
            yield line, [*map(str, read(path, today)), path]
        except Refused as error:
            yield line, ["", "", "", Doubtful.of(path, f"{values.quoted(path)}: {error}")]
