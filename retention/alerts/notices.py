"""Telling a tenant's officers, thirty days ahead, that receipts are about to fall due.

Each notice remembers how far ahead it looked. The next is owed for whatever lies beyond that, so a
notice that an outage delayed is still sent.
"""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Exists, Max, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from retention import db
from retention.alerts import mail, raising
from retention.models import (
    Alert,
    AlertDelivery,
    AlertKind,
    DeliveryStatus,
    FiscalYear,
    Loss,
    Receipt,
    Role,
    Tenant,
    TenantStatus,
    User,
    rules,
)
from retention.models.queries import DUE_AT, NOW, Rule, literal
from retention.models.tenants import TermYears

AHEAD = timedelta(days=30)
# A notice takes in the following month too, so that locks that end day after day make one a month.
COVERS = 2 * AHEAD
LATE_ARRIVALS_EVERY = timedelta(days=7)


def send_owed() -> None:
    now = db.now()
    notices = Alert.objects.filter(kind=AlertKind.FALLING_DUE)
    today = notices.filter(day=timezone.localdate(now), tenant=OuterRef("id"))
    newest = notices.filter(_reached_someone()).order_by("tenant", "-raised_at").distinct("tenant")
    last = {notice.tenant_id: notice for notice in newest}
    for tenant in Tenant.objects.filter(~Exists(today)):
        if _has_news(tenant, last.get(tenant.id), now):
            raising.alert(
                AlertKind.FALLING_DUE,
                str(tenant.id),
                _officers(tenant) or raising.BOTH_CHANNELS,
                tenant=tenant,
                details=_outlook(tenant, now),
            )


def _reached_someone() -> Exists:
    """A notice that nobody got is owed again the next day, unless it would only be filed again."""
    statuses = [DeliveryStatus.PENDING, DeliveryStatus.DELIVERED]
    if not mail.leaves_the_machine():
        statuses.append(DeliveryStatus.FILED)
    return Exists(AlertDelivery.objects.filter(alert=OuterRef("id"), status__in=statuses))


def _officers(tenant: Tenant) -> list[User]:
    officers = User.objects.filter(memberships__tenant=tenant, memberships__role=Role.OFFICER)
    return [
        user
        for user in officers.filter(deleted_at=None, email__isnull=False)
        if user.live_memberships().filter(tenant=tenant).exists()
    ]


def _has_news(tenant: Tenant, last: Alert | None, now: datetime) -> bool:
    """Each question is a short range of the index on locks: receipts told of before aren't read."""
    near = Receipt.objects.filter(tenant=tenant, retention_expires_at__lte=now + AHEAD).not_gone()
    if last is None:
        return near.exists()
    if near.filter(retention_expires_at__gt=last.details["until"]).exists():
        return True
    arrived = near.filter(stored_at__gt=last.raised_at, retention_expires_at__gt=last.raised_at)
    if now - last.raised_at >= LATE_ARRIVALS_EVERY and arrived.exists():
        return True
    # A year falls due later than its locks end when its loss was unknown, or after an edit.
    return any(
        near.filter(_dated_in(year), retention_expires_at__gte=year.expires_at).exists()
        for year in _years_due(tenant, last.raised_at, now + AHEAD)
        if _mark(year) not in last.details["years"]
    )


def _years_due(tenant: Tenant, after: datetime, until: datetime) -> QuerySet[FiscalYear]:
    return tenant.fiscal_years.filter(settled=True, due_at__gt=after, due_at__lte=until)


def _mark(year: FiscalYear) -> str:
    return f"{year.ends_on} {year.due_at}"


def _dated_in(year: FiscalYear) -> Q:
    span = (year.starts_on, year.ends_on)
    return (
        Q(transaction_date__range=span)
        | Q(received_on__range=span)
        | Q(assumed_received_on__range=span)
    )


def _outlook(tenant: Tenant, now: datetime) -> dict[str, Any]:
    until, by_then = now + COVERS, f"({NOW} + interval '{COVERS.days} days')"
    ending = Receipt.objects.filter(tenant=tenant, retention_expires_at__lte=until).not_gone()
    due = ending.filter(Rule(lambda r: rules.expired(r, by_then, literal(tenant.id))))
    found = due.aggregate(due=Count("*"), first=Min(DUE_AT), last=Max(DUE_AT))
    undecided = tenant.fiscal_years.filter(
        tenant__term_years=TermYears.SEVEN, loss=Loss.UNKNOWN, expires_at__lte=until, due_at__gt=now
    )
    return {
        "due": found["due"],
        **{end: found[end] and str(timezone.localdate(found[end])) for end in ("first", "last")},
        "held": due.held().count(),
        "unapproved": due.filter(approval=None).count() if tenant.requires_approval else 0,
        "waiting": ending.count() - found["due"],
        "suspended": tenant.status == TenantStatus.SUSPENDED,
        "loss_unknown": [
            str(year.ends_on)
            for year in undecided.order_by("ends_on")
            if ending.filter(_dated_in(year)).exists()
        ],
        "until": until.isoformat(),
        "years": [_mark(year) for year in _years_due(tenant, now, until)],
    }
