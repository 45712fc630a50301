"""The HTTP API's credentials."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from retention.models.base import Clock, Record
from retention.models.tenants import Tenant
from retention.models.users import User


class ApiToken(Record):
    """A tenant's token, or with no tenant the operator's. Its secret is never stored."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, verbose_name=_("tenant"))
    name = models.CharField(_("name"), max_length=100)
    digest = models.TextField(unique=True)
    hint = models.TextField(_("begins with"))
    # Whom the log, holds and versions name for what it does: no address, password or role.
    actor = models.OneToOneField(User, models.PROTECT, related_name="acts_for_token")
    created_by = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", verbose_name=_("made by")
    )
    created_at = models.DateTimeField(_("created"), db_default=Clock())
    revoked_at = models.DateTimeField(_("revoked"), null=True)
    last_used_at = models.DateTimeField(_("last used"), null=True)
    uses_that_minute = models.PositiveIntegerField(default=0, db_default=0)

    class Meta:
        db_table = "api_tokens"
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")

    def __str__(self) -> str:
        return self.name
