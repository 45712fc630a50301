"""Sorts every failure into transient, skip, permanent or unknown, and retries the first kind."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import structlog
from django.db import InterfaceError, OperationalError

from retention import db, slices
from retention.models import ErrorClass
from retention.storage import errors

RETRIES = 3
FIRST_BACKOFF_SECONDS = 0.5

Request = TypeVar("Request")
Reply = TypeVar("Reply")
log = structlog.get_logger(__name__)


class MarkerMissing(errors.StoreError):
    """The store has lost the marker that we wrote, so it may not be our store at all."""


class ForeignStore(errors.StoreError):
    """The store's marker names another installation."""


class Diverged(errors.StoreError):
    """The store's seals know something that the database doesn't: it was restored or altered."""


class Verdict(NamedTuple):
    error_class: ErrorClass
    cause: str  # failures with one cause share one dead letter
    message: str

    @property
    def passing(self) -> bool:
        """Whether a step that this ended may well work when it is tried again."""
        return self.error_class in (ErrorClass.TRANSIENT, ErrorClass.SKIP)


TRANSIENT, SKIP, PERMANENT = ErrorClass.TRANSIENT, ErrorClass.SKIP, ErrorClass.PERMANENT

_BY_TYPE: dict[type[Exception], tuple[ErrorClass, str]] = {
    errors.Unavailable: (TRANSIENT, "store_unavailable"),
    errors.PreconditionFailed: (TRANSIENT, "object_changed"),
    errors.ObjectLocked: (SKIP, "retention_lock_active"),
    errors.ObjectHeld: (SKIP, "legal_hold_active"),
    errors.ObjectMissing: (SKIP, "object_missing"),
    errors.NotSent: (SKIP, "stopping"),
    errors.AccessDenied: (PERMANENT, "access_denied"),
    errors.BucketMissing: (PERMANENT, "bucket_missing"),
    MarkerMissing: (PERMANENT, "marker_missing"),
    ForeignStore: (PERMANENT, "foreign_store"),
    Diverged: (PERMANENT, "database_restored"),
}
_BY_SQLSTATE = {
    "40P01": (TRANSIENT, "database_conflict"),
    "40001": (TRANSIENT, "database_conflict"),
    "23503": (PERMANENT, "still_referenced"),
}
_CONNECTION_LOST = ("08", "57P", "25P03")


def _sort(error: BaseException) -> tuple[ErrorClass, str]:
    for kind, found in _BY_TYPE.items():
        if isinstance(error, kind):
            return found
    sqlstate = getattr(error.__cause__, "sqlstate", None) or ""
    if sqlstate in _BY_SQLSTATE:
        return _BY_SQLSTATE[sqlstate]
    if sqlstate == "23505" and "deletion_events_" in str(error):
        return SKIP, "already_recorded"
    lost_client_side = not sqlstate and isinstance(error, OperationalError | InterfaceError)
    if lost_client_side or sqlstate.startswith(_CONNECTION_LOST):
        return TRANSIENT, "database_lost"
    code = sqlstate or getattr(error, "status", None)
    return ErrorClass.UNKNOWN, f"unknown:{type(error).__name__}" + (f":{code}" if code else "")


def attempts() -> Iterator[int]:
    """Count down the retries that are left, backing off before each. SIGTERM ends it early."""
    yield RETRIES
    for retry in range(RETRIES):
        jitter = random.uniform(0.5, 1.5)
        if slices.stopping.wait(FIRST_BACKOFF_SECONDS * 2**retry * jitter):
            return
        db.reconnect_if_lost()
        yield RETRIES - retry - 1


class Classifier:
    """Logs one line per classification, with this context, and counts them by class."""

    def __init__(self, **context: object) -> None:
        self.context = context
        self.counts: Counter[ErrorClass] = Counter()

    def classify(self, error: Exception, **context: object) -> Verdict:
        """An error that is passed on and classified again is still logged and counted once."""
        if known := getattr(error, "verdict", None):
            return Verdict(*known)
        verdict = Verdict(*_sort(error), message=str(error).strip() or type(error).__name__)
        self.counts[verdict.error_class] += 1
        expected = verdict.error_class != ErrorClass.UNKNOWN or isinstance(error, errors.StoreError)
        write = {SKIP: log.info, TRANSIENT: log.warning}.get(verdict.error_class, log.error)
        write(
            "error classified",
            error_class=verdict.error_class.value,
            cause=verdict.cause,
            error=verdict.message,
            **({} if expected else {"exc_info": error}),
            **self.context,
            **context,
        )
        vars(error)["verdict"] = verdict
        return verdict

    def retry(self, step: Callable[[], Reply]) -> Reply:
        """Run a step that is safe to repeat, and raise its last error if it never works."""
        for _ in attempts():
            try:
                return step()
            except errors.StoreError as error:
                last = error
                if self.classify(error).error_class != TRANSIENT:
                    break
        raise last

    def retry_each(
        self, call: Callable[[Sequence[Request]], list[Reply]], requests: Sequence[Request]
    ) -> list[Reply]:
        """Make a bulk call to the store, and repeat only the requests that found it unavailable."""
        replies: dict[int, Reply] = {}
        open_ = list(range(len(requests)))
        for _ in attempts():
            replies.update(zip(open_, call([requests[i] for i in open_]), strict=True))
            for error in (replies[i] for i in open_):
                if isinstance(error, errors.Unavailable):
                    self.classify(error)
            open_ = [i for i in open_ if isinstance(replies[i], errors.Unavailable)]
            if not open_:
                break
        return [replies[i] for i in range(len(requests))]
