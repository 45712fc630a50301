"""The seals that this database knows of. The store's copy is the one that counts."""

from functools import cached_property

from django.db import models
from django.utils.translation import gettext_lazy as _

from retention import proof
from retention.models.base import Record, append_only
from retention.models.tenants import Tenant


class Seal(Record):
    tenant = models.ForeignKey(
        Tenant, models.PROTECT, null=True, db_index=False, verbose_name=_("tenant")
    )
    number = models.PositiveBigIntegerField(_("number"))
    sealed_at = models.DateTimeField(_("sealed"), db_index=True)
    sequence = models.PositiveBigIntegerField(_("last entry"))
    hash = models.TextField(_("chain hash"))
    object_name = models.TextField(_("object"))
    locked_until = models.DateTimeField(_("locked until"), null=True)
    text = models.TextField(_("content"))

    class Meta:
        db_table = "seals"
        verbose_name = _("seal")
        verbose_name_plural = _("seals")
        constraints = (
            models.UniqueConstraint(
                name="seals_number", fields=["tenant", "number"], nulls_distinct=False
            ),
        )
        triggers = (append_only("seals"),)

    def __str__(self) -> str:
        return _("Seal %(number)d") % {"number": self.number}

    @property
    def content(self) -> bytes:
        return self.text.encode()

    @cached_property
    def said(self) -> proof.Sealed:
        return proof.parse(self.content)
