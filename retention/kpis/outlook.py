"""How many receipts fall due in each month: counted on the spot while they are few."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.db.models import F, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce

from retention import db
from retention.audit import log
from retention.models import AuditEntry, Clock, Outlook, Receipt, Tenant, rules
from retention.outbox import queue

MOST_COUNTED_LIVE = 3000
UNDATED = ""
REST = timedelta(minutes=5)  # or a long import would have its tenant counted over and over
LONGEST_KEPT = timedelta(days=1)  # plain SQL changes terms without an audit entry

# A receipt waits for each of its fiscal years, which may fall due long after its lock ends.
_BY_MONTH = f"""
    SELECT COALESCE(to_char(due_at AT TIME ZONE %s, 'YYYY-MM'), ''), sum(receipts)::bigint
    FROM (
        SELECT tenant_id, {rules.term_dates("r")} AS days, count(*) AS receipts,
            date_trunc('month', GREATEST(retention_expires_at, not_due_before), %s) AS own
        FROM receipts r WHERE tenant_id = ANY(%s) AND NOT {rules.gone("r")} GROUP BY 1, 2, 4
    ) AS alike, LATERAL (
        SELECT CASE WHEN range_agg(daterange(starts_on, ends_on, '[]')) @> ALL(days)
            THEN GREATEST(own, max(due_at)) END AS due_at
        FROM fiscal_years y WHERE y.tenant_id = alike.tenant_id AND settled
            AND daterange(starts_on, ends_on, '[]') @> ANY(days)
    ) AS years GROUP BY 1
"""  # noqa: S608 - composed from constants


class FallingDue(NamedTuple):
    months: Counter[str]
    counted_at: datetime | None = None  # of the oldest part; None if it was all counted just now
    uncounted: int = 0  # tenants that it leaves out


def falling_due(tenant_ids: Collection[UUID]) -> FallingDue:
    if _few(tenant_ids):
        return FallingDue(Counter(_count(tenant_ids)))
    ask_for_recounts(tenant_ids)
    kept = list(Outlook.objects.filter(tenant__in=tenant_ids))
    months = sum((Counter(each.months) for each in kept), Counter[str]())
    oldest = min((each.counted_at for each in kept), default=None)
    return FallingDue(months, oldest, len(tenant_ids) - len(kept))


def _few(tenant_ids: Collection[UUID]) -> bool:
    receipts = Receipt.objects.filter(tenant__in=tenant_ids)
    return receipts[: MOST_COUNTED_LIVE + 1].count() <= MOST_COUNTED_LIVE


def _count(tenant_ids: Collection[UUID]) -> dict[str, int]:
    with connection.cursor() as cursor:
        cursor.execute(_BY_MONTH, [settings.TIME_ZONE, settings.TIME_ZONE, list(tenant_ids)])
        return dict(cursor.fetchall())


def keep_fresh() -> None:
    tenant_ids = list(Tenant.objects.values_list("id", flat=True))
    if not _few(tenant_ids):
        ask_for_recounts(tenant_ids)


def ask_for_recounts(tenant_ids: Collection[UUID]) -> None:
    """An import, an edit and a disposal all lengthen the tenant's audit chain."""
    newest = AuditEntry.objects.filter(tenant=OuterRef("id")).order_by("-sequence")
    changed = Q(outlook__sequence__lt=F("head"), outlook__counted_at__lt=Clock() - REST)
    stale = (
        Tenant.objects.filter(id__in=tenant_ids)
        .alias(head=Coalesce(Subquery(newest.values("sequence")[:1]), 0))
        .filter(Q(outlook=None) | changed | Q(outlook__counted_at__lt=Clock() - LONGEST_KEPT))
    )
    queue.enqueue_unless_owed(queue.COUNT_DUE, list(stale.values_list("id", flat=True)))


def recount(tenant_id: UUID) -> None:
    before = {"sequence": log.head(tenant_id)[0], "counted_at": db.now()}
    months = _count([tenant_id])
    Outlook.objects.update_or_create(tenant_id=tenant_id, defaults={"months": months, **before})
