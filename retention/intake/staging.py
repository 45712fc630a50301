"""Uploaded files, kept unlocked in the store: the web process and the worker share no disk."""

from collections.abc import Iterator
from pathlib import Path

from retention import store
from retention.classifier import Classifier
from retention.models import OWN_PREFIX, StagedImport
from retention.storage.errors import ObjectMissing, PreconditionFailed, raise_first
from retention.storage.protocol import Deletion, Ref, Upload

PREFIX = f"{OWN_PREFIX}uploads/"


def _folder(staged: StagedImport) -> str:
    return f"{PREFIX}{staged.tenant_id}/{staged.id}/"


def put(staged: StagedImport, role: str, path: Path) -> None:
    upload = Upload(_folder(staged) + role, lambda: path.open("rb"))
    replies = Classifier().retry_each(store.claimed().put, [upload])
    # The name is this upload's alone, so if it is taken, only an earlier reply was lost.
    raise_first(replies, but=PreconditionFailed)


def read(staged: StagedImport, role: str) -> Iterator[bytes]:
    return store.configured().read(Ref(_folder(staged) + role))


def fetch(staged: StagedImport, role: str, path: Path) -> None:
    def copy() -> None:
        with path.open("wb") as file:
            file.writelines(read(staged, role))

    Classifier().retry(copy)


def remove(staged: StagedImport) -> None:
    """No receipt can have an object under OWN_PREFIX, so this can destroy none."""
    classifier, ours = Classifier(), store.verified()
    found = classifier.retry(lambda: list(ours.objects(_folder(staged))))
    deletions = [Deletion(obj.name, obj.generation, obj.metageneration) for obj in found]
    raise_first(classifier.retry_each(ours.delete, deletions), but=ObjectMissing)
