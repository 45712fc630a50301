"""Imports: what came in together, and voiding all of it."""

from typing import Any

from django.contrib import admin
from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Func, IntegerField, OuterRef, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention import voiding
from retention.admin import display
from retention.admin.actions import Data, RowAction
from retention.admin.base import TenantFilter
from retention.admin.pages.corrections import ReasonForm, VoidForm
from retention.admin.pages.uploads import SendDocuments, SendIndex
from retention.admin.progress import LiveAdmin, awaiting_worker
from retention.admin.site import site
from retention.models import Import, Receipt

MOST_COUNTED = 1000  # in the list


class VoidImport(RowAction[Import]):
    name, permission = "void", "void_receipt"
    label, icon = gettext_lazy("Void the whole import"), "block"
    form_class = VoidForm

    @classmethod
    def offered(cls, obj: Import) -> bool:
        return not obj.void_reason

    def effect(self, data: Data) -> list[str]:
        count = Receipt.objects.filter(batch=self.obj).count()
        return [
            _("Receipts to mark as void: %(count)s. This can be undone.") % {"count": f"{count:,}"},
            _("They stay locked in the store until their terms end, like any other receipts."),
        ]

    def run(self, data: Data) -> str:
        done = voiding.void(self.obj, data["reason"], withhold=data["withhold"], actor=self.actor)
        return _("The import is void.") if done else _("The worker is voiding the import.")


class RestoreImport(RowAction[Import]):
    name, permission = "restore", "void_receipt"
    label, icon = gettext_lazy("Undo the void"), "undo"
    form_class = ReasonForm

    @classmethod
    def offered(cls, obj: Import) -> bool:
        return bool(obj.void_reason)

    def effect(self, data: Data) -> list[str]:
        return [
            _("The receipts that were voided with the import are shown as they were before."),
            _("Those that were voided one by one stay as they are."),
        ]

    def run(self, data: Data) -> str:
        done = voiding.restore(self.obj, data["reason"], self.actor)
        return _("The import is no longer void.") if done else _("The worker is undoing the void.")


def _receipts_url(batch: Import) -> str:
    return display.list_url(Receipt, tenant=batch.tenant_id, batch=batch.id)


@admin.register(Import, site=site)
class ImportAdmin(LiveAdmin):
    section, icon, position = "records", "move_to_inbox", 20
    named_actions = (SendDocuments, SendIndex, VoidImport, RestoreImport)
    list_display = ("started_at", "tenant", "person", "receipts", "status")
    list_filter = (TenantFilter,)
    list_select_related = ("tenant", "started_by")
    ordering = ("-started_at",)
    fields = ("tenant", "started_at", "finished_at", "started_by")
    panel = "console/imports/import.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        own = Receipt.objects.filter(batch=OuterRef("id")).values("batch")[: MOST_COUNTED + 1]
        kept = Func(ArraySubquery(own), function="cardinality", output_field=IntegerField())
        rows: QuerySet[Any] = super().get_queryset(request).annotate(kept=kept)
        return rows

    @admin.display(description=gettext_lazy("started by"))
    def person(self, batch: Import) -> object:
        return batch.started_by or _("System or command line")

    @admin.display(description=gettext_lazy("receipts"))
    def receipts(self, batch: Any) -> str:
        count = f"{MOST_COUNTED:,}+" if batch.kept > MOST_COUNTED else f"{batch.kept:,}"
        return display.link(_receipts_url(batch), count)

    @admin.display(description=gettext_lazy("status"))
    def status(self, batch: Import) -> str:
        if batch.void_reason:
            return display.badge(_("Void, and withheld") if batch.withheld else _("Void"), "warn")
        if batch.finished_at:
            return display.badge(_("Finished"), "good")
        return display.badge(_("Running, or interrupted"), "info")

    def page_context(self, request: HttpRequest, obj: Import) -> dict[str, Any]:
        return {
            **(awaiting_worker() if voiding.in_progress(obj) else {}),
            "badge": self.status(obj),
            "kept": Receipt.objects.filter(batch=obj).count(),
            "receipts_url": _receipts_url(obj),
        }
