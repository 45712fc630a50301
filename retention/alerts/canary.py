"""Proof that the store enforces a lock and allows a disposal, years before a receipt needs both."""

from datetime import datetime, timedelta
from io import BytesIO
from uuid import uuid4

from django.utils.translation import gettext as _

from retention import slices, store
from retention.classifier import Classifier
from retention.models import OWN_PREFIX
from retention.storage.errors import ObjectLocked, ObjectMissing, PreconditionFailed, StoreError
from retention.storage.protocol import Deletion, Ref, StoredObject, Upload

PREFIX = f"{OWN_PREFIX}canaries/"
# The longer lock is for a store so slow that the first had ended before it was tested.
LOCK_SECONDS = (4, 30)


class LockNotEnforced(Exception):
    """The store did not protect a locked object."""


class Canary:
    """Deletes only under PREFIX, where no receipt's object can be."""

    def __init__(self) -> None:
        self._store, self._classifier = store.claimed(), Classifier(work="canary")

    def see_deletion_refused(self) -> None:
        if not self._classifier.retry(self._store.describe).object_retention:
            raise LockNotEnforced(_("Object retention is not enabled on the bucket."))
        for seconds in LOCK_SECONDS:
            until = self._now().replace(microsecond=0) + timedelta(seconds=seconds)
            canary = self._put(until)
            if not canary.locked or canary.retain_until != until:
                raise LockNotEnforced(_("The store did not lock the canary."))
            if not self._delete(canary):
                self._stat(canary.name)  # refused, and still there
                return
            if self._now() < until:
                break
        raise LockNotEnforced(_("The store deleted the canary while it was locked."))

    def delete_all(self) -> None:
        """Those that interrupted drills left behind go too."""
        for canary in self._classifier.retry(lambda: list(self._store.objects(PREFIX))):
            if canary.retain_until:
                self._outwait(canary.retain_until)
            if not self._delete(canary):
                raise StoreError(
                    _("The store refused to delete a canary whose lock should have ended.")
                )
        if self._classifier.retry(lambda: list(self._store.objects(PREFIX))):
            raise StoreError(_("A canary is still in the store after its deletion."))

    def _now(self) -> datetime:
        return self._classifier.retry(self._store.describe).now

    def _outwait(self, lock: datetime) -> None:
        left = (lock - self._now()).total_seconds()
        if left >= 0 and slices.stopping.wait(min(left, max(LOCK_SECONDS)) + 1):
            raise slices.Deferred

    def _put(self, until: datetime) -> StoredObject:
        upload = Upload(f"{PREFIX}{uuid4()}", lambda: BytesIO(b"canary\n"), "text/plain", until)
        [reply] = self._classifier.retry_each(self._store.put, [upload])
        if isinstance(reply, PreconditionFailed):  # our own upload, whose reply was lost
            return self._stat(upload.name)
        if isinstance(reply, StoreError):
            raise reply
        return reply

    def _stat(self, name: str) -> StoredObject:
        [reply] = self._classifier.retry_each(self._store.stat, [Ref(name)])
        if isinstance(reply, StoreError):
            raise reply
        return reply

    def _delete(self, canary: StoredObject) -> bool:
        """False if its lock forbids it."""
        deletion = Deletion(canary.name, canary.generation, canary.metageneration)
        [reply] = self._classifier.retry_each(self._store.delete, [deletion])
        if isinstance(reply, StoreError) and not isinstance(reply, ObjectLocked | ObjectMissing):
            raise reply
        return not isinstance(reply, ObjectLocked)
