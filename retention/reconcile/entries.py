"""The log against the receipts and the final events, each way round."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery

from retention import db
from retention.models import FINAL, AuditEntry, DeletionEvent, Orphan, OrphanKind, Receipt
from retention.reconcile import findings

PAGE = 20_000
STORED = Q(event="receipt.stored")
ENDED = Q(event__in=["receipt.destroyed", "receipt.lost"])


class Check(NamedTuple):
    rows: QuerySet[Any]
    order: str  # indexed together with the tenant
    receipt: str  # the column that names the receipt
    suspect: Q


def _probe(rows: QuerySet[Any], **match: str) -> Subquery:
    outer = {column: OuterRef(other) for column, other in match.items()}
    return Subquery(rows.filter(**outer).values("id")[:1])


def checks() -> list[Check]:
    finals, log = DeletionEvent.objects.filter(FINAL), AuditEntry.objects.all()
    entries = log.alias(
        row=_probe(Receipt.objects.all(), id="subject_id"),
        final=_probe(finals, receipt_id="subject_id"),
    )
    unfounded = (ENDED | STORED & Q(row__isnull=True)) & Q(final__isnull=True)
    receipts = Receipt.objects.alias(entry=_probe(log.filter(STORED), subject_id="id"))
    events = DeletionEvent.objects.alias(entry=_probe(log.filter(ENDED), subject_id="receipt_id"))
    return [
        Check(entries, "sequence", "subject_id", unfounded),
        Check(receipts, "reference", "id", Q(entry__isnull=True)),
        Check(events, "reference", "receipt_id", FINAL & Q(entry__isnull=True)),
    ]


def scan(check: Check, tenant_id: UUID, after: str) -> Iterator[str]:
    """Yields where to resume. Each page is one snapshot, so work in progress never shows."""
    while True:
        rows = check.rows.filter(tenant=tenant_id)
        rows = rows.filter(**{f"{check.order}__gt": after}) if after else rows
        keys = rows.order_by(check.order).values_list(check.order, flat=True)
        last = next(iter(keys[PAGE - 1 : PAGE]), None)
        page = rows if last is None else rows.filter(**{f"{check.order}__lte": last})
        if suspects := set(page.filter(check.suspect).values_list(check.receipt, flat=True)):
            examine(tenant_id, suspects)
        if last is None:
            return
        yield (after := str(last))


def examine(tenant_id: UUID, receipt_ids: Collection[UUID]) -> int:
    """Record or heal each, and return how many healed. One that left no trace at all stays open."""
    began, found, sound = db.now(), [], []
    log = AuditEntry.objects.filter(subject_id__in=receipt_ids).values_list("subject_id", flat=True)
    events = DeletionEvent.objects.filter(FINAL, receipt_id__in=receipt_ids)
    with db.locked("hold", tenant_id, shared=True):
        rows = Receipt.objects.filter(id__in=receipt_ids).order_by("id")
        kept = set(rows.select_for_update(no_key=True).values_list("id", flat=True))
        final = set(events.values_list("receipt_id", flat=True))
        stored, ended = set(log.filter(STORED)), set(log.filter(ENDED))
        for key in receipt_ids:
            if problem := _problem(key in kept, key in final, key in stored, key in ended):
                found.append(_orphan(tenant_id, key, problem))
            elif key in stored:
                sound.append(key)
        findings.record(found, began)
        return findings.heal(Q(kind=OrphanKind.ORPHAN_AUDIT_ROW, receipt_id__in=sound), began)


def _problem(kept: bool, final: bool, stored: bool, ended: bool) -> str | None:
    if ended != final:
        return "destruction_without_event" if ended else "event_without_entry"
    if stored != kept and not final:
        return "intake_without_receipt" if stored else "receipt_without_entry"
    return None


def _orphan(tenant_id: UUID, receipt_id: UUID, problem: str) -> Orphan:
    return Orphan(
        kind=OrphanKind.ORPHAN_AUDIT_ROW,
        tenant_id=tenant_id,
        subject=str(receipt_id),
        receipt_id=receipt_id,
        details={"problem": problem},
    )
