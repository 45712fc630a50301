"""What the rest of the product may ask of a store.

Calls come in bulk, and answer with one result per request, in order. A request that failed answers
with its error instead of raising it, so that one bad object never hides what became of the others.
A store retries nothing, and may be called from several threads at once.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import BinaryIO, NamedTuple, Protocol

from retention.storage.errors import StoreError


class Ref(NamedTuple):
    """An object in one generation; without one, whichever is live."""

    name: str
    generation: int | None = None


@dataclass(frozen=True, slots=True)
class StoredObject:
    name: str
    generation: int
    metageneration: int
    size: int
    crc32c: str  # lower-case hex, as is md5
    md5: str | None  # composite objects have none
    content_type: str
    created_at: datetime
    retain_until: datetime | None
    locked: bool  # False when the retention is in Unlocked mode, which an owner can lift
    temporary_hold: bool
    event_based_hold: bool
    metadata: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Upload:
    """A new object. A name that is taken answers PreconditionFailed."""

    name: str
    open: Callable[[], BinaryIO]  # seekable; the store closes it
    content_type: str = "application/octet-stream"
    retain_until: datetime | None = None


@dataclass(frozen=True, slots=True)
class Change:
    """One metadata request. It always moves the metageneration; None leaves a field as it is."""

    name: str
    generation: int
    if_metageneration: int | None = None
    retain_until: datetime | None = None  # always in Locked mode
    temporary_hold: bool | None = None
    metadata: Mapping[str, str | None] = field(default_factory=dict)  # None removes a key


class Deletion(NamedTuple):
    name: str
    generation: int
    if_metageneration: int


@dataclass(frozen=True, slots=True)
class Bucket:
    """The store's own configuration, and its clock."""

    object_retention: bool
    soft_delete: timedelta
    versioning: bool
    lifecycle_deletes: bool
    now: datetime  # the clock that decides when a lock ends; Cloud Storage gives whole seconds


class Store(Protocol):
    @property
    def url(self) -> str:
        """`gs://BUCKET`, or the folder's path."""

    def describe(self) -> Bucket:
        """Raises BucketMissing when there is no such bucket or folder."""

    def missing_permissions(self) -> list[str]:
        """What the product needs and lacks, in the store's own words. Raises as `describe` does."""

    def stat(self, refs: Sequence[Ref]) -> list[StoredObject | StoreError]: ...

    def put(self, uploads: Sequence[Upload]) -> list[StoredObject | StoreError]: ...

    def change(self, changes: Sequence[Change]) -> list[StoredObject | StoreError]: ...

    def delete(self, deletions: Sequence[Deletion]) -> list[StoreError | float]:
        """A success answers with the seconds that its request took."""

    def read(self, ref: Ref) -> Iterator[bytes]:
        """The content, in pieces. Raises StoreError while it is iterated."""

    def objects(self, prefix: str = "", start: str = "") -> Iterator[StoredObject]:
        """Live objects named `start` or later, in UTF-8 byte order. Raises StoreError."""
