"""This installation's store: within the shared rate limit, and provably ours."""

from functools import cache
from io import BytesIO
from pathlib import Path

from django.conf import settings
from django.utils.translation import gettext as _

from retention import db, slices
from retention.classifier import Classifier, ForeignStore, MarkerMissing
from retention.models import OWN_PREFIX, Clock, Installation, Receipt
from retention.storage.errors import (
    BucketMissing,
    ObjectMissing,
    PreconditionFailed,
    raise_first,
)
from retention.storage.folder import FolderStore
from retention.storage.protocol import Ref, Store, Upload
from retention.storage.throttle import Throttle

MARKER = f"{OWN_PREFIX}installation"
CHUNK_SECONDS = 0.8
LARGEST_CHUNK = 750


def chunk_size() -> int:
    """Under a second of writes, so that a hold or a SIGTERM never waits long for one chunk."""
    rate: int = settings.RETENTION_MAX_WRITES_PER_SECOND
    return min(LARGEST_CHUNK, max(1, int(rate * CHUNK_SECONDS))) if rate else LARGEST_CHUNK


def _book(seconds: float) -> float:
    return float(db.scalar("SELECT book_store_turn(%s)", seconds))


@cache
def _open(location: str, endpoint: str | None, rate: int) -> Store:
    throttle = Throttle(rate, _book, slices.stopping)
    if not location.startswith("gs://"):
        return FolderStore(Path(location), throttle)
    from retention.storage.gcs import GcsStore

    return GcsStore(location.removeprefix("gs://"), throttle, endpoint)


def configured() -> Store:
    """For reading. Whatever writes, or believes a 404, goes through `verified` or `claimed`."""
    return _open(
        settings.RETENTION_STORAGE,
        settings.STORAGE_EMULATOR_HOST,
        settings.RETENTION_MAX_WRITES_PER_SECOND,
    )


def _owner(store: Store, classifier: Classifier) -> str | None:
    def read() -> str | None:
        try:
            return b"".join(store.read(Ref(MARKER))).decode(errors="replace").strip()
        except (ObjectMissing, BucketMissing):
            return None

    return classifier.retry(read)


def is_marked() -> bool:
    """Whether the database says that our marker was written."""
    return Installation.objects.exclude(store_marked_at=None).exists()


def verified(classifier: Classifier | None = None) -> Store:
    """The store, once its marker has been seen, or while nothing was ever written to it."""
    store, classifier = configured(), classifier or Classifier()
    # The database first: a first write by another process leaves the marker before the row says so.
    written = is_marked() or Receipt.objects.exists()
    owner = _owner(store, classifier)
    if owner is None and written:
        classifier.retry(store.describe)  # names a missing bucket as such
        raise MarkerMissing(
            _("%(store)s lacks this installation's marker. Is it the right store, and mounted?")
            % {"store": store.url}
        )
    if owner is not None and owner not in map(
        str, Installation.objects.values_list("id", flat=True)
    ):
        raise ForeignStore(
            _(
                "%(store)s belongs to another installation."
                " Check RETENTION_STORAGE and DATABASE_URL."
            )
            % {"store": store.url}
        )
    return store


def claimed() -> Store:
    """The store, marked as ours if this is the first write."""
    installation, _created = Installation.objects.get_or_create(only=True)
    store = verified()
    if installation.store_marked_at is None:
        marker = Upload(MARKER, lambda: BytesIO(f"{installation.id}\n".encode()), "text/plain")
        [reply] = Classifier().retry_each(store.put, [marker])
        if isinstance(reply, ObjectMissing):
            store.describe()
        raise_first([reply], but=PreconditionFailed)
        verified()  # another installation may have got there first
        Installation.objects.filter(store_marked_at=None).update(store_marked_at=Clock())
    return store
