"""Failures that retrying did not cure: one letter per cause, until the work succeeds."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

import structlog
from django.db.models import Exists, F, OuterRef

from retention import db
from retention.classifier import Verdict
from retention.models import Clock, DeadLetter, DeadLetterHit, LetterStatus

LONGEST_MESSAGE = 2000
log = structlog.get_logger(__name__)


def record(work: str, tenant_id: UUID | None, failures: Mapping[UUID | None, Verdict]) -> None:
    """`failures` maps a receipt or a job, or None for the work as a whole, to what defeated it."""
    by_cause: dict[str, dict[UUID | None, Verdict]] = defaultdict(dict)
    for subject_id, verdict in failures.items():
        by_cause[verdict.cause][subject_id] = verdict
    for hit in by_cause.values():
        with db.locked("dead_letters", None):
            _record_cause(work, tenant_id, hit)


def _record_cause(work: str, tenant_id: UUID | None, hit: dict[UUID | None, Verdict]) -> None:
    error_class, cause, _message = next(iter(hit.values()))
    letter, opened = DeadLetter.objects.get_or_create(
        cause=cause, status=LetterStatus.OPEN, defaults={"error_class": error_class}
    )
    now = db.now()
    DeadLetter.objects.filter(id=letter.id).update(
        attempts=F("attempts") + 1, last_seen_at=now, retry_requested_at=None
    )
    DeadLetterHit.objects.bulk_create(
        [
            DeadLetterHit(
                letter=letter,
                tenant_id=tenant_id,
                work=work,
                subject_id=subject_id,
                message=verdict.message.replace("\0", "")[:LONGEST_MESSAGE],
                last_seen_at=now,
            )
            for subject_id, verdict in hit.items()
        ],
        update_conflicts=True,
        unique_fields=["letter", "tenant", "work", "subject_id"],
        update_fields=["message", "last_seen_at", "cleared_at"],
    )
    if opened:
        log.error("dead letter", id=str(letter.id), cause=cause, error_class=str(error_class))


def clear(work: str, tenant_id: UUID | None, *, before: datetime, **subject: UUID) -> None:
    """The work has since succeeded. A letter closes with the last of its hits."""
    standing = DeadLetterHit.objects.filter(cleared_at=None)
    cured = standing.filter(work=work, tenant=tenant_id, last_seen_at__lt=before, **subject)
    if not cured.exists():
        return
    with db.locked("dead_letters", None):
        cured.update(cleared_at=Clock())
        DeadLetter.objects.filter(
            ~Exists(standing.filter(letter=OuterRef("id"))), status=LetterStatus.OPEN
        ).update(status=LetterStatus.RETRIED, closed_at=Clock())
