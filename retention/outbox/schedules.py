"""Everything that recurs, in one list. A schedule only queues jobs, and only once a period."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from croniter import croniter
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from retention import db
from retention.models import (
    PendingUpload,
    ScheduleMark,
    StagedImport,
    Tenant,
)
from retention.models.sweeps import unswept
from retention.outbox import heartbeat, queue

RELAY = "relay"
JOBS_HEAD_START = timedelta(hours=1)
JOB_SILENT_AFTER = timedelta(minutes=15)


def _every_tenant() -> Sequence[UUID]:
    return list(Tenant.objects.values_list("id", flat=True))


def tenants_with_pending_uploads() -> Sequence[UUID]:
    return list(PendingUpload.objects.values_list("tenant", flat=True).distinct())


def if_anything_is_staged() -> Sequence[None]:
    return [None] if StagedImport.objects.exists() else []


class Schedule(NamedTuple):
    name: str  # also the kind of its jobs, except for the relay, which has none
    cron: str  # in Japan's time
    tenants: Callable[[], Sequence[UUID | None]] = lambda: [None]  # one job for each

    def period(self) -> datetime:
        """When it last fell due."""
        just_after_now = timezone.localtime(db.now()) + timedelta(microseconds=1)
        began: datetime = croniter(self.cron, just_after_now).get_prev(datetime)
        return began


SCHEDULES = {
    schedule.name: schedule
    for schedule in (
        Schedule(RELAY, "* * * * *"),
        Schedule(queue.SWEEP, "0 0 * * *", _every_tenant),
        Schedule(queue.SEAL, "0 2 * * *"),
        Schedule(queue.TOMBSTONE, "0 2 * * *"),
        Schedule(queue.RECONCILE, "0 3 * * *"),
        Schedule(queue.WATCH, "10 * * * *"),
        Schedule(queue.FINISH_UPLOADS, "40 * * * *", tenants_with_pending_uploads),
        Schedule(queue.CLEAR_STAGING, "50 * * * *", if_anything_is_staged),
        Schedule(queue.DRILL, "0 10 1 * *"),
    )
}


def fire(name: str) -> None:
    """Safe at any time and any number of times. The relay makes up whatever was missed."""
    if name == RELAY:
        heartbeat.beat()
    for schedule in SCHEDULES.values():
        if name == RELAY and schedule.name == queue.SWEEP and settings.RETENTION_TASKS_QUEUES:
            _make_up_for_the_job(schedule)
        elif schedule.name != RELAY and name in (RELAY, schedule.name):
            _queue_period(schedule, first_counts=name != RELAY)


def _make_up_for_the_job(sweep: Schedule) -> None:
    """Beside Cloud Tasks, the night's sweep is a Cloud Run Job's. Queue only what it left out."""
    if db.now() - (night := sweep.period()) >= JOBS_HEAD_START:
        _queue_period(sweep._replace(tenants=lambda: _unswept_since(night)), first_counts=True)


def _unswept_since(night: datetime) -> Sequence[UUID]:
    idle = Tenant.objects.filter(unswept(night, JOB_SILENT_AFTER))
    return list(idle.values_list("id", flat=True))


@transaction.atomic
def _queue_period(schedule: Schedule, *, first_counts: bool) -> None:
    """A period that began before the schedule was first seen was not missed."""
    period = schedule.period()
    _mark, new = ScheduleMark.objects.get_or_create(
        name=schedule.name, defaults={"reached": period}
    )
    behind = ScheduleMark.objects.filter(name=schedule.name, reached__lt=period)
    if behind.update(reached=period) or (new and first_counts):
        queue.enqueue_unless_owed(schedule.name, schedule.tenants())
