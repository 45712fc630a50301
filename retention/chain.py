"""The audit log's hash format, as docs/audit-log.md describes it.

Stored logs depend on every byte of this. A change needs a new FORMAT, with this one still readable.
"""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from hashlib import sha256
from uuid import UUID

FORMAT = 1
GENESIS = "0" * 64


def _as_text(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    if isinstance(value, Decimal):
        return f"{value.normalize() + 0:f}"  # adding 0 turns -0, which Postgres lacks, into 0
    if isinstance(value, date | UUID):
        return str(value)
    raise TypeError(f"{type(value).__name__} has no canonical form")


canonical = json.JSONEncoder(
    ensure_ascii=False, sort_keys=True, separators=(",", ":"), allow_nan=False, default=_as_text
).encode


def leaf(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def link(previous: str, sequence: int, entry_leaf: str) -> str:
    return sha256(f"{FORMAT}\n{previous}\n{sequence}\n{entry_leaf}".encode()).hexdigest()


def digest(salt: UUID, **fields: object) -> str:
    """Stands in the log for text that people typed, and reveals nothing once the salt is gone.

    Empty fields are left out, so that a later release can add one and old digests still hold.
    """
    filled = {k: v for k, v in fields.items() if v is not None and v is not False and v != ""}
    return leaf(f"{salt}\n{canonical(filled)}")
