"""Files that were sent to the console, on their way to becoming an import."""

from django.db import models
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from retention import terms
from retention.models.base import Clock, Record, one_of
from retention.models.tenants import Tenant
from retention.models.users import User


class Stage(models.TextChoices):
    ARRIVING = "arriving", _("Arriving")
    CHECKING = "checking", _("Being checked")
    READY = "ready", _("Waiting for confirmation")
    REFUSED = "refused", _("Has problems")
    STORING = "storing", _("Being stored")
    DONE = "done", _("Finished")
    CANCELED = "canceled", _("Canceled")


class StagedImport(Record):
    """The import that it becomes has the same id. The row goes a day after it last changed."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, verbose_name=_("tenant"))
    sent_by = models.ForeignKey(User, models.PROTECT, related_name="+", verbose_name=_("sent by"))
    confirmed_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    sent_at = models.DateTimeField(_("sent"), db_default=Clock())
    changed_at = models.DateTimeField(db_default=Clock())
    stage = models.TextField(_("status"), choices=Stage, default=Stage.ARRIVING)
    prefix = models.TextField(_("reference prefix"), blank=True)
    # The next three hold what people typed, and are emptied as soon as it is over.
    files = models.JSONField(default=dict)  # by role, the name that each file came with
    typed = models.JSONField(default=list)  # the details of documents that came with no index
    preview = models.JSONField(default=dict)
    revision = models.PositiveIntegerField(default=0)  # of the preview, which a confirmation names
    total = models.PositiveIntegerField(default=0)
    stored = models.PositiveIntegerField(default=0)
    failure = models.TextField(blank=True)

    class Meta:
        db_table = "staged_imports"
        verbose_name = _("upload")
        verbose_name_plural = _("uploads")
        constraints = (one_of("staged_imports_stage", "stage", Stage),)

    def __str__(self) -> str:
        return gettext("Import of %(time)s") % {"time": terms.shown(self.sent_at)}
