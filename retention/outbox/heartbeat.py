"""The sign of life that a worker gives each minute."""

from datetime import datetime

import structlog

from retention import db
from retention.models import ScheduleMark

NAME = "heartbeat"
log = structlog.get_logger(__name__)


def beat() -> None:
    ScheduleMark.objects.update_or_create(name=NAME, defaults={"reached": db.now()})
    log.info("heartbeat")


def last_heartbeat() -> datetime | None:
    """By the database's clock. None if no worker has ever run."""
    return ScheduleMark.objects.filter(name=NAME).values_list("reached", flat=True).first()
