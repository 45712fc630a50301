"""Opening and closing orphans, without undoing what a person or a later look has decided."""

from collections.abc import Sequence
from datetime import datetime

from django.db import models, transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from retention import chain
from retention.alerts import orphans
from retention.audit import log
from retention.models import Clock, Orphan, OrphanStatus, User


class Resolution(models.TextChoices):
    HEALED = "healed", _("Healed")
    ACKNOWLEDGE_LOSS = "acknowledge-loss", _("Acknowledge the loss")
    EXTEND_LOCK = "extend-lock", _("Extend the lock")
    ADOPT_LOCK = "adopt-lock", _("Adopt the longer lock")
    RELOCK = "relock", _("Lock afresh")
    IGNORE_PREFIX = "ignore-prefix", _("Ignore the prefix")
    ACKNOWLEDGE = "acknowledge", _("Acknowledge")


def still_open() -> QuerySet[Orphan]:
    return Orphan.objects.filter(status=OrphanStatus.OPEN)


def record(found: Sequence[Orphan], looked_at: datetime) -> None:
    """Leaves out what was closed since we looked, and what was acknowledged just as it is."""
    if not found:
        return
    closed = Orphan.objects.filter(
        Q(closed_at__gte=looked_at) | Q(resolution=Resolution.ACKNOWLEDGE),
        kind__in={orphan.kind for orphan in found},
        subject__in=[orphan.subject for orphan in found],
    )
    latest = {(old.kind, old.subject): old for old in closed.order_by("closed_at")}

    def is_news(orphan: Orphan) -> bool:
        if not (old := latest.get((orphan.kind, orphan.subject))):
            return True
        return bool(old.closed_at and old.closed_at < looked_at and old.details != orphan.details)

    orphans.record(filter(is_news, found))


def heal(among: Q, looked_at: datetime) -> int:
    """Close those that a look found in order, unless someone has seen them wrong since."""
    return close(among & Q(last_seen_at__lte=looked_at), Resolution.HEALED)


@transaction.atomic
def close(among: Q, resolution: Resolution, actor: User | None = None, note: str = "") -> int:
    """Takes the audit chain, so it comes last in a transaction. Returns how many it closed."""
    closing = list(still_open().filter(among).order_by("kind", "subject").select_for_update())
    Orphan.objects.filter(id__in=[orphan.id for orphan in closing]).update(
        status=OrphanStatus.RESOLVED,
        resolution=resolution.value,
        closed_at=Clock(),
        closed_by=actor,
        note=note,
    )
    for tenant_id in sorted({orphan.tenant_id for orphan in closing}, key=str):
        entries = [_entry(o, resolution, note) for o in closing if o.tenant_id == tenant_id]
        log.append(tenant_id, entries, actor)
    return len(closing)


def _entry(orphan: Orphan, resolution: Resolution, note: str) -> log.Entry:
    details = {
        "kind": orphan.kind,
        "resolution": resolution.value,
        "receipt": orphan.receipt_id,
        "note": chain.digest(orphan.salt, note=note) if note else None,
    }
    event = "orphan.resolved" if orphan.tenant_id else "system.orphan_resolved"
    return log.Entry(event, orphan.id, details)
