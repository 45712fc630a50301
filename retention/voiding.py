"""Voiding a whole import, and undoing that: at once if it is small, else through the outbox."""

from functools import partial
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext as _

from retention import corrections, db, slices
from retention.audit import log
from retention.errors import Refused
from retention.models import Import, Job, Receipt, Stage, StagedImport, User
from retention.models.queries import ReceiptQuerySet
from retention.models.receipts import ImportVoid
from retention.outbox import queue
from retention.text import required

CHUNK = 500  # an import of up to one chunk is done while the person waits


def void(batch: Import, reason: str, *, withhold: bool = False, actor: User | None = None) -> bool:
    """Returns whether it is finished. A receipt that was void before keeps its own reason."""
    reason = required(reason, _("Voiding needs a reason."))
    with db.locked("hold", batch.tenant_id):
        if _at_rest(batch).void_reason:
            raise Refused(_("This import is already void."))
        Import.objects.filter(id=batch.id).update(void_reason=reason, withheld=withhold)
        if withhold:
            queue.enqueue(queue.SEAL, batch.tenant_id)  # or a restore would show it again
        order = {"undo": False, "withheld": withhold}
        return _begin(batch, "import.voided", order, reason, actor)


def restore(batch: Import, reason: str, actor: User | None = None) -> bool:
    """Returns whether it is finished. A receipt that was voided by itself stays void."""
    reason = required(reason, _("Undoing a void needs a reason."))
    with db.locked("hold", batch.tenant_id):
        if not (was := _at_rest(batch)).void_reason:
            raise Refused(_("This import is not void."))
        Import.objects.filter(id=batch.id).update(void_reason="", withheld=False)
        order = {"undo": True, "withheld": was.withheld}
        return _begin(batch, "import.restored", order, reason, actor)


def in_progress(batch: Import) -> bool:
    return Job.objects.filter(kind=queue.VOID_IMPORT, subject_id=batch.id).exists()


def carry_on(job: Job) -> None:
    """Safe to repeat, and resumes where it stopped."""
    batch = Import.objects.get(id=str(job.subject_id))
    actor = User.objects.filter(id=job.payload["actor"]).first()
    for ids in db.chunks(_left(batch, job.payload).values_list("id", flat=True), CHUNK):
        with db.locked("hold", batch.tenant_id):
            _apply(_left(batch, job.payload).filter(id__in=ids), job.payload, actor)
        slices.give_way()


def _at_rest(batch: Import) -> Import:
    storing = StagedImport.objects.filter(id=batch.id, stage=Stage.STORING)
    if in_progress(batch) or storing.exists():
        raise Refused(_("The worker is still busy with this import. Try again when it is done."))
    return Import.objects.get(id=batch.id)


def _begin(
    batch: Import, event: str, order: dict[str, Any], reason: str, actor: User | None
) -> bool:
    order |= {"reason": reason, "actor": actor and str(actor.id)}
    left = _left(batch, order)
    if small := left[: CHUNK + 1].count() <= CHUNK:
        _apply(left, order, actor)
    else:
        Job.objects.create(
            kind=queue.VOID_IMPORT, tenant_id=batch.tenant_id, subject_id=batch.id, payload=order
        )
    log.record(batch.tenant_id, event, batch.id, actor, withheld=order["withheld"])
    return small


def _left(batch: Import, order: dict[str, Any]) -> ReceiptQuerySet:
    if order["undo"]:
        todo = ~Q(by_import="")
    else:
        todo = Q(withheld=False) if order["withheld"] else Q(voided=False)
    return Receipt.objects.filter(todo, batch=batch).not_gone()


def _apply(left: ReceiptQuerySet, order: dict[str, Any], actor: User | None) -> None:
    rows, reason = list(left.order_by("id").select_for_update()), order["reason"]
    change = partial(corrections.set_void, reason=reason, actor=actor)
    if order["undo"]:
        voided = [row for row in rows if row.by_import == ImportVoid.VOIDED]
        void_before = [row for row in rows if row.by_import == ImportVoid.WITHHELD]
        change(voided, voided=False, withheld=False, void_reason="")
        change(void_before, withheld=False)
        return
    fresh, void_before = [r for r in rows if not r.voided], [r for r in rows if r.voided]
    flags = {"voided": True, "withheld": order["withheld"]}
    change(fresh, by_import=ImportVoid.VOIDED, void_reason=reason, **flags)
    change(void_before, by_import=ImportVoid.WITHHELD, **flags)
