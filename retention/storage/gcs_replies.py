"""What Cloud Storage's replies mean: objects, buckets and errors."""

import base64
import json
import re
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

from requests import Response

from retention.storage.errors import (
    AccessDenied,
    ObjectHeld,
    ObjectLocked,
    ObjectMissing,
    PreconditionFailed,
    StoreError,
    Unavailable,
)
from retention.storage.protocol import Bucket, StoredObject

OBJECT_FIELDS = (
    "name,generation,metageneration,size,crc32c,md5Hash,contentType,timeCreated,"
    "retention,temporaryHold,eventBasedHold,metadata"
)
BUCKET_FIELDS = "objectRetention,softDeletePolicy,versioning,lifecycle"

_HOLD_MESSAGE = re.compile(r"' is under active \S+ hold and cannot be [\w ,]+\.?$")
_LOCK_MESSAGE = re.compile(r"' is subject to [\w' ]+ and cannot be [\w ,]+ until [^']+$")
_RATE_LIMITS = ("rateLimitExceeded", "userRateLimitExceeded")


def bucket(reply: Response) -> Bucket:
    resource = reply.json()
    soft_delete = resource.get("softDeletePolicy", {}).get("retentionDurationSeconds", 0)
    rules = resource.get("lifecycle", {}).get("rule", [])
    return Bucket(
        object_retention=resource.get("objectRetention", {}).get("mode") == "Enabled",
        soft_delete=timedelta(seconds=int(soft_delete)),
        versioning=resource.get("versioning", {}).get("enabled", False),
        lifecycle_deletes=any(rule["action"]["type"] == "Delete" for rule in rules),
        now=parsedate_to_datetime(reply.headers["Date"]),
    )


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


def succeeded(reply: Response) -> bool:
    return 200 <= reply.status_code < 300  # `reply.ok` would count a redirect


def failure(reply: Response, not_found: type[StoreError] = ObjectMissing) -> StoreError:
    """`not_found` is what a 404 means for this call. One from a proxy on the way means nothing."""
    status = reply.status_code
    try:
        error = json.loads(reply.content)["error"]
        message = str(error.get("message", ""))
        reason = str((error.get("errors") or [{}])[0].get("reason", ""))
    except (ValueError, LookupError, TypeError, AttributeError):
        message, reason, not_found = "", "", StoreError
    kind = not_found if status == 404 else _kind(status, reason, message)
    message = message or f"Cloud Storage answered {status}."
    return kind(message, status=status, reason=reason)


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
