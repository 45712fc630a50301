"""Seals: each chain's head, as it lies locked in the store."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from retention.admin.base import RecordAdmin, TenantFilter
from retention.admin.searching import facts
from retention.admin.site import site
from retention.audit import keeps
from retention.models import Seal

_AGREES = _("The audit log has the hash that this seal records. Nobody can change the seal.")
_DISAGREES = _("The audit log does not have the hash that this seal records. Run verify_audit.")
_FORKED = _("The log forked after entry %(agreed_to)d. Entry %(entry)d records the review.")


@admin.register(Seal, site=site)
class SealAdmin(RecordAdmin):
    section, icon, position = "evidence", "verified", 40
    change_form_template = "console/records/record.html"
    list_display = ("sealed_at", "chain", "number", "sequence", "short_hash")
    list_filter = (TenantFilter,)
    list_select_related = ("tenant",)
    sortable_by = ("sealed_at",)
    ordering = ("-sealed_at",)
    fields = ("number",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).defer("text")

    @admin.display(description=_("tenant"))
    def chain(self, seal: Seal) -> str:
        return str(seal.tenant or _("Accounts and system"))

    @admin.display(description=_("chain hash"))
    def short_hash(self, seal: Seal) -> str:
        return f"{seal.hash[:16]}…"

    def page_context(self, request: HttpRequest, obj: Seal) -> dict[str, Any]:
        agrees = keeps.in_log(obj)
        head = [(_("tenant"), self.chain(obj)), *facts(obj, "sealed_at", "sequence", "hash")]
        head.append((_("active holds"), str(len(obj.said.keeps["holds"]))))
        head += [(_("fork"), _FORKED % fork._asdict()) for fork in obj.said.forks]
        stored = [*facts(obj, "object_name", "locked_until"), ("SHA-256", obj.said.digest)]
        return {
            "heading": str(obj),
            "tone": "good" if agrees else "bad",
            "summary": _AGREES if agrees else _DISAGREES,
            "sections": [(_("What it records"), head), (_("In the store"), stored)],
        }
