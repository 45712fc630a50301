"""The two tasks that django-q2 runs. Neither carries data, so a repeat or a loss does no harm."""

from typing import Any
from uuid import uuid4

import structlog
from django.db.models import Q
from django.dispatch import receiver
from django_q.conf import Conf
from django_q.models import Schedule
from django_q.signals import post_execute_in_worker
from django_q.tasks import async_task

from retention import db, tasks
from retention.outbox import schedules

CLUSTER = uuid4()  # made before the workers are forked, so they share it
FIRE = "retention.outbox.schedules.fire"
log = structlog.get_logger(__name__)


def wake() -> None:
    async_task("retention.worker.wakes.work")


def work() -> None:
    """One seat fewer than there are workers: routine work never occupies the last."""
    tasks.take_turn(Q(), Conf.WORKERS - 1, CLUSTER)


def install_schedules() -> None:
    """Make django-q2's table say what the list says, and make up at once what was missed."""
    with db.locked("schedules", None):
        rows = Schedule.objects.all()
        kept = [_row(schedule).id for schedule in schedules.SCHEDULES.values()]
        rows.exclude(id__in=kept).delete()
        async_task(FIRE, schedules.RELAY)


def _row(schedule: schedules.Schedule) -> Any:
    wanted = {
        "name": schedule.name,
        "func": FIRE,
        "args": repr(schedule.name),
        "schedule_type": Schedule.CRON,
        "cron": schedule.cron,
    }
    found = Schedule.objects.filter(**wanted).exclude(repeats=0).first()
    return found or Schedule.objects.create(**wanted)


@receiver(post_execute_in_worker)
def _forget_failure(task: dict[str, Any], **_kwargs: object) -> None:
    """django-q2 would store the traceback and repeat the task. The outbox knows what is owed."""
    if not task["success"]:
        log.error("task failed", task=task["func"], error=task["result"])
        task.update(success=True, result=None)
