"""A run's beginning, progress and end, and where the next one takes over."""

from datetime import timedelta
from uuid import UUID

from django.db import transaction

from retention import db
from retention.alerts import dead_letters, orphans
from retention.audit import log
from retention.models import (
    NIL,
    Clock,
    LegalHold,
    SweepCheckpoint,
    SweepRun,
    SweepStatus,
    SweepTrigger,
    Tenant,
)
from retention.models.holds import HoldQuerySet
from retention.outbox.queue import SEAL, SWEEP, enqueue

LONGEST_PAUSE = timedelta(hours=1)


def report_stale(tenant: Tenant) -> bool:
    stale = orphans.stale_checkpoints(tenant)
    orphans.record(stale)
    return bool(stale)


def _unswept_releases(tenant_id: UUID) -> HoldQuerySet:
    return LegalHold.objects.released().filter(tenant_id=tenant_id, release_sweep=None)


@transaction.atomic
def begin(tenant: Tenant) -> SweepRun:
    """Carry on with a paused run, or start one where the last left off. The caller is alone."""
    checkpoint, _ = SweepCheckpoint.objects.get_or_create(
        tenant=tenant, defaults={"status": SweepStatus.COMPLETED}
    )
    unfinished = tenant.sweep_runs.filter(status=SweepStatus.IN_PROGRESS)
    run = None
    if checkpoint.last_processed_at > db.now() - LONGEST_PAUSE:
        run = unfinished.exclude(paused_after=None).first()
    if run:
        unfinished.update(paused_after=None)  # a crash from here on leaves no pause to trust
    else:
        unfinished.update(status=SweepStatus.FAILED, finished_at=checkpoint.last_processed_at)
        resuming = checkpoint.status != SweepStatus.COMPLETED
        after_release = _unswept_releases(tenant.id).exists()
        run = tenant.sweep_runs.create(
            trigger=SweepTrigger.HOLD_RELEASE.value if after_release else SweepTrigger.DAILY.value,
            origin=checkpoint.last_processed_receipt_id if resuming else NIL,
        )
    _write(
        run,
        status=SweepStatus.IN_PROGRESS,
        last_processed_receipt_id=run.paused_after or run.origin,
    )
    return run


def _write(run: SweepRun, **fields: object) -> None:
    SweepCheckpoint.objects.filter(tenant=run.tenant_id).update(last_processed_at=Clock(), **fields)


def advance(run: SweepRun, receipt_id: UUID) -> None:
    """Every chunk up to this receipt is done. Later ones may be too: the evidence says which."""
    _write(run, last_processed_receipt_id=receipt_id)


def pause(run: SweepRun, after: UUID) -> None:
    SweepRun.objects.filter(id=run.id).update(paused_after=after, carried=run.carried)
    _write(run)


@transaction.atomic
def end(run: SweepRun, status: SweepStatus) -> None:
    """Only the first call counts, so a sweeper that was replaced can't overwrite its successor."""
    still_open = SweepRun.objects.filter(id=run.id, status=SweepStatus.IN_PROGRESS)
    if not still_open.update(status=status, finished_at=Clock(), paused_after=None, carried={}):
        return
    _write(run, status=status)
    if SweepRun.objects.get(id=run.id).deleted:
        enqueue(SEAL, run.tenant_id)
    if status == SweepStatus.COMPLETED:
        transaction.on_commit(lambda: _follow_up(run))


def _follow_up(run: SweepRun) -> None:
    for tenant_id in (run.tenant_id, None):
        dead_letters.clear(SWEEP, tenant_id, before=run.started_at)
    with transaction.atomic():
        swept = _unswept_releases(run.tenant_id).filter(released_at__lte=run.started_at)
        holds = list(swept.select_for_update(no_key=True))
        LegalHold.objects.filter(id__in=[hold.id for hold in holds]).update(release_sweep=run)
        entries = [
            log.Entry("hold.released", hold.id, {"at": hold.released_at, "sweep": run.id})
            for hold in holds
        ]
        log.append(run.tenant_id, entries)
