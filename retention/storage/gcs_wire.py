"""Cloud Storage's JSON API as text: calls, batches, objects and errors.

The client library builds and reads its batches with the `email` package, which costs a sweep more
CPU than everything else it asks of the store. These functions speak the same format directly.
"""

import base64
import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from retention.storage.errors import (
    AccessDenied,
    ObjectHeld,
    ObjectLocked,
    ObjectMissing,
    PreconditionFailed,
    StoreError,
    Unavailable,
)
from retention.storage.protocol import StoredObject

OBJECT_FIELDS = (
    "name,generation,metageneration,size,crc32c,md5Hash,contentType,timeCreated,"
    "retention,temporaryHold,eventBasedHold,metadata"
)
_BOUNDARY = "retention_batch"  # no line of a part can start with it: URLs and JSON are one line
BATCH_TYPE = f'multipart/mixed; boundary="{_BOUNDARY}"'

_BOUNDARY_PARAMETER = re.compile(r'boundary="?([^";]+)')
_PART = re.compile(rb"^HTTP/1\.[01] (\d{3}).*?\n\r?\n(.*)", re.DOTALL | re.MULTILINE)
_HOLD_MESSAGE = re.compile(r"' is under active \S+ hold and cannot be [\w ,]+\.?$")
_LOCK_MESSAGE = re.compile(r"' is subject to [\w' ]+ and cannot be [\w ,]+ until [^']+$")
_RATE_LIMITS = ("rateLimitExceeded", "userRateLimitExceeded")


class Call(NamedTuple):
    method: str
    path: str
    body: str = ""  # JSON, in ASCII


class Reply(NamedTuple):
    status: int
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


def encode_batch(endpoint: str, calls: Sequence[Call]) -> str:
    return "".join(_encode_part(endpoint, call) for call in calls) + f"--{_BOUNDARY}--\r\n"


def _encode_part(endpoint: str, call: Call) -> str:
    headers = ""
    if call.body:
        headers = f"Content-Type: application/json\r\nContent-Length: {len(call.body)}\r\n"
    return (
        f"--{_BOUNDARY}\r\nContent-Type: application/http\r\n\r\n"
        f"{call.method} {endpoint}{call.path} HTTP/1.1\r\n{headers}\r\n{call.body}\r\n"
    )


def decode_batch(content_type: str, body: bytes, calls: int) -> list[Reply]:
    """Replies are matched by position, so with one missing none of them can be believed."""
    boundary = _BOUNDARY_PARAMETER.search(content_type)
    parts = (b"\n" + body).split(b"\n--" + boundary[1].encode())[1:-1] if boundary else []
    found = [match for part in parts if (match := _PART.search(part + b"\n"))]
    if len(found) != calls or len(parts) != calls:
        raise Unavailable(f"A batch of {calls} calls was answered with {len(found)} replies.")
    return [Reply(int(match[1]), match[2]) for match in found]


def stored_object(resource: dict[str, Any]) -> StoredObject:
    retention = resource.get("retention") or {}
    until, md5 = retention.get("retainUntilTime"), resource.get("md5Hash")
    return StoredObject(
        name=resource["name"],
        generation=int(resource["generation"]),
        metageneration=int(resource["metageneration"]),
        size=int(resource["size"]),
        crc32c=base64.b64decode(resource.get("crc32c", "")).hex(),
        md5=base64.b64decode(md5).hex() if md5 else None,
        content_type=resource.get("contentType", "application/octet-stream"),
        created_at=datetime.fromisoformat(resource["timeCreated"]),
        retain_until=datetime.fromisoformat(until) if until else None,
        locked=retention.get("mode") == "Locked",
        temporary_hold=resource.get("temporaryHold", False),
        event_based_hold=resource.get("eventBasedHold", False),
        metadata=resource.get("metadata") or {},
    )


def failure(reply: Reply, not_found: type[StoreError] = ObjectMissing) -> StoreError:
    """`not_found` is what a 404 means for this call. One from a proxy on the way means nothing."""
    try:
        error = json.loads(reply.body)["error"]
        message = str(error.get("message", ""))
        reason = str((error.get("errors") or [{}])[0].get("reason", ""))
    except (ValueError, LookupError, TypeError, AttributeError):
        message, reason, not_found = "", "", StoreError
    kind = not_found if reply.status == 404 else _kind(reply.status, reason, message)
    message = message or f"Cloud Storage answered {reply.status}."
    return kind(message, status=reply.status, reason=reason)


def _kind(status: int, reason: str, message: str) -> type[StoreError]:
    if status in (408, 409, 429) or status >= 500 or reason in _RATE_LIMITS:
        return Unavailable
    if status == 412:
        return PreconditionFailed
    if status == 403 and (reason == "objectUnderActiveHold" or _HOLD_MESSAGE.search(message)):
        return ObjectHeld
    if status == 403 and (reason == "retentionPolicyNotMet" or _LOCK_MESSAGE.search(message)):
        return ObjectLocked
    return AccessDenied if status in (401, 403) else StoreError
