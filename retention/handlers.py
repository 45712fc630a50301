"""The code behind each kind of job. A handler raises `Deferred` when it has more to do."""

from collections.abc import Callable
from uuid import UUID

from django.utils.module_loading import import_string

from retention import slices
from retention.holds import placing
from retention.models import Job, LegalHold, Tenant
from retention.outbox import queue
from retention.sweep import runner
from retention.sweep.report import TenantReport
from retention.sweep.tenant import Ending

BUSY_SECONDS = 15
DEAD_RETRY_SECONDS = 900  # owed work is never dropped, even once it is a dead letter
HURRIED_RETRY_SECONDS = 60
HURRIED_RETRIES = 60


class SweepFailed(slices.Deferred):
    """The sweep has done its own retries and written its own dead letter."""


def pause_after_failure(job: Job) -> int:
    """A release has an hour in all, of which its delay may have taken 45 minutes."""
    hurried = job.kind == queue.RELEASE_SWEEP and job.attempts <= HURRIED_RETRIES
    return HURRIED_RETRY_SECONDS if hurried else DEAD_RETRY_SECONDS


def _late(path: str) -> Callable[..., object]:
    """A function that is imported only when called, so that a command starts quickly."""

    def call(*args: object) -> object:
        return import_string(f"retention.{path}")(*args)

    return call


def _tenant(job: Job) -> Tenant:
    return Tenant.objects.get(jobs=job)


def _subject(job: Job) -> UUID:
    return UUID(str(job.subject_id))


def _sweep(job: Job) -> TenantReport:
    [result] = runner.sweep([_tenant(job)]).tenants
    if result.status in (Ending.FAILED, Ending.HALTED):
        job.attempts += 1
        raise SweepFailed(pause_after_failure(job))
    if result.status != Ending.COMPLETED:
        raise slices.Deferred(BUSY_SECONDS if result.status == Ending.BUSY else 0)
    return result


def _sweep_after_release(job: Job) -> None:
    unswept = LegalHold.objects.released().filter(id=_subject(job), release_sweep=None)
    if unswept.exists() and _sweep(job).failed:  # those receipts should not wait for the night
        queue.postpone(queue.enqueue(queue.SWEEP, job.tenant_id), HURRIED_RETRY_SECONDS)
    if unswept.exists():  # that finished a run that began before the release
        raise slices.Deferred


def _watch(_job: Job) -> None:
    _late("alerts.watch.watch")()
    _late("kpis.outlook.keep_fresh")()


HANDLERS: dict[str, Callable[[Job], object]] = {
    queue.CONFIRM_HOLD: lambda job: placing.confirm(_subject(job)),
    queue.COUNT_DUE: lambda job: _late("kpis.outlook.recount")(job.tenant_id),
    queue.DELIVER_ALERT: _late("alerts.delivering.deliver"),
    queue.DRILL: lambda _job: _late("drill.run_scheduled")(),
    queue.EXTEND_TERMS: lambda job: _late("tenants.extending.extend")(_tenant(job)),
    queue.FINISH_UPLOADS: lambda job: _late("intake.storing.finish_pending")(_tenant(job)),
    queue.PACK: _late("exports.background.carry_on"),
    queue.RECONCILE: _late("reconcile.run_job"),
    queue.RELEASE_SWEEP: _sweep_after_release,
    queue.REQUESTED_DRILL: _late("checkups.run_drill"),
    queue.REQUEST_RETURN_LINK: _late("accounts.returning.request_owed_link"),
    queue.RESOLVE_ORPHANS: _late("reconcile.bulk.run_job"),
    queue.SEAL: _late("sealing.daily.run_job"),
    queue.SEND_PASSWORD_LINK: _late("accounts.invitations.send_owed_link"),
    queue.SWEEP: _sweep,
    queue.VOID_IMPORT: _late("voiding.carry_on"),
    queue.IMPORT: _late("intake.background.carry_on"),
    queue.CLEAR_STAGING: _late("intake.background.clear"),
    queue.WATCH: _watch,
    queue.ACKNOWLEDGE_WITHDRAWAL: _late("accounts.errands.acknowledge"),
    queue.DELETE_CUSTOMERS: _late("accounts.errands.delete_customers"),
    queue.DELETE_IDENTITIES: _late("accounts.errands.delete_identities"),
    queue.SEND_FAREWELLS: _late("accounts.errands.send_farewells"),
    queue.SEND_RETURN_LINK: _late("accounts.returning.send_link"),
    queue.TOMBSTONE: _late("accounts.erasing.run_job"),
}
