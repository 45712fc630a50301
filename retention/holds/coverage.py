"""What a hold would keep, and what it would leave to the sweep, before it is placed."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q

from retention.models import Receipt, Scope, Tenant, rules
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
        inside |= Q(_in_range(tenant, date_from, date_to))
    outside = receipts.exclude(inside)
    now, soon = _free(tenant, "now()"), _free(tenant, f"(now() + interval '{SOON.days} days')")
    return Coverage(receipts.filter(inside), outside.filter(now), outside.filter(soon).exclude(now))


def _free(tenant: Tenant, at: str) -> Rule:
    return Rule(lambda r: f"({rules.due(r, at, literal(tenant.id))} AND NOT {rules.held(r, at)})")


def _in_range(tenant: Tenant, first: date | None, last: date | None) -> Rule:
    """The rule for real holds, asked about one that is not in the table."""
    days = ", ".join(f"'{day.isoformat()}'::date" if day else "NULL::date" for day in (first, last))
    row = f"VALUES (NULL::uuid, {literal(tenant.id)}, '{Scope.RANGE.value}', {days})"
    hold = f"({row}) AS h (id, tenant_id, scope, date_from, date_to)"
    return Rule(lambda r: f"EXISTS (SELECT FROM {hold} WHERE {rules.covers('h', r)})")
