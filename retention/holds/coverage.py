"""What a hold would keep, and what it would leave to the sweep, before it is placed."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple
from uuid import UUID

from django.contrib.postgres.functions import TransactionNow
from django.db.models import Case, Q, When

from retention import search
from retention.models import LegalHold, Receipt, Scope, Tenant, rules
from retention.models.queries import ReceiptQuerySet, Rule, literal

SOON = timedelta(days=30)


class Coverage(NamedTuple):
    covered: ReceiptQuerySet
    due_outside: ReceiptQuerySet
    soon_due_outside: ReceiptQuerySet  # not due yet, or kept only by a hold that is on its way out


def of(
    tenant: Tenant,
    *,
    date_from: date | None = None,
    date_to: date | None = None,
    receipt_ids: Sequence[UUID] | None = None,
) -> Coverage:
    """Takes the extent as `placing.place` does."""
    receipts = Receipt.objects.filter(tenant=tenant).not_gone()
    if not (date_from or date_to) and receipt_ids is None:
        return Coverage(receipts, receipts.none(), receipts.none())
    inside = Q(id__in=receipt_ids or [])
    if date_from or date_to:
        span = date_from, date_to
        inside |= search.perhaps_within(span) & Q(_in_range(tenant, *span))
    outside = receipts.exclude(inside)
    now, soon = _free(tenant, "now()"), _free(tenant, f"(now() + interval '{SOON.days} days')")
    # Inside a CASE the rule can't lure Postgres to the index on locks, and from there to the table.
    later = outside.filter(Case(When(_perhaps_freed_soon(tenant), then=soon))).exclude(now)
    return Coverage(receipts.filter(inside), outside.filter(now), later)


def _perhaps_freed_soon(tenant: Tenant) -> Q:
    """Unless a year or a hold is about to run out, only a receipt's own dates can free it."""
    window = TransactionNow(), TransactionNow() + SOON
    years = tenant.fiscal_years.filter(due_at__range=window)
    if years.exists() or tenant.holds.filter(released_at__range=window).exists():
        return Q(id__isnull=False)
    return Q(retention_expires_at__gt=TransactionNow()) | Q(not_due_before__gt=TransactionNow())


def covered(hold: LegalHold) -> ReceiptQuerySet:
    """`covered_by`, without asking the rule about every receipt of the tenant."""
    receipts = Receipt.objects.filter(tenant=hold.tenant_id)
    if hold.scope == Scope.TENANT:
        return receipts
    if hold.scope == Scope.RECEIPTS:
        return receipts.filter(placements__hold=hold)
    itself = LegalHold.objects.filter(id=hold.id)
    return receipts.filter(search.perhaps_covered(itself)).covered_by(hold.id)


def _free(tenant: Tenant, at: str) -> Rule:
    return Rule(lambda r: f"({rules.due(r, at, literal(tenant.id))} AND NOT {rules.held(r, at)})")


def _in_range(tenant: Tenant, first: date | None, last: date | None) -> Rule:
    """The rule for real holds, asked about one that is not in the table."""
    days = ", ".join(f"'{day.isoformat()}'::date" if day else "NULL::date" for day in (first, last))
    row = f"VALUES (NULL::uuid, {literal(tenant.id)}, '{Scope.RANGE.value}', {days})"
    hold = f"({row}) AS h (id, tenant_id, scope, date_from, date_to)"
    return Rule(lambda r: f"EXISTS (SELECT FROM {hold} WHERE {rules.covers('h', r)})")
