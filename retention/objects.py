"""Asking the store about the objects of a chunk of receipts, with answers by receipt id."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from retention import absences, store
from retention.classifier import Classifier
from retention.models import Receipt, SweepRun
from retention.storage.errors import ObjectMissing, StoreError
from retention.storage.protocol import Change, Ref, StoredObject

Replies = dict[UUID, StoredObject | StoreError]


def look_up(receipts: Sequence[Receipt], classifier: Classifier) -> Replies:
    refs = [Ref(receipt.object_name, receipt.generation) for receipt in receipts]
    replies = classifier.retry_each(store.configured().stat, refs)
    return {receipt.id: reply for receipt, reply in zip(receipts, replies, strict=True)}


def found(replies: Replies) -> dict[UUID, StoredObject]:
    return {key: reply for key, reply in replies.items() if isinstance(reply, StoredObject)}


def apply(changes: Mapping[UUID, Change], classifier: Classifier) -> Replies:
    replies = classifier.retry_each(store.configured().change, list(changes.values()))
    return dict(zip(changes, replies, strict=True))


def failures(
    tenant_id: UUID, replies: Replies, run: SweepRun | None = None
) -> dict[UUID, StoreError]:
    """The errors among some replies, once each 404 has been accounted for."""
    errors = {key: reply for key, reply in replies.items() if isinstance(reply, StoreError)}
    absent = {key for key, error in errors.items() if isinstance(error, ObjectMissing)}
    absences.explain(tenant_id, absent, run)
    return {key: error for key, error in errors.items() if key not in absent}
