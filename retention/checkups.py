"""A reconciliation or a drill that a person asks for. The worker runs it."""

from contextvars import Context

from django.db import transaction

from retention import drill, slices
from retention.audit import log
from retention.errors import Refused
from retention.models import Drill, Job, User
from retention.outbox import queue


def request_reconcile(actor: User) -> None:
    _request(queue.RECONCILE, "system.reconcile_requested", actor)


def request_drill(actor: User) -> None:
    _request(queue.REQUESTED_DRILL, "system.drill.requested", actor)


@transaction.atomic
def _request(kind: str, event: str, actor: User) -> None:
    job = Job.objects.filter(kind=kind).first() or queue.enqueue(kind)
    queue.postpone(job, 0)
    log.record(None, event, job.id, actor)


def run_drill(job: Job) -> None:
    if Drill.objects.filter(started_at__gte=job.created_at, finished_at__isnull=False).exists():
        return
    try:
        # Outside the time slice: a drill that started again would send its alerts again.
        Context().run(list, drill.run())
    except Refused as busy:
        raise slices.Deferred(drill.BUSY_SECONDS) from busy
