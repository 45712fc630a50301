"""Failures that retrying did not cure: one letter per cause, until the work succeeds."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from uuid import UUID

import structlog
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils.translation import gettext as _

from retention import chain, db, text
from retention.alerts import raising
from retention.audit import log as audit_log
from retention.classifier import Verdict
from retention.errors import Refused
from retention.models import Clock, DeadLetter, DeadLetterHit, Job, LetterStatus, User
from retention.outbox import queue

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
    raising.about_letter(letter)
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
        hitless = ~Exists(standing.filter(letter=OuterRef("id")))
        for letter in DeadLetter.objects.filter(hitless, status=LetterStatus.OPEN):
            letter.status, letter.closed_at = LetterStatus.RETRIED, db.now()
            letter.save(update_fields=["status", "closed_at"])
            _audit("dead_letter.closed", letter, letter.hits.all(), None)


def retry(letter: DeadLetter, actor: User | None, tenants: Collection[UUID] | None = None) -> int:
    """Queue the failed work again, for these tenants or all. Returns how many jobs now wait.

    The letter stays open until that work has succeeded.
    """
    with db.locked("dead_letters", None):
        hits = _standing(letter)
        if tenants is not None:
            hits = hits.filter(tenant__in=tenants)
        sweeps = hits.filter(work=queue.SWEEP).exclude(tenant=None)
        jobs = list(Job.objects.filter(id__in=hits.values("subject_id")))
        for job in jobs:
            queue.postpone(job, 0)
        unswept = sweeps.values_list("tenant", flat=True).distinct()
        jobs += [queue.enqueue(queue.SWEEP, tenant_id) for tenant_id in unswept]
        if jobs:
            letter.retry_requested_at = db.now()
            letter.save(update_fields=["retry_requested_at"])
            _audit("dead_letter.retry_requested", letter, hits, actor)
            return len(jobs)
    raise Refused(_("None of this work can be queued. Run it again, or wait for its schedule."))


def dismiss(
    letter: DeadLetter, note: str, actor: User | None, tenants: Collection[UUID] | None = None
) -> None:
    """Close it unsolved. Someone who speaks only for `tenants` can't close it for others."""
    note = text.required(note, _("Say in a note why this dead letter can be dismissed."))
    with db.locked("dead_letters", None):
        hits = _standing(letter)
        if tenants is not None and hits.exclude(tenant__in=tenants).exists():
            raise Refused(_("Only the operator can dismiss this dead letter."))
        letter.status, letter.note = LetterStatus.DISMISSED, note
        letter.closed_at, letter.closed_by = db.now(), actor
        letter.save(update_fields=["status", "note", "closed_at", "closed_by"])
        digest = chain.digest(letter.salt, note=note)
        _audit("dead_letter.dismissed", letter, letter.hits.all(), actor, note=digest)


def _standing(letter: DeadLetter) -> QuerySet[DeadLetterHit]:
    letter.refresh_from_db()
    if letter.status != LetterStatus.OPEN:
        raise Refused(_("This dead letter is already closed."))
    return letter.hits.filter(cleared_at=None)


def _audit(
    event: str,
    letter: DeadLetter,
    hits: QuerySet[DeadLetterHit],
    actor: User | None,
    **details: object,
) -> None:
    for tenant_id in hits.order_by("tenant").values_list("tenant", flat=True).distinct() or [None]:
        name = event if tenant_id else f"system.{event}"
        audit_log.record(tenant_id, name, letter.id, actor, cause=letter.cause, **details)
