"""Calling a person: alerts, their deliveries, and the drills that test them."""

from datetime import datetime, timedelta

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from retention.models.base import Clock, Record, one_of
from retention.models.incidents import DeadLetter
from retention.models.tenants import Tenant
from retention.models.users import User

DRILL_CAUSE = "drill"  # of a drill's dead letter, which no count of real ones takes in
REPAIR_WITHIN = timedelta(days=7)


class AlertKind(models.TextChoices):
    DEAD_LETTER = "dead_letter", _("Dead letter")
    ORPHANS = "orphans", _("Orphans")
    NO_SWEEP = "no_sweep", _("No finished sweep")
    CHANNEL_FAILING = "channel_failing", _("Alert channel failing")
    FALLING_DUE = "falling_due", _("Receipts falling due")
    DRILL = "drill", _("Drill")


class Channel(models.TextChoices):
    PRIMARY = "primary", _("Primary")
    BACKUP = "backup", _("Backup")
    OFFICER = "officer", _("Officer")


class DeliveryStatus(models.TextChoices):
    PENDING = "pending", _("Waiting to be sent")
    DELIVERED = "delivered", _("Delivered")
    FILED = "filed", _("Not sent: kept as a file")
    UNCONFIGURED = "unconfigured", _("Not sent: no address is set")
    FAILED = "failed", _("Failed")


class Alert(Record):
    """Holds no text: each message is written when it is sent, in its reader's language."""

    kind = models.TextField(_("kind"), choices=AlertKind)
    topic = models.TextField(_("topic"))  # a cause, an orphan kind, a channel, or an id
    day = models.DateField(_("day"))
    # Set only when the alert is that tenant's alone.
    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, verbose_name=_("tenant"))
    letter = models.ForeignKey(
        DeadLetter, models.PROTECT, null=True, related_name="alerts", verbose_name=_("dead letter")
    )
    details = models.JSONField(_("details"), default=dict)
    raised_at = models.DateTimeField(_("raised"), db_default=Clock(), db_index=True)

    class Meta:
        db_table = "alerts"
        verbose_name = _("alert")
        verbose_name_plural = _("alerts")
        constraints = (
            one_of("alerts_kind", "kind", AlertKind),
            models.UniqueConstraint(name="alerts_once_a_day", fields=["kind", "topic", "day"]),
        )

    def __str__(self) -> str:
        return self.get_kind_display()


class AlertDelivery(Record):
    """One alert on its way to one reader. It never holds an address."""

    alert = models.ForeignKey(
        Alert, models.PROTECT, related_name="deliveries", db_index=False, verbose_name=_("alert")
    )
    channel = models.TextField(_("channel"), choices=Channel)
    user = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", verbose_name=_("officer")
    )
    status = models.TextField(_("status"), choices=DeliveryStatus, default=DeliveryStatus.PENDING)
    attempts = models.PositiveIntegerField(_("attempts"), default=0)
    attempted_at = models.DateTimeField(_("last attempt"), null=True)
    error = models.TextField(_("last error"), blank=True, default="")
    delivered_at = models.DateTimeField(_("delivered"), null=True)
    confirmed_at = models.DateTimeField(_("confirmed"), null=True)  # through a drill's link

    class Meta:
        db_table = "alert_deliveries"
        verbose_name = _("alert delivery")
        verbose_name_plural = _("alert deliveries")
        constraints = (
            one_of("alert_deliveries_channel", "channel", Channel),
            one_of("alert_deliveries_status", "status", DeliveryStatus),
            models.UniqueConstraint(
                name="alert_deliveries_once",
                fields=["alert", "channel", "user"],
                nulls_distinct=False,
            ),
            models.CheckConstraint(
                name="alert_deliveries_officer_is_a_user",
                condition=Q(channel=Channel.OFFICER) ^ Q(user=None),
            ),
            models.CheckConstraint(
                name="alert_deliveries_delivered_when",
                condition=Q(status=DeliveryStatus.DELIVERED) ^ Q(delivered_at=None),
            ),
            models.CheckConstraint(
                name="alert_deliveries_confirmed_if_delivered",
                condition=Q(confirmed_at=None) | Q(status=DeliveryStatus.DELIVERED),
            ),
        )

    def __str__(self) -> str:
        return f"{self.alert} · {self.get_channel_display()}"


class Drill(Record):
    """With `letter` and `alert` set, it reached the dead letters and raised its alert.

    That alert has a primary and a backup delivery, each with its own `confirmed_at`.
    """

    started_at = models.DateTimeField(_("started"), db_default=Clock())
    finished_at = models.DateTimeField(_("finished"), null=True)
    letter = models.OneToOneField(
        DeadLetter, models.PROTECT, null=True, verbose_name=_("dead letter")
    )
    alert = models.OneToOneField(Alert, models.PROTECT, null=True, verbose_name=_("alert"))
    canary_refused_at = models.DateTimeField(_("early deletion refused"), null=True)
    canary_deleted_at = models.DateTimeField(_("canary deleted"), null=True)
    canary_error = models.TextField(_("canary error"), blank=True, default="")

    class Meta:
        db_table = "drills"
        verbose_name = _("drill")
        verbose_name_plural = _("drills")

    def __str__(self) -> str:
        return f"{timezone.localtime(self.started_at):%F %R}"

    @property
    def repair_by(self) -> datetime:
        """A channel that is not confirmed has to be working again by then."""
        return self.started_at + REPAIR_WITHIN
