"""Inspection packs: asking for one, watching it being made, and taking it away."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.utils.translation import get_language, gettext_lazy
from django.utils.translation import gettext as _

from retention.admin import display, progress
from retention.admin.actions import Action, Data
from retention.admin.base import TenantFilter, View
from retention.admin.exporting import attached
from retention.admin.forms import ConsoleForm, DayField, tenant_field
from retention.admin.requests import access, actor
from retention.admin.site import site
from retention.errors import Refused
from retention.exports import background, making
from retention.models import Job, Pack


class PackForm(ConsoleForm):
    tenant = tenant_field()
    date_from = DayField(label=gettext_lazy("From"), required=False)
    date_to = DayField(
        label=gettext_lazy("To"),
        required=False,
        help_text=gettext_lazy("Leave both dates blank for everything that you may see."),
    )
    with_originals = forms.BooleanField(
        label=gettext_lazy("Include the originals"), required=False, initial=True
    )


class MakePack(Action):
    name = permission = "make_pack"
    label, icon, form_class = gettext_lazy("Make a pack"), "inventory_2", PackForm

    def effect(self, data: Data) -> list[str]:
        return [
            _("One ZIP is made, with the CSV files, the seals and a printable cover sheet."),
            _("It can be downloaded for %(days)d days, and is then removed.")
            % {"days": background.KEPT_FOR.days},
        ]

    def run(self, data: Data) -> HttpResponseBase:
        pack = Pack(**data, requested_by=self.actor, language=get_language())
        making.confine(pack, self.access)
        background.request(pack)
        return HttpResponseRedirect(display.url_of(pack))


@admin.register(Pack, site=site)
class PackAdmin(progress.LiveAdmin):
    section, icon, position = "evidence", "inventory_2", 30
    panel = "console/exports/pack.html"
    named_actions = (MakePack,)
    list_display = ("requested_at", "tenant", "extent", "state", "requested_by", "expires_at")
    list_filter = (TenantFilter,)
    list_select_related = ("tenant", "requested_by")
    ordering = ("-requested_at",)
    fields = ("tenant", "extent", "with_originals", "requested_by", "requested_at", "expires_at")

    @admin.display(description=gettext_lazy("covers"))
    def extent(self, pack: Pack) -> str:
        dates = f"{pack.date_from or '…'} – {pack.date_to or '…'}"
        return dates if pack.ranged else _("Whole tenant")

    @admin.display(description=gettext_lazy("state"))
    def state(self, pack: Pack) -> str:
        if not pack.finished_at:
            return display.badge(_("Being made"), "info")
        shown = (_("Ready"), "good") if pack.complete else (_("Incomplete"), "bad")
        return display.badge(*shown)

    def page_context(self, request: HttpRequest, obj: Pack) -> dict[str, Any]:
        context = {"pack": obj, "badge": self.state(obj), "counts": obj.summary.get("counts")}
        if not obj.finished_at:
            retrying = Job.objects.filter(subject_id=obj.id, attempts__gt=0).exists()
            return context | progress.awaiting_worker() | {"retrying": retrying}
        try:
            background.require_available(obj)
        except Refused as error:
            return context | {"unavailable": error}
        return context | {"download": self.url("download", obj.id), "size": background.size(obj)}

    def extra_views(self) -> dict[str, tuple[str, View]]:
        return {"download": ("<str:object_id>/download/", self.download)}

    def download(self, request: HttpRequest, object_id: str) -> HttpResponseBase:
        pack = self.find(access(request), object_id)
        try:
            content = background.download(pack, actor(request))
        except Refused:  # its page says why
            return HttpResponseRedirect(display.url_of(pack))
        response = attached(content, f"{pack}.zip", "application/zip")
        response["Content-Length"] = background.size(pack)
        return response
