"""The terms of documents that arrive at one moment."""

from datetime import datetime
from functools import lru_cache

from retention.intake.documents import Document, Place
from retention.models import FiscalYear, Receipt, Tenant
from retention.models.queries import DUE_AT, ReceiptQuerySet
from retention.tenants.calendar import Calendar, Term


class Terms:
    def __init__(self, tenant: Tenant, now: datetime) -> None:
        self.now, self.calendar = now, Calendar(tenant)
        self._term = lru_cache(maxsize=20_000)(self.calendar.term)

    def of(self, document: Document) -> Term:
        details, lock = document.details, document.place and document.place.retain_until
        lock = lock or document.former_lock
        return self._term(details.transaction_date, details.received_on, self.now, lock)

    def is_past(self, document: Document) -> bool:
        """Its statutory term is over, so that only the grace or an older lock keeps it."""
        ends = self.of(document).fiscal_year.expires_at
        return ends is not None and ends <= self.now

    def needs_lock(self, place: Place | None, expiry: datetime) -> bool:
        return expiry > self.now and not (place and place.locked_until(expiry))

    def overtaken(self) -> bool:
        """Whether the years that these terms were counted from have changed since."""
        settled = FiscalYear.objects.filter(tenant=self.calendar.tenant, settled=True)
        current = set(settled.values_list("starts_on", "ends_on", "expires_at"))
        return any(
            (y.starts_on, y.ends_on, y.expires_at) not in current for y in self.calendar.years
        )


def first_due(receipts: ReceiptQuerySet) -> Receipt | None:
    return receipts.not_gone().order_by(DUE_AT.asc(), "transaction_date", "reference").first()
