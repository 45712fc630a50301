"""A tenant's receipts and final events against the log's digests of them, in both directions."""

import json
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from uuid import UUID

from django.db import connection

from retention import chain
from retention.models import rules
from retention.models.evidence import DIGESTED
from retention.models.receipts import Details
from retention.models.standing import Standing
from retention.proof import Fault

BATCH = 5000
NOT_IN_THE_LOG = 0  # stands for the entry of a row that has none

_STATE = [field.name for model in (Details, Standing) for field in model._meta.fields]
_VERSIONED = ["stored", "corrected", "kept", "voided", "restored"]


def _columns(table: str, names: list[str]) -> str:
    return ", ".join(f"{table}.{name}" for name in names)


def _entries(events: list[str]) -> str:
    names = ", ".join(f"'receipt.{event}'" for event in events)
    return f"""(
        SELECT sequence, subject_id, text, COALESCE(details ->> 'version', '1') AS version
        FROM audit_log WHERE tenant_id = %(tenant)s AND event IN ({names})
    )"""  # noqa: S608 - our own text


_VERSIONS = f"""
    SELECT a.sequence, COALESCE(a.subject_id, v.id), a.text, v.* FROM {_entries(_VERSIONED)} a
    FULL JOIN (
        SELECT r.id, v.number, v.salt, r.object_name, r.generation, r.checksum,
            v.number = max(v.number) OVER (PARTITION BY r.id)
                AND ROW({_columns("r", _STATE)}) IS DISTINCT FROM ROW({_columns("v", _STATE)}),
            r.reference, v.reason, {_columns("v", _STATE)}
        FROM receipts r LEFT JOIN receipt_versions v ON v.receipt_id = r.id
        WHERE r.tenant_id = %(tenant)s
    ) v ON v.id = a.subject_id AND v.number::text = a.version
    WHERE v.id IS NOT NULL OR NOT EXISTS (
        SELECT FROM deletion_events e
        WHERE e.receipt_id = a.subject_id AND e.reason IN {rules.FINAL_REASONS}
    ) OR EXISTS (SELECT FROM receipts r WHERE r.id = a.subject_id)"""  # noqa: S608

_EVENTS = f"""
    SELECT a.sequence, COALESCE(a.subject_id, e.receipt_id), a.text,
        e.salt, {_columns("e", DIGESTED)}
    FROM {_entries(["destroyed", "lost"])} a FULL JOIN (
        SELECT * FROM deletion_events
        WHERE tenant_id = %(tenant)s AND reason IN {rules.FINAL_REASONS}
    ) e ON e.receipt_id = a.subject_id"""  # noqa: S608


def batches(sql: str, params: Any) -> Generator[list[Any], None, None]:
    """Postgres makes the next batch while the caller works on this one."""
    with connection.chunked_cursor() as cursor, ThreadPoolExecutor(1) as ahead:
        cursor.execute(sql, params)
        coming = ahead.submit(cursor.fetchmany, BATCH)
        while rows := coming.result():
            coming = ahead.submit(cursor.fetchmany, BATCH)
            yield rows


def check(tenant_id: UUID) -> tuple[int, Fault | None]:
    """How many rows were compared, and the fault at the earliest entry. Call in a snapshot."""
    count, first = 0, None
    judges: list[tuple[str, Callable[..., str]]] = [(_VERSIONS, _version), (_EVENTS, _event)]
    for sql, judge in judges:
        for rows in batches(sql, {"tenant": tenant_id}):
            count += len(rows)
            for sequence, receipt_id, text, *row in rows:
                if complaint := judge(text and _details(text), *row):
                    entry = f"Entry {sequence}: r" if sequence else "R"
                    message = f"{entry}eceipt {receipt_id} {complaint}."
                    fault = Fault(sequence or NOT_IN_THE_LOG, message)
                    first = min(first or fault, fault, key=lambda f: (not f.sequence, f))
    return count, first


def _details(text: str) -> dict[str, Any]:
    details = json.loads(text).get("details")
    return details if isinstance(details, dict) else {}


def _version(logged: dict[str, Any] | None, receipt_id: UUID | None, *row: Any) -> str:
    number, salt, name, generation, checksum, strayed, reference, reason, *state = row
    if receipt_id is None:
        return "or this version of it is gone, and no disposal accounts for that"
    if logged is None:
        return f"has a version, {number}, that is not in the log" if number else "has no version"
    fields = dict(zip(_STATE, state, strict=True))
    if logged.get("digest") != chain.digest(salt, reference=reference, reason=reason, **fields):
        return f"was edited: version {number} is not what was logged"
    if strayed:
        return f"was edited: its details are not those of its latest version, {number}"
    if "object" in logged and logged["object"] != chain.digest(
        salt, object_name=name, generation=generation, checksum=checksum
    ):
        return "was edited: its object is not the one that was logged"
    return ""


def _event(logged: dict[str, Any] | None, salt: UUID | None, *row: Any) -> str:
    if salt is None:
        return "has no final deletion event, though the log says that it went"
    if logged is None:
        return "has a final deletion event that is not in the log"
    if logged.get("digest") != chain.digest(salt, **dict(zip(DIGESTED, row, strict=True))):
        return "has a deletion event that was edited: it is not what was logged"
    return ""
