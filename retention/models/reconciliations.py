"""Each comparison of the database, the store and the log, and what it is told to pass over."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from retention.models.base import Clock, Record, SaltedRecord
from retention.models.users import User


class Reconciliation(Record):
    """One run. Only one that finished, over the whole installation, vouches for a count of 0."""

    started_at = models.DateTimeField(_("started"), db_default=Clock())
    finished_at = models.DateTimeField(_("finished"), null=True, db_index=True)
    whole = models.BooleanField(_("whole installation"), default=True)
    deep = models.BooleanField(_("content re-hashed"), default=False)
    receipts = models.PositiveBigIntegerField(_("receipts"), default=0)
    listed = models.PositiveBigIntegerField(_("objects listed"), default=0)
    hashed = models.PositiveBigIntegerField(_("objects re-hashed"), default=0)
    healed = models.PositiveBigIntegerField(_("orphans healed"), default=0)
    open_orphans = models.JSONField(_("open orphans"), default=dict)  # by kind, at its end

    class Meta:
        db_table = "reconciliations"
        verbose_name = _("reconciliation")
        verbose_name_plural = _("reconciliations")


class IgnoredPrefix(SaltedRecord):
    """Objects named so are not strays. Receipts among them are still checked."""

    prefix = models.TextField(_("prefix"), unique=True)
    note = models.CharField(_("note"), max_length=2000)
    created_by = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", verbose_name=_("by")
    )
    created_at = models.DateTimeField(_("recorded"), db_default=Clock())

    class Meta:
        db_table = "ignored_prefixes"
        verbose_name = _("ignored prefix")
        verbose_name_plural = _("ignored prefixes")

    def __str__(self) -> str:
        return self.prefix
