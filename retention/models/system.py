"""The installation's identity, and the work that it owes."""

from django.contrib.postgres.functions import TransactionNow
from django.db import models

from retention.models.base import Record
from retention.models.tenants import Tenant


class Installation(Record):
    """One row. Its id is what the store's marker must say."""

    only = models.BooleanField(default=True, unique=True)
    store_marked_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "installation"
        constraints = (
            models.CheckConstraint(name="installation_only", condition=models.Q(only=True)),
        )


class Job(Record):
    """Work owed after a commit. It is written in that commit, and deleted once it is done."""

    kind = models.TextField()
    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, related_name="jobs")
    subject_id = models.UUIDField(null=True)
    payload = models.JSONField(default=dict, db_default={})
    created_at = models.DateTimeField(db_default=TransactionNow())
    run_after = models.DateTimeField(db_default=TransactionNow(), db_index=True)
    attempts = models.PositiveIntegerField(default=0, db_default=0)
    # Raised before each slice and zeroed after it, so it counts the workers that died on this job.
    open_starts = models.PositiveIntegerField(default=0, db_default=0)
    # The `run_after` for which Cloud Tasks was last asked for a wake.
    woken_for = models.DateTimeField(null=True)

    class Meta:
        db_table = "outbox"


class ScheduleMark(models.Model):
    """How far something that recurs has got: a schedule's latest period, or the heartbeat."""

    name = models.TextField(primary_key=True)
    reached = models.DateTimeField()

    class Meta:
        db_table = "schedule_marks"

    def __str__(self) -> str:
        return self.name
