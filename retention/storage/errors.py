"""A store's failures, by what they mean. Both stores speak in these."""

from collections.abc import Iterable


class StoreError(Exception):
    """A failure that none of the subclasses describes."""

    def __init__(self, message: str, *, status: int | None = None, reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason


class ObjectMissing(StoreError):
    """No such object or generation. Cloud Storage says the same when the whole bucket is gone."""


class BucketMissing(StoreError):
    """No such bucket or folder."""


class PreconditionFailed(StoreError):
    """The metageneration has moved, or an upload's name is taken."""


class ObjectLocked(StoreError):
    """The object's retention, or the bucket's, forbids it."""


class ObjectHeld(StoreError):
    """The object is under a temporary or event-based hold."""


class AccessDenied(StoreError):
    """Credentials are missing, expired or not allowed to do this."""


class Unavailable(StoreError):
    """Worth retrying. A write that ends this way may have been carried out, or may yet be."""


class NotSent(StoreError):
    """The process is stopping, and the request never left it."""


def raise_first(replies: Iterable[object], *, but: type[StoreError]) -> None:
    """Raise the first error among a bulk call's replies, other than the kind that is expected."""
    for reply in replies:
        if isinstance(reply, StoreError) and not isinstance(reply, but):
            raise reply
