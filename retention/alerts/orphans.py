"""Recording disagreements between the database, the store and the log."""

from collections.abc import Iterable

import structlog

from retention import db
from retention.models import Orphan, OrphanKind, Receipt
from retention.storage.protocol import StoredObject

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


def record(found: Iterable[Orphan]) -> None:
    """Finding the same thing again only brings its open record up to date."""
    if not (orphans := sorted(found, key=lambda orphan: (orphan.kind, orphan.subject))):
        return
    now = db.now()
    for orphan in orphans:
        orphan.first_seen_at = orphan.last_seen_at = now
    Orphan.objects.bulk_create(
        orphans,
        update_conflicts=True,
        unique_fields=["kind", "subject", "closed_at"],
        update_fields=["details", "last_seen_at"],
    )
    for orphan in orphans:
        log.error("orphan found", kind=str(orphan.kind), subject=orphan.subject)
