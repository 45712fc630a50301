"""One typed value at a time. What could be read two ways is refused."""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal

from django.utils.translation import gettext as _

from retention.errors import Refused

EARLIEST = date(1990, 1, 1)  # before it lie slips of the finger and spreadsheets' zero dates
_DAY = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_AMOUNT = re.compile(r"-?\d{1,15}(\.\d{1,2})?", re.ASCII)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def quoted(typed: str) -> str:
    return f'"{typed}"' if len(typed) <= 120 else f'"{typed[:120]}…"'


def day(typed: str, today: date) -> date:
    parsed = None
    if _DAY.fullmatch(typed):
        with suppress(ValueError):
            parsed = date.fromisoformat(typed)
    if parsed is None:
        message = _("%(value)s is not a date in the form YYYY-MM-DD.")
    elif parsed > today:
        message = _("%(value)s is in the future: today is %(today)s in Japan.")
    elif parsed < EARLIEST:
        message = _("%(value)s is before %(earliest)s, which is too old to be believed.")
    else:
        return parsed
    raise Refused(message % {"value": quoted(typed), "today": today, "earliest": EARLIEST})


def amount(typed: str) -> Decimal:
    if not _AMOUNT.fullmatch(typed):
        raise Refused(
            _("%(value)s is not a plain amount of up to 15 digits, such as 1100, -500 or 12.50.")
            % {"value": quoted(typed)}
        )
    return Decimal(typed)


def currency(typed: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", typed):
        raise Refused(_("%(value)s is not a currency code such as JPY.") % {"value": quoted(typed)})
    return typed.upper()


def text(typed: str, longest: int) -> str:
    if len(typed) > longest:
        raise Refused(_("It is longer than %(limit)d characters.") % {"limit": longest})
    if "\0" in typed:
        raise Refused(_("It contains a NUL character."))
    return typed


def name(typed: str, longest: int) -> str:
    if _CONTROLS.search(typed):
        raise Refused(_("It contains a line break, a NUL or another control character."))
    return text(typed, longest)
