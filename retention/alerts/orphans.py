"""Recording disagreements between the database, the store and the log."""

from collections.abc import Iterable
from datetime import timedelta

import structlog
from django.db import transaction
from django.db.models import Q, QuerySet

from retention import db
from retention.alerts import raising
from retention.models import (
    AlertKind,
    Clock,
    Orphan,
    OrphanKind,
    Receipt,
    SweepCheckpoint,
    SweepStatus,
    Tenant,
)
from retention.storage.protocol import StoredObject

STALE_AFTER = timedelta(hours=8)
log = structlog.get_logger(__name__)


def of_receipt(kind: OrphanKind, receipt: Receipt, **details: object) -> Orphan:
    return Orphan(
        kind=kind,
        tenant_id=receipt.tenant_id,
        subject=str(receipt.id),
        receipt_id=receipt.id,
        details={"reference": receipt.reference, "object_name": receipt.object_name, **details},
    )


def lock_mismatch(receipt: Receipt, obj: StoredObject) -> Orphan | None:
    expected, lock = receipt.retention_expires_at, obj.retain_until
    if obj.locked and lock == expected:
        return None
    if receipt.never_locked and (lock is None or lock <= expected):
        return None
    return of_receipt(
        OrphanKind.LOCK_MISMATCH,
        receipt,
        expected=expected.isoformat(),
        found=lock.isoformat() if lock else None,
        locked=obj.locked,
    )


def content_mismatch(receipt: Receipt, obj: StoredObject) -> Orphan | None:
    if (obj.size, obj.crc32c) == (receipt.size, receipt.crc32c):
        return None
    return of_receipt(
        OrphanKind.CONTENT_MISMATCH,
        receipt,
        expected=f"{receipt.size} bytes, crc32c {receipt.crc32c}",
        found=f"{obj.size} bytes, crc32c {obj.crc32c}",
    )


def altered() -> QuerySet[Orphan]:
    """Content that is known to differ and has not healed. Some of it only a re-hash can see."""
    standing = Q(closed_at=None) | Q(resolution="acknowledge")
    return Orphan.objects.filter(standing, kind=OrphanKind.CONTENT_MISMATCH)


def stale_checkpoints(tenant: Tenant | None = None) -> list[Orphan]:
    """A sweeper that was killed or is frozen leaves its checkpoint in progress."""
    stale = SweepCheckpoint.objects.filter(
        status=SweepStatus.IN_PROGRESS, last_processed_at__lte=Clock() - STALE_AFTER
    )
    return [
        Orphan(
            kind=OrphanKind.STALE_CHECKPOINT,
            tenant_id=checkpoint.tenant_id,
            subject=str(checkpoint.tenant_id),
            details={"last_processed_at": checkpoint.last_processed_at.isoformat()},
        )
        for checkpoint in (stale.filter(tenant=tenant) if tenant else stale)
    ]


def record(found: Iterable[Orphan]) -> None:
    """Finding the same thing again only brings its open record up to date."""
    if not (orphans := sorted(found, key=lambda orphan: (orphan.kind, orphan.subject))):
        return
    now = db.now()
    for orphan in orphans:
        orphan.first_seen_at = orphan.last_seen_at = now
    with transaction.atomic(savepoint=False):
        Orphan.objects.bulk_create(
            orphans,
            update_conflicts=True,
            unique_fields=["kind", "subject", "closed_at"],
            update_fields=["details", "last_seen_at"],
        )
        for kind in sorted({orphan.kind for orphan in orphans}):
            raising.alert(AlertKind.ORPHANS, kind)
    for orphan in orphans:
        log.error("orphan found", kind=str(orphan.kind), subject=orphan.subject)
