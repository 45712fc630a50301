"""The terms of documents that arrive at one moment."""

from datetime import datetime
from functools import lru_cache

from django.db.models import DateTimeField
from django.db.models.expressions import RawSQL

from retention.intake.documents import Document, Place
from retention.models import FiscalYear, Receipt, Tenant, rules
from retention.models.queries import ReceiptQuerySet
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
    sql = f"""GREATEST(retention_expires_at, not_due_before, (
        SELECT max(y.due_at) FROM fiscal_years y WHERE y.tenant_id = receipts.tenant_id
            AND daterange(y.starts_on, y.ends_on, '[]') @> ANY({rules.term_dates("receipts")})
    ))"""  # noqa: S608 - our own text
    due_at = RawSQL(sql, [], DateTimeField())  # noqa: S611
    return receipts.not_gone().order_by(due_at.asc(), "transaction_date", "reference").first()
