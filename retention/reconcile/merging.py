"""The receipts and the store's listing side by side, in byte order, a page of each at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import OuterRef, Q, QuerySet, Subquery

from retention.classifier import Classifier
from retention.models import FINAL, DeletionEvent, Receipt
from retention.storage.errors import BucketMissing
from retention.storage.protocol import Store, StoredObject
from retention.store import is_marked

PAGE = 2000
_COMPARED = (
    *("tenant_id", "reference", "object_name", "generation", "size", "crc32c"),
    *("checksum", "checksum_algorithm", "retention_expires_at", "never_locked"),
)


class Pair(NamedTuple):
    name: str
    receipt: Receipt | None
    obj: StoredObject | None
    gone: bool = False  # the receipt has its final event


def pairs(receipts: Q, listing: Iterator[StoredObject], after: str) -> Iterator[Pair]:
    """The two sides are read at different moments, so a difference is only a suspicion."""
    obj = next(listing, None)
    for receipt, gone in _rows(receipts, after):
        name = receipt.object_name
        while obj and obj.name < name:  # code point order is UTF-8 byte order
            yield Pair(obj.name, None, obj)
            obj = next(listing, None)
        if obj and obj.name == name:
            yield Pair(name, receipt, obj, gone)
            obj = next(listing, None)
        else:
            yield Pair(name, receipt, None, gone)
    while obj:
        yield Pair(obj.name, None, obj)
        obj = next(listing, None)


def _rows(among: Q, after: str) -> Iterator[tuple[Receipt, bool]]:
    # A scalar subquery is always an index probe; EXISTS may hash every event for each page.
    final = Subquery(DeletionEvent.objects.filter(FINAL, receipt_id=OuterRef("id")).values("id"))
    rows: QuerySet[Any] = Receipt.objects.filter(among).only(*_COMPARED).annotate(final=final)
    while page := list(rows.filter(object_name__gt=after).order_by("object_name")[:PAGE]):
        yield from ((receipt, receipt.final is not None) for receipt in page)
        after = page[-1].object_name


class Listing:
    """The objects under a prefix. Jumps over what is skipped, and resumes after a failed page."""

    def __init__(self, store: Store, prefix: str, skipped: tuple[str, ...], after: str) -> None:
        self.store, self.prefix, self.skipped, self.after = store, prefix, skipped, after
        self.start = after
        self.stream: Iterator[StoredObject] | None = None

    def __iter__(self) -> Iterator[StoredObject]:
        if self.prefix.startswith(self.skipped):
            return
        classifier = Classifier()
        while page := classifier.retry(self._page):
            yield from page

    def _page(self) -> list[StoredObject]:
        page: list[StoredObject] = []
        start, stream, self.stream = self.start, self.stream, None  # a failure spoils the stream
        stream = stream or self._open(start)
        while len(page) < PAGE and (obj := next(stream, None)):
            if obj.name.startswith(self.skipped):
                start = _beyond(min(filter(obj.name.startswith, self.skipped)))
                stream = self._open(start)
            elif obj.name > self.after:
                page.append(obj)
        if page:
            self.after = page[-1].name
        self.start, self.stream = max(start, self.after), stream
        return page

    def _open(self, start: str) -> Iterator[StoredObject]:
        try:
            yield from self.store.objects(self.prefix, start)
        except BucketMissing:
            # A folder store is made by its first write.
            if is_marked() or self.store.url.startswith("gs://"):
                raise


def _beyond(prefix: str) -> str:
    """The first name after all that begin with this."""
    return prefix[:-1] + chr(ord(prefix[-1]) + 1)
