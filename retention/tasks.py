"""Runs the outbox: hands each job that is due to the code that does it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from uuid import UUID

from django.db.models import Q

from retention import db, slices
from retention.alerts import dead_letters
from retention.classifier import RETRIES, Classifier
from retention.holds import placing
from retention.models import Job, LegalHold, Tenant
from retention.outbox import queue
from retention.sweep import runner
from retention.sweep.report import Report
from retention.sweep.tenant import Ending, TenantSweep
from retention.tenants import extending

FIRST_RETRY_SECONDS = 10
DEAD_RETRY_SECONDS = 900  # owed work is never dropped, even once it is a dead letter
BUSY_SECONDS = 15


def _tenant(job: Job) -> Tenant:
    return Tenant.objects.get(jobs=job)


def _subject(job: Job) -> UUID:
    return UUID(str(job.subject_id))


def _sweep(job: Job) -> None:
    [result] = runner.sweep([_tenant(job)]).tenants
    waits = {Ending.PAUSED: 0, Ending.STOPPED: 0, Ending.BUSY: BUSY_SECONDS}
    if result.status != Ending.COMPLETED:  # a sweep writes its own dead letters
        raise slices.Deferred(waits.get(result.status, DEAD_RETRY_SECONDS))


def _sweep_after_release(job: Job) -> None:
    unswept = LegalHold.objects.released().filter(id=_subject(job), release_sweep=None)
    if unswept.exists():
        _sweep(job)
    if unswept.exists():  # that finished a run that began before the release
        raise slices.Deferred


HANDLERS: dict[str, Callable[[Job], object]] = {
    queue.CONFIRM_HOLD: lambda job: placing.confirm(_subject(job)),
    queue.EXTEND_TERMS: lambda job: extending.extend(_tenant(job)),
    queue.RELEASE_SWEEP: _sweep_after_release,
    queue.SWEEP: _sweep,
}


def relay(only: Q | None = None) -> int:
    """Do the work that is due, and return how many jobs failed."""
    return sum(not _run(job) for job in queue.claim_due(only or Q()))


def sweep_and_relay(
    tenants: Sequence[Tenant], watch: Callable[[Sequence[TenantSweep]], None]
) -> Report:
    """A sweep together with the owed work, so that an installation needs no worker running."""
    theirs = Q(tenant__in=tenants) | Q(tenant=None)
    failed_jobs = relay(theirs & Q(kind__in=[queue.CONFIRM_HOLD, queue.EXTEND_TERMS]))
    owed = list(Job.objects.filter(kind=queue.SWEEP).values_list("id", flat=True))
    report = runner.sweep(tenants, watch)
    for tenant, result in zip(tenants, report.tenants, strict=True):
        if result.status == Ending.COMPLETED:
            Job.objects.filter(id__in=owed, tenant=tenant).delete()
        elif result.status == Ending.BUSY:
            queue.postpone(queue.enqueue(queue.SWEEP, tenant.id), BUSY_SECONDS)
    if not slices.over():
        # Another sweep would only meet again what has just defeated this one.
        unfinished = [each.slug for each in report.tenants if each.status != Ending.COMPLETED]
        again = Q(kind__in=[queue.SWEEP, queue.RELEASE_SWEEP], tenant__slug__in=unfinished)
        failed_jobs += relay(theirs & ~again)
    return replace(report, failed_jobs=failed_jobs)


def _run(job: Job) -> bool:
    try:
        HANDLERS[job.kind](job)
    except slices.Deferred as deferred:
        queue.postpone(job, deferred.seconds)
    except Exception as error:
        _fail(job, error)
        return False
    else:
        dead_letters.clear(job.kind, job.tenant_id, before=db.now(), subject_id=job.id)
        job.delete()
    return True


def _fail(job: Job, error: Exception) -> None:
    db.reconnect_if_lost()
    verdict = Classifier(job=job.kind).classify(error)
    job.attempts += 1
    if verdict.passing and job.attempts <= RETRIES:
        queue.postpone(job, FIRST_RETRY_SECONDS * 2 ** (job.attempts - 1))
    else:
        dead_letters.record(job.kind, job.tenant_id, {job.id: verdict})
        queue.postpone(job, DEAD_RETRY_SECONDS)
