"""The queue of owed work. Triggers write to it too, so plain SQL owes what the console would."""

from collections.abc import Iterator
from datetime import timedelta
from uuid import UUID

from django.db.models import Q

from retention import db, slices
from retention.models import Clock, Job

CONFIRM_HOLD = "confirm_hold"
DELIVER_ALERT = "deliver_alert"
EXTEND_TERMS = "extend_terms"
RELEASE_SWEEP = "release_sweep"
SWEEP = "sweep"
DRILL = "drill"
FINISH_UPLOADS = "finish_uploads"
RECONCILE = "reconcile"
WATCH = "watch"


def enqueue(kind: str, tenant_id: UUID | None = None, subject_id: UUID | None = None) -> Job:
    """Call inside the transaction that makes the work necessary."""
    return Job.objects.create(kind=kind, tenant_id=tenant_id, subject_id=subject_id)


def postpone(job: Job, seconds: float) -> None:
    later = Clock() + timedelta(seconds=seconds)
    Job.objects.filter(id=job.id).update(run_after=later, attempts=job.attempts)


def claim_due(only: Q) -> Iterator[Job]:
    """Each job that is due and that nobody else is running, claimed until the next is asked for."""
    due = Job.objects.filter(only, run_after__lte=Clock())
    for job_id in list(due.order_by("run_after").values_list("id", flat=True)):
        with db.alone("job", job_id) as won:
            if won and (job := due.filter(id=job_id).first()):
                yield job
        if slices.over():
            return
