"""The bucket's contents and Cloud Storage's rules, written apart from the product's own."""

import base64
import bisect
import hashlib
import itertools
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

BUCKET = "test-receipts"
CONTENT = b"%PDF-1.7 receipt"


@dataclass(slots=True)
class Config:
    object_retention: bool = True
    soft_delete: timedelta = timedelta(days=7)
    versioning: bool = False
    lifecycle: tuple = ()  # rules as the API has them: {"action": {"type": "Delete"}, ...}
    denied_permissions: tuple = ()  # left out by testIamPermissions; use fail() to enforce one
    hold_reason: str = "forbidden"  # as reported; "objectUnderActiveHold" as documented
    lock_reason: str = "retentionPolicyNotMet"  # "forbidden" in older replies
    page_size: int = 1000
    empty_pages: bool = False  # an empty page before each real one
    latency: float = 0.0  # seconds for each HTTP request
    call_latency: float = 0.0  # and for each call in a batch
    record_requests: bool = True
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)


class Deleted(NamedTuple):
    name: str
    time: float


class ApiError(Exception):
    def __init__(self, status, reason, message):
        super().__init__(message)
        self.status, self.reason, self.message = status, reason, message


@dataclass(slots=True)
class Object:
    name: str
    content: bytes
    generation: int
    created_at: datetime
    metageneration: int = 1
    content_type: str = "application/octet-stream"
    content_encoding: str | None = None
    retain_until: datetime | None = None
    locked: bool = True  # the retention's mode, when there is one
    temporary_hold: bool = False
    event_based_hold: bool = False
    composite: bool = False  # has no MD5
    metadata: dict = field(default_factory=dict)

    @property
    def size(self):
        return len(self.content)

    @property
    def crc32c(self):
        return checksums(self.content)[0].hex()

    @property
    def md5(self):
        return checksums(self.content)[1].hex()

    def resource(self):
        crc32c, md5 = (base64.b64encode(value).decode() for value in checksums(self.content))
        resource = {
            "kind": "storage#object",
            "bucket": BUCKET,
            "name": self.name,
            "generation": str(self.generation),
            "metageneration": str(self.metageneration),
            "size": str(self.size),
            "crc32c": crc32c,
            "md5Hash": not self.composite and md5,
            "contentType": self.content_type,
            "contentEncoding": self.content_encoding,
            "timeCreated": timestamp(self.created_at),
            "updated": timestamp(self.created_at),
            "temporaryHold": self.temporary_hold,
            "eventBasedHold": self.event_based_hold,
            "metadata": self.metadata,
        }
        if self.retain_until:
            mode = "Locked" if self.locked else "Unlocked"
            resource["retention"] = {"mode": mode, "retainUntilTime": timestamp(self.retain_until)}
        return {key: value for key, value in resource.items() if value}


class Bucket:
    """Callers hold `lock`."""

    def __init__(self, config):
        self.config = config
        self.lock = threading.RLock()
        self.exists = True
        self.deletes = []
        self.objects = {}  # None once deleted, so that a name enters the index only once
        self._index = []
        self._sorted = True
        self._generations = itertools.count(time.time_ns() // 1000)

    def new(self, name, content, **fields):
        defaults = {"generation": next(self._generations), "created_at": self.config.clock()}
        return Object(name, content, **defaults | fields)

    def add(self, item):
        if item.name not in self.objects:
            self._index.append(item.name)
            self._sorted = False
        self.objects[item.name] = item
        return item

    def live(self, prefix="", start=""):
        if not self._sorted:
            self._index.sort()
            self._sorted = True
        first = bisect.bisect_left(self._index, max(prefix, start))
        for position in range(first, len(self._index)):
            name = self._index[position]
            if not name.startswith(prefix):
                return
            if item := self.objects[name]:
                yield item

    def require(self):
        if not self.exists:
            raise ApiError(404, "notFound", "The specified bucket does not exist.")

    def find(self, name, query):
        item = self.objects.get(name) if self.exists else None
        if not item or int(query.get("generation", item.generation)) != item.generation:
            raise ApiError(404, "notFound", f"No such object: {BUCKET}/{name}")
        _check_preconditions(item, query)
        return item

    def insert(self, resource, content, query):
        self.require()
        old = self.objects.get(resource["name"])
        _check_preconditions(old, query)
        if old:
            self._check_removable(old)
        item = self.new(resource["name"], content)
        for key in ("crc32c", "md5Hash"):
            if key in resource and resource[key] != item.resource()[key]:
                raise ApiError(400, "invalid", f"Provided {key} doesn't match calculated {key}.")
        self._apply(item, resource, query)
        return self.add(item)

    def patch(self, name, resource, query):
        item = self.find(name, query)
        self._apply(item, resource, query)
        item.metageneration += 1
        return item

    def delete(self, name, query):
        item = self.find(name, query)
        if "generation" in query or not self.config.versioning:
            self._check_removable(item)
        self.objects[name] = None
        self.deletes.append(Deleted(name, time.time()))

    def _apply(self, item, resource, query):
        if "retention" in resource:
            self._retain(item, resource["retention"] or {}, query)
        item.content_type = resource.get("contentType", item.content_type)
        item.content_encoding = resource.get("contentEncoding", item.content_encoding)
        item.temporary_hold = resource.get("temporaryHold", item.temporary_hold)
        item.event_based_hold = resource.get("eventBasedHold", item.event_based_hold)
        metadata = item.metadata | (resource.get("metadata") or {})
        item.metadata = {key: value for key, value in metadata.items() if value is not None}

    def _retain(self, item, retention, query):
        until = datetime.fromisoformat(retention["retainUntilTime"]) if retention else None
        locked, now = retention.get("mode") == "Locked", self.config.clock()
        if not self.config.object_retention:
            raise ApiError(400, "invalid", "Object retention is not enabled for this bucket.")
        if item.event_based_hold:
            raise ApiError(400, "invalid", "An event-based hold can't coexist with retention.")
        if until and until != item.retain_until and not now < until <= now + timedelta(days=36525):
            raise ApiError(400, "invalid", "The retain-until time must be in the next 100 years.")
        old = item.retain_until
        if old and (not until or until < old or locked != item.locked):
            if item.locked:
                raise self._locked(item)
            if query.get("overrideUnlockedRetention", "").lower() != "true":
                raise ApiError(403, "forbidden", "This change needs overrideUnlockedRetention.")
        item.retain_until, item.locked = until, locked

    def _check_removable(self, item):
        if item.temporary_hold or item.event_based_hold:
            kind = "Temporary" if item.temporary_hold else "Event-Based"
            message = (
                f"Object '{BUCKET}/{item.name}' is under active {kind} hold and cannot be "
                "deleted, overwritten or archived until hold is removed."
            )
            raise ApiError(403, self.config.hold_reason, message)
        if item.retain_until and item.retain_until > self.config.clock():
            raise self._locked(item)

    def _locked(self, item):
        message = (
            f"Object '{BUCKET}/{item.name}' is subject to bucket's retention policy or object "
            f"retention and cannot be deleted or overwritten until {timestamp(item.retain_until)}"
        )
        return ApiError(403, self.config.lock_reason, message)


def _check_preconditions(item, query):
    actual = (item.generation, item.metageneration) if item else (0, 0)
    for key, value in zip(("ifGenerationMatch", "ifMetagenerationMatch"), actual, strict=True):
        if int(query.get(key, value)) != value:
            message = "At least one of the pre-conditions you specified did not hold."
            raise ApiError(412, "conditionNotMet", message)


@lru_cache(maxsize=4096)
def timestamp(moment):
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _crc_of_byte(value):
    for _ in range(8):
        value = (value >> 1) ^ (0x82F63B78 if value & 1 else 0)
    return value


_CRC_TABLE = [_crc_of_byte(value) for value in range(256)]


@lru_cache(maxsize=4096)
def checksums(content):
    crc, table = 0xFFFFFFFF, _CRC_TABLE
    for byte in content:
        crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    return (crc ^ 0xFFFFFFFF).to_bytes(4), hashlib.md5(content, usedforsecurity=False).digest()
