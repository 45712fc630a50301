"""The fresh look that decides about a receipt: it records what is wrong, and heals what is not.

The row is read before and after its object. If it moved in between, someone is at work on it, and
nothing is decided.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from django.db.models import Q

from retention import absences, db, store
from retention.alerts import orphans
from retention.classifier import Classifier
from retention.models import FINAL, DeletionEvent, Orphan, OrphanKind, Receipt
from retention.reconcile import findings, hashing
from retention.storage.errors import ObjectMissing, raise_first
from retention.storage.protocol import Ref, StoredObject
from retention.tenants import extending

MISSING, LOCK, CONTENT = KINDS = (
    OrphanKind.MISSING_OBJECT,
    OrphanKind.LOCK_MISMATCH,
    OrphanKind.CONTENT_MISMATCH,
)


def look(refs: Sequence[Ref]) -> list[StoredObject | None]:
    """None stands for a 404. Any other failure is raised: it says nothing about the object."""
    replies = Classifier().retry_each(store.configured().stat, refs) if refs else []
    raise_first(replies, but=ObjectMissing)
    return [reply if isinstance(reply, StoredObject) else None for reply in replies]


def objects_of(receipts: Sequence[Receipt], *, live: bool = False) -> dict[UUID, StoredObject]:
    """In their recorded generations; or, with `live`, whatever has their names now."""
    found = look([Ref(r.object_name, None if live else r.generation) for r in receipts])
    return {receipt.id: obj for receipt, obj in zip(receipts, found, strict=True) if obj}


def agrees(receipt: Receipt, obj: StoredObject | None) -> bool:
    if obj is None or obj.generation != receipt.generation:
        return False
    return not (orphans.lock_mismatch(receipt, obj) or orphans.content_mismatch(receipt, obj))


def examine(tenant_id: UUID, receipt_ids: Collection[UUID], *, deep: bool = False) -> int:
    """Returns how many orphans had healed."""
    began = db.now()
    look = _Look(tenant_id, list(Receipt.objects.filter(id__in=receipt_ids).not_gone()), deep)
    with db.locked("hold", tenant_id, shared=True):
        rows = Receipt.objects.filter(id__in=receipt_ids).order_by("id")
        list(rows.select_for_update(no_key=True).values_list("id"))  # wait for a sweeper
        for receipt in extending.with_term(Q(id__in=receipt_ids)):
            look.judge(receipt)
        findings.record(look.wrong, began)
        finals = DeletionEvent.objects.filter(FINAL, receipt_id__in=receipt_ids)
        sound = Q(kind__in=KINDS, receipt_id__in=finals.values("receipt_id"))
        for condition, ids in look.sound.items():
            sound |= condition & Q(receipt_id__in=ids)
        return findings.heal(sound, began)


class _Look:
    def __init__(self, tenant_id: UUID, receipts: list[Receipt], deep: bool) -> None:
        self.dates = {r.id: (r.retention_expires_at, r.never_locked) for r in receipts}
        self.objects = objects_of(receipts)
        present = [receipt for receipt in receipts if receipt.id in self.objects]
        self.checksums = hashing.checksums(present) if deep else {}
        absent = [r.id for r in receipts if r.id not in self.objects]
        self.usurpers = objects_of(absences.explain(tenant_id, absent).missing, live=True)
        with db.alone("extend", tenant_id) as idle:
            self.extension_running = not idle
        self.wrong: list[Orphan] = []
        self.sound: defaultdict[Q, list[UUID]] = defaultdict(list)

    def judge(self, receipt: Any) -> None:
        if usurper := self.usurpers.get(receipt.id):
            self.wrong += filter(None, [orphans.content_mismatch(receipt, usurper)])
        elif obj := self.objects.get(receipt.id):
            self._note(receipt, Q(kind=MISSING), None)
            self._judge_content(receipt, obj)
            if not self._lock_is_moving(receipt, obj):
                self._note(receipt, Q(kind=LOCK), orphans.lock_mismatch(receipt, obj))

    def _judge_content(self, receipt: Receipt, obj: StoredObject) -> None:
        listed = orphans.content_mismatch(receipt, obj)
        if checksum := self.checksums.get(receipt.id):
            self._note(receipt, Q(kind=CONTENT), listed or hashing.mismatch(receipt, checksum))
        else:
            self._note(receipt, Q(kind=CONTENT) & ~Q(details__has_key="deep"), listed)

    def _lock_is_moving(self, receipt: Any, obj: StoredObject) -> bool:
        """An extension moves the lock first and the row after, and resumes if it is cut short."""
        expiry, term_ends, lock = receipt.retention_expires_at, receipt.term_ends, obj.retain_until
        if self.dates[receipt.id] != (expiry, receipt.never_locked):
            return True
        if not (lock and obj.locked and lock > expiry):
            return False
        owed = term_ends and expiry < term_ends <= lock and term_ends > db.now()
        return self.extension_running or bool(owed)

    def _note(self, receipt: Receipt, heals: Q, wrong: Orphan | None) -> None:
        if wrong:
            self.wrong.append(wrong)
        else:
            self.sound[heals].append(receipt.id)
