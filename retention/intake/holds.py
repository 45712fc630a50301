"""The holds of a pack, placed again in the tenant that imports it."""

import json
from collections.abc import Callable, Iterator
from datetime import date, datetime
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from retention import db
from retention.holds import placing
from retention.intake import values
from retention.models import LegalHold, Scope, Tenant, User
from retention.packs.layout import Row

Sheet = Callable[[str], Iterator[Row]]


class Carried(NamedTuple):
    """With no dates, it holds the whole tenant."""

    reason: str
    date_from: date | None = None
    date_to: date | None = None
    widened: bool = False

    def twins(self, tenant: Tenant) -> QuerySet[LegalHold]:
        same = {"reason": self.reason, "date_from": self.date_from, "date_to": self.date_to}
        return LegalHold.objects.filter(tenant=tenant, **same).exclude(scope=Scope.RECEIPTS)

    def in_words(self) -> str:
        if self.widened:
            text = _(
                "A hold is placed first, on the whole tenant, since the pack's hold kept "
                "receipts that no range of dates describes: %(reason)s"
            )
        elif self.date_from or self.date_to:
            text = _("A hold is placed first, on the dates %(from)s to %(to)s: %(reason)s")
        else:
            text = _("A hold is placed first, on the whole tenant: %(reason)s")
        span = {"from": self.date_from or "…", "to": self.date_to or "…"}
        return text % {"reason": self.reason, **span}


def in_force(sheet: Sheet) -> list[Carried]:
    """A release that is still pending counts for nothing: nobody here could cancel it."""
    now = db.now()
    return [
        _carried(hold, sheet)
        for hold in sheet("holds")
        if not hold["released_at"] or datetime.fromisoformat(hold["released_at"]) > now
    ]


def _carried(hold: Row, sheet: Sheet) -> Carried:
    reason = values.text(hold["reason"], 2000)
    start, end = (_day(hold[name]) for name in ("date_from", "date_to"))
    if hold["scope"] == Scope.RANGE and not (_lists(hold, sheet) or _left(start, end, sheet)):
        return Carried(reason, start, end)
    return Carried(reason, widened=hold["scope"] != Scope.TENANT)


def _day(cell: str) -> date | None:
    return date.fromisoformat(cell) if cell else None


def _lists(hold: Row, sheet: Sheet) -> bool:
    """Whether it names receipts beside its range, or the pack's log can't rule that out."""
    entries = (row for row in sheet("audit_log") if row["subject_id"] == hold["id"])
    extents = [json.loads(row["details"] or "{}") for row in entries]
    return not extents or any("receipts" in each and each["receipts"] for each in extents)


def _left(start: date | None, end: date | None, sheet: Sheet) -> bool:
    """Whether a correction took a receipt out of the range. Its former dates stay behind."""

    def inside(row: Row) -> bool:
        days = filter(None, map(_day, (row["transaction_date"], row["received_on"])))
        return not row["transaction_date"] or any((start or d) <= d <= (end or d) for d in days)

    once = {row["receipt_id"] for row in sheet("corrections") if inside(row)}
    return any(row["id"] in once and not inside(row) for row in sheet("receipts"))


def owed(tenant: Tenant, holds: list[Carried], *, storing: bool) -> list[Carried]:
    """One that was released here comes back only along with more receipts."""
    if storing:
        return [hold for hold in holds if not _active(hold, tenant)]
    return [hold for hold in holds if not hold.twins(tenant)]


def _active(hold: Carried, tenant: Tenant) -> QuerySet[LegalHold]:
    return hold.twins(tenant).filter(released_at=None)


def place(tenant: Tenant, holds: list[Carried], actor: User | None) -> None:
    for hold in holds:
        with db.locked("hold", tenant.id):
            if not _active(hold, tenant):
                placing.place(
                    tenant, hold.reason, date_from=hold.date_from, date_to=hold.date_to, actor=actor
                )
