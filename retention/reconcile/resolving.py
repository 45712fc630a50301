"""What a person can do about an orphan. Each action looks afresh, and none deletes anything.

Each returns the orphan as it was closed, which is as `healed` if nothing was wrong any more.
Call them outside a transaction: what a refused action learnt about the orphan is kept.
"""

from collections.abc import Callable
from datetime import datetime
from typing import cast
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _

from retention import db, objects, store
from retention.alerts import orphans
from retention.audit import disposals, log
from retention.classifier import Classifier
from retention.errors import Refused
from retention.models import DeleteStatus, Orphan, OrphanStatus, Receipt, User
from retention.reconcile import findings, offers, prefixes, receipts, runner
from retention.reconcile.findings import Resolution
from retention.storage.errors import StoreError
from retention.storage.protocol import Change, StoredObject
from retention.tenants.extending import NUDGE


def acknowledge_loss(orphan: Orphan, *, actor: User | None, note: str) -> Orphan:
    note = _admit(orphan, Resolution.ACKNOWLEDGE_LOSS, note)
    receipt = _receipt(orphan)
    _look_again(orphan)
    if not _is_open(orphan):
        raise Refused(_("Nothing is lost: the object is there, or a sweep has accounted for it."))
    copy = receipts.objects_of([receipt], live=True).get(receipt.id)
    if copy and not orphans.content_mismatch(receipt, copy):
        raise Refused(
            _(
                "The store has the same content under that name, as another generation."
                " Import it as a receipt of its own and move it away first."
            )
        )
    with db.locked("hold", receipt.tenant_id, shared=True):
        row = Receipt.objects.filter(id=receipt.id)
        list(row.select_for_update().values_list("id"))
        lost = list(row.not_gone().filter(disposal_intent_at=None))
        theirs = Q(receipt_id=receipt.id, kind__in=receipts.KINDS)
        if not (lost and findings.close(theirs, Resolution.ACKNOWLEDGE_LOSS, actor, note)):
            raise _resolved_already()
        disposals.record_final(lost, DeleteStatus.LOST, actor=actor)
    return _current(orphan)


def extend_lock(orphan: Orphan, *, actor: User | None, note: str) -> Orphan:
    """Bring a short or missing lock up to the receipt's date."""
    return _align(orphan, Resolution.EXTEND_LOCK, actor, note)


def adopt_lock(orphan: Orphan, *, actor: User | None, note: str) -> Orphan:
    """Bring the receipt's date up to a longer lock, both rounded up to a whole second."""
    return _align(orphan, Resolution.ADOPT_LOCK, actor, note)


def relock(orphan: Orphan, *, actor: User | None, note: str) -> Orphan:
    """Where the date to agree on has passed, move both to the end of a fresh grace."""
    return _align(orphan, Resolution.RELOCK, actor, note)


def ignore_prefix(orphan: Orphan, *, actor: User | None, note: str, prefix: str = "") -> Orphan:
    """The orphan's own prefix, or another. If it covers only a part, the orphan stays open."""
    note = _admit(orphan, Resolution.IGNORE_PREFIX, note)
    if not (prefix or orphan.subject.endswith("/")):
        raise Refused(_("These objects share no prefix. Name the one to ignore."))
    prefixes.ignore(prefix or orphan.subject, actor=actor, note=note)
    return _current(orphan)


def acknowledge(orphan: Orphan, *, actor: User | None, note: str) -> Orphan:
    """For what has no cure. A sweep makes its own check, which this does not affect."""
    note = _admit(orphan, Resolution.ACKNOWLEDGE, note)
    _look_again(orphan)
    if _is_open(orphan):
        unchanged = Q(id=orphan.id, details=orphan.details)
        if not findings.close(unchanged, Resolution.ACKNOWLEDGE, actor, note):
            raise _changed()
    return _current(orphan)


ACTIONS: dict[Resolution, Callable[..., Orphan]] = {
    Resolution.ACKNOWLEDGE_LOSS: acknowledge_loss,
    Resolution.EXTEND_LOCK: extend_lock,
    Resolution.ADOPT_LOCK: adopt_lock,
    Resolution.RELOCK: relock,
    Resolution.IGNORE_PREFIX: ignore_prefix,
    Resolution.ACKNOWLEDGE: acknowledge,
}


def offered(orphan: Orphan, action: Resolution) -> offers.Offer:
    """The offer of this action, or a refusal that says what is on offer instead."""
    if not _is_open(orphan):
        raise _resolved_already()
    available = {offer.action: offer for offer in offers.offers(orphan)}
    if action not in available:
        names = ", ".join(available) or _("nothing; it heals once a sweep completes")
        raise Refused(_("That does not fit this orphan. It offers: %(names)s.") % {"names": names})
    return available[action]


def _admit(orphan: Orphan, action: Resolution, note: str) -> str:
    offered(orphan, action)
    note = prefixes.required_note(note)
    store.verified()
    return note


def _align(orphan: Orphan, action: Resolution, actor: User | None, note: str) -> Orphan:
    note = _admit(orphan, action, note)
    with db.alone("extend", orphan.tenant_id) as won:
        if not won:
            raise Refused(_("This tenant's locks are being extended. Try again shortly."))
        receipt = _receipt(orphan)
        obj = receipts.objects_of([receipt]).get(receipt.id)
        mismatch = obj and orphans.lock_mismatch(receipt, obj)
        if obj and mismatch and mismatch.details == orphan.details:
            cure, until = offers.lock_cure(mismatch)
            if cure != action:
                raise _changed()
            _lock(receipt, obj, until)
            _move_row(orphan, receipt, until, action, actor, note)
            return _current(orphan)
    _look_again(orphan)
    if _is_open(orphan):  # nobody agreed to the date that it would get now
        raise _changed()
    return _current(orphan)


def _lock(receipt: Receipt, obj: StoredObject, until: datetime) -> None:
    """Always a request, which fails any delete that was checked before it."""
    if obj.locked and obj.retain_until == until:
        change = Change(obj.name, obj.generation, metadata={NUDGE: db.now().isoformat()})
    else:
        change = Change(obj.name, obj.generation, obj.metageneration, retain_until=until)
    reply = objects.apply({receipt.id: change}, Classifier())[receipt.id]
    if isinstance(reply, StoreError):
        raise reply
    if not (reply.locked and reply.retain_until == until):
        raise _changed()


def _move_row(
    orphan: Orphan,
    seen: Receipt,
    until: datetime,
    action: Resolution,
    actor: User | None,
    note: str,
) -> None:
    with db.locked("hold", seen.tenant_id, shared=True):
        row = Receipt.objects.filter(id=seen.id)
        row.update(retention_expires_at=until, never_locked=False)
        # A newer intent may belong to a delete that was checked after our request.
        row.filter(disposal_intent_at=seen.disposal_intent_at).update(disposal_intent_at=None)
        findings.close(Q(id=orphan.id), action, actor, note)
        details = {"from": seen.retention_expires_at, "to": until, "locked": True}
        log.record(seen.tenant_id, "receipt.extended", seen.id, actor, **details)


def _look_again(orphan: Orphan) -> None:
    if orphan.tenant_id:
        runner.look_again(orphan.tenant_id, [orphan], deep="deep" in orphan.details)


def _receipt(orphan: Orphan) -> Receipt:
    if not (receipt := Receipt.objects.filter(id=cast(UUID, orphan.receipt_id)).first()):
        raise _changed()
    return receipt


def _current(orphan: Orphan) -> Orphan:
    return Orphan.objects.get(id=orphan.id)


def _is_open(orphan: Orphan) -> bool:
    return _current(orphan).status == OrphanStatus.OPEN


def _changed() -> Refused:
    return Refused(_("Things have changed since this orphan was recorded. Look at it again."))


def _resolved_already() -> Refused:
    return Refused(_("This orphan is already resolved."))
