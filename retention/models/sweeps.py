"""Each tenant's sweeps: how far the current one has got, and how the earlier ones went."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext_lazy as _

from retention import terms
from retention.models.base import Clock, Record, one_of
from retention.models.tenants import Tenant

NIL = UUID(int=0)


class SweepStatus(models.TextChoices):
    IN_PROGRESS = "in_progress", _("In progress")
    COMPLETED = "completed", _("Completed")
    FAILED = "failed", _("Failed")


class SweepTrigger(models.TextChoices):
    DAILY = "daily_sweep", _("Daily sweep")
    HOLD_RELEASE = "hold_release_sweep", _("Hold release")


class SweepRun(Record):
    tenant = models.ForeignKey(
        Tenant, models.PROTECT, related_name="sweep_runs", db_index=False, verbose_name=_("tenant")
    )
    trigger = models.TextField(_("trigger"), choices=SweepTrigger)
    status = models.TextField(_("status"), choices=SweepStatus, default=SweepStatus.IN_PROGRESS)
    started_at = models.DateTimeField(_("started"), db_default=Clock())
    finished_at = models.DateTimeField(_("finished"), null=True)
    # A run goes once round the receipt ids, from just past its origin.
    origin = models.UUIDField(default=NIL)
    paused_after = models.UUIDField(null=True)  # set between two slices of one run
    carried = models.JSONField(default=dict, db_default={})  # what else the next slice needs

    selected = models.PositiveIntegerField(_("selected"), default=0)
    destroyed = models.PositiveIntegerField(_("destroyed"), default=0)
    recovered = models.PositiveIntegerField(_("recovered"), default=0)
    held = models.PositiveIntegerField(_("held"), default=0)
    locked = models.PositiveIntegerField(_("still locked"), default=0)
    failed = models.PositiveIntegerField(_("failed"), default=0)
    failed_deletes = models.PositiveIntegerField(_("failed deletes"), default=0)

    transient_errors = models.PositiveIntegerField(_("transient errors"), default=0)
    permanent_errors = models.PositiveIntegerField(_("permanent errors"), default=0)
    unknown_errors = models.PositiveIntegerField(_("unknown errors"), default=0)
    latency_p50_ms = models.PositiveIntegerField(_("store latency p50 (ms)"), null=True)
    latency_p99_ms = models.PositiveIntegerField(_("store latency p99 (ms)"), null=True)

    class Meta:
        db_table = "sweep_runs"
        verbose_name = _("sweep run")
        verbose_name_plural = _("sweep runs")
        constraints = (
            one_of("sweep_runs_trigger", "trigger", SweepTrigger),
            one_of("sweep_runs_status", "status", SweepStatus),
        )
        indexes = (
            models.Index(name="sweep_runs_by_tenant", fields=["tenant", "started_at"]),
            models.Index(name="sweep_runs_by_time", fields=["started_at"]),
        )

    def __str__(self) -> str:
        return f"{self.tenant} · {terms.shown(self.started_at)}"

    @property
    def deleted(self) -> int:
        """Recovered receipts count here: the run that destroyed them died before it could."""
        return self.destroyed + self.recovered

    @property
    def skipped(self) -> int:
        return self.held + self.locked


class SweepCheckpoint(models.Model):
    tenant = models.OneToOneField(
        Tenant,
        models.PROTECT,
        primary_key=True,
        related_name="checkpoint",
        verbose_name=_("tenant"),
    )
    last_processed_receipt_id = models.UUIDField(_("last receipt"), default=NIL, db_default=NIL)
    last_processed_at = models.DateTimeField(_("last progress"), db_default=Clock())
    status = models.TextField(_("status"), choices=SweepStatus)

    class Meta:
        db_table = "sweep_checkpoint"
        verbose_name = _("checkpoint")
        verbose_name_plural = _("checkpoints")
        constraints = (one_of("sweep_checkpoint_status", "status", SweepStatus),)

    def __str__(self) -> str:
        return str(self.tenant)


def unswept(since: datetime, silent_after: timedelta) -> Q:
    """Tenants that were there by then, with no sweep completed since and none making progress."""
    swept = SweepRun.objects.filter(
        tenant=OuterRef("id"), status=SweepStatus.COMPLETED, finished_at__gte=since
    )
    running = SweepCheckpoint.objects.filter(
        tenant=OuterRef("id"),
        status=SweepStatus.IN_PROGRESS,
        last_processed_at__gt=Clock() - silent_after,
    )
    return Q(~Exists(swept), ~Exists(running), created_at__lt=since)
