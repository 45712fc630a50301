"""What went wrong and waits for a person: dead letters and orphans."""

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from retention.models.base import Clock, Record, SaltedRecord, one_of
from retention.models.tenants import Tenant
from retention.models.users import User


class ErrorClass(models.TextChoices):
    TRANSIENT = "transient", _("Transient")
    SKIP = "skip", _("Skip")
    PERMANENT = "permanent", _("Permanent")
    UNKNOWN = "unknown", _("Unknown")


class LetterStatus(models.TextChoices):
    OPEN = "open", _("Open")
    RETRIED = "retried", _("Retried with success")
    DISMISSED = "dismissed", _("Dismissed")


class OrphanKind(models.TextChoices):
    STALE_CHECKPOINT = "stale_checkpoint", _("Stale checkpoint")
    ORPHAN_AUDIT_ROW = "orphan_audit_row", _("Orphan audit row")
    MISSING_OBJECT = "missing_object", _("Missing object")
    STRAY_OBJECT = "stray_object", _("Stray object")
    LOCK_MISMATCH = "lock_mismatch", _("Lock mismatch")
    CONTENT_MISMATCH = "content_mismatch", _("Content mismatch")


class OrphanStatus(models.TextChoices):
    OPEN = "open", _("Open")
    RESOLVED = "resolved", _("Resolved")


class Incident(SaltedRecord):
    first_seen_at = models.DateTimeField(_("first seen"), db_default=Clock())
    last_seen_at = models.DateTimeField(_("last seen"), db_default=Clock())
    closed_at = models.DateTimeField(_("closed"), null=True)
    closed_by = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", verbose_name=_("closed by")
    )
    note = models.CharField(_("note"), max_length=2000, blank=True, db_default="", default="")

    class Meta:
        abstract = True


class DeadLetter(Incident):
    """One per cause, however many tenants it hits. What is a tenant's own is in its hits."""

    cause = models.TextField(_("cause"))
    error_class = models.TextField(_("class"), choices=ErrorClass)
    attempts = models.PositiveIntegerField(_("attempts"), default=0)
    status = models.TextField(_("status"), choices=LetterStatus, default=LetterStatus.OPEN)
    retry_requested_at = models.DateTimeField(_("retry requested"), null=True)

    class Meta:
        db_table = "dead_letters"
        verbose_name = _("dead letter")
        verbose_name_plural = _("dead letters")
        constraints = (
            one_of("dead_letters_class", "error_class", ErrorClass),
            one_of("dead_letters_status", "status", LetterStatus),
            models.UniqueConstraint(
                name="dead_letters_one_per_cause",
                fields=["cause"],
                condition=Q(status=LetterStatus.OPEN),
            ),
            models.CheckConstraint(
                name="dead_letters_dismissed_with_note",
                condition=~Q(status=LetterStatus.DISMISSED, note=""),
            ),
        )

    def __str__(self) -> str:
        return self.cause


class DeadLetterHit(Record):
    """A piece of work that a cause defeated."""

    letter = models.ForeignKey(DeadLetter, models.PROTECT, related_name="hits", db_index=False)
    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, verbose_name=_("tenant"))
    work = models.TextField(_("work"))  # "sweep", or the kind of an outbox job
    subject_id = models.UUIDField(_("subject"), null=True)  # the receipt, or the job
    message = models.TextField(_("error"))
    last_seen_at = models.DateTimeField(_("last seen"))
    cleared_at = models.DateTimeField(_("cleared"), null=True)

    class Meta:
        db_table = "dead_letter_hits"
        constraints = (
            models.UniqueConstraint(
                name="dead_letter_hits_once",
                fields=["letter", "tenant", "work", "subject_id"],
                nulls_distinct=False,
            ),
        )


class Orphan(Incident):
    """A disagreement between the database, the store and the log."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, verbose_name=_("tenant"))
    kind = models.TextField(_("kind"), choices=OrphanKind)
    subject = models.TextField(_("subject"))  # a receipt's or a tenant's id, or a prefix
    receipt_id = models.UUIDField(_("receipt"), null=True, db_index=True)
    details = models.JSONField(_("details"), default=dict)
    status = models.TextField(_("status"), choices=OrphanStatus, default=OrphanStatus.OPEN)
    resolution = models.TextField(_("resolution"), blank=True, db_default="", default="")

    class Meta:
        db_table = "orphan_detections"
        verbose_name = _("orphan")
        verbose_name_plural = _("orphans")
        constraints = (
            one_of("orphan_detections_kind", "kind", OrphanKind),
            one_of("orphan_detections_status", "status", OrphanStatus),
            models.CheckConstraint(
                name="orphan_detections_closed_when_resolved",
                condition=Q(status=OrphanStatus.OPEN) ^ Q(closed_at__isnull=False),
            ),
            # Every open one has the same closed_at, null: so a subject has one open at most.
            models.UniqueConstraint(
                name="orphan_detections_open_once",
                fields=["kind", "subject", "closed_at"],
                nulls_distinct=False,
            ),
        )

    def __str__(self) -> str:
        return self.get_kind_display()
