"""Inspection packs that were asked for in the console."""

from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext_lazy as _

from retention.models.base import Clock, Record
from retention.models.tenants import Tenant
from retention.models.users import User


class Pack(Record):
    """The row goes with its objects when it expires. The log remembers it."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, verbose_name=_("tenant"))
    date_from = models.DateField(_("from"), null=True, blank=True)
    date_to = models.DateField(_("to"), null=True, blank=True)
    with_originals = models.BooleanField(_("with originals"), default=True)
    with_holds = models.BooleanField(_("with holds"), default=True)  # which no inspector may see
    language = models.TextField(_("language"), default="ja")
    requested_by = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", verbose_name=_("requested by")
    )
    requested_at = models.DateTimeField(_("requested"), db_default=Clock())
    finished_at = models.DateTimeField(_("finished"), null=True)
    expires_at = models.DateTimeField(_("expires"))
    summary = models.JSONField(default=dict)  # the figures of its snapshot, once that is taken
    parts = models.JSONField(default=list)  # the pieces of its ZIP that are in the store
    done = models.PositiveIntegerField(default=0)  # originals dealt with
    complete = models.BooleanField(default=False)

    class Meta:
        db_table = "packs"
        verbose_name = _("inspection pack")
        verbose_name_plural = _("inspection packs")
        constraints = (
            models.CheckConstraint(
                name="packs_dates_in_order", condition=Q(date_from__lte=F("date_to"))
            ),
        )

    def __str__(self) -> str:
        return f"{self.tenant.slug}-{str(self.id)[:8]}"

    @property
    def ranged(self) -> bool:
        return bool(self.date_from or self.date_to)
