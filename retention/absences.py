"""What it means that a receipt's object is not there: our own earlier delete, or an incident."""

from collections.abc import Collection
from typing import NamedTuple
from uuid import UUID

from django.db.models import F

from retention import db, store
from retention.alerts import orphans
from retention.audit import disposals
from retention.classifier import Classifier
from retention.models import DeleteStatus, OrphanKind, Receipt, SweepRun


class Absences(NamedTuple):
    recovered: list[Receipt]
    missing: list[Receipt]


def explain(
    tenant_id: UUID, receipt_ids: Collection[UUID], run: SweepRun | None = None
) -> Absences:
    """Call after the store answered 404 for these. Their rows stay; only a sweep removes one."""
    if not receipt_ids:
        return Absences([], [])
    # A wrong or unmounted store answers 404 to everything.
    bucket = Classifier().retry(store.verified().describe)
    receipts = Receipt.objects.filter(id__in=receipt_ids).order_by("id")
    with db.locked("hold", tenant_id, shared=True):
        # Wait for a sweeper that is recording them, and only then look.
        list(receipts.select_for_update().values_list("id"))
        unexplained = list(receipts.not_gone())
        recovered = [receipt for receipt in unexplained if receipt.disposal_intent_at]
        missing = [receipt for receipt in unexplained if not receipt.disposal_intent_at]
        orphans.record(orphans.of_receipt(OrphanKind.MISSING_OBJECT, gone) for gone in missing)
        disposals.record_final(
            recovered, DeleteStatus.RECOVERED, soft_delete=bucket.soft_delete, run=run
        )
        if run:
            SweepRun.objects.filter(id=run.id).update(
                recovered=F("recovered") + len(recovered), failed=F("failed") + len(missing)
            )
    return Absences(recovered, missing)
