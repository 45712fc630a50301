"""Fiscal years: how each one's dates come about, and recording what changes them."""

from functools import partial
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy

from retention.admin import display, progress
from retention.admin.actions import Action, Data, RowAction
from retention.admin.base import TenantFilter, View
from retention.admin.certifying import Certificate
from retention.admin.forms import ConsoleForm, DayField
from retention.admin.pages.approvals import ApproveDisposal, download_list
from retention.admin.site import site
from retention.models import FiscalYear, Loss, Tenant
from retention.tenants import derivation, effects, shaping, years


class TermEdit(Action):
    """Its effect is measured by making the edit and rolling it back."""

    previews = True

    def tenant(self) -> Tenant:
        raise NotImplementedError

    def edit(self, data: Data) -> object:
        raise NotImplementedError

    def effect(self, data: Data) -> list[str]:
        effect = effects.preview(self.tenant(), partial(self.edit, data))
        lines = effect.describe().splitlines()
        if not effect.made_due:
            lines.append(_("It makes no receipt due."))
        if effect.is_grave:
            lines.append(_("Neither a lock nor a disposal can be undone."))
        return lines

    def run(self, data: Data) -> str:
        self.edit(data)  # a trigger leaves the extension of the locks to the outbox
        return _("Saved.")

    def back(self) -> str:
        return display.url_of(self.tenant())


class YearFacts(ConsoleForm):
    loss = forms.TypedChoiceField(
        label=pgettext_lazy("whether there was one", "Loss"),
        choices=Loss.choices,
        coerce=Loss,
        initial=Loss.UNKNOWN,
        help_text=gettext_lazy("A year with a loss, or not yet known, is kept for 10 years."),
    )
    extension_months = forms.IntegerField(
        label=gettext_lazy("Filing extension (months)"),
        min_value=0,
        max_value=years.LONGEST_EXTENSION_MONTHS,
        initial=0,
    )


class YearForm(YearFacts):
    ends_on = DayField(label=gettext_lazy("Last day"))
    starts_on = DayField(
        label=gettext_lazy("First day"),
        required=False,
        help_text=gettext_lazy("Only for a year of an unusual shape. Its neighbours make room."),
    )
    field_order = ("ends_on", "starts_on")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """The year may be on record already, so a blank leaves a fact as it is."""
        super().__init__(*args, **kwargs)
        loss: Any = self.fields["loss"]
        loss.choices = [("", _("Leave as it is")), *Loss.choices]
        for field in (loss, self.fields["extension_months"]):
            field.required, field.initial = False, None


class YearEdit(TermEdit):
    name = permission = "set_fiscal_year"
    icon = "edit_calendar"


class RecordYear(YearEdit, RowAction[Tenant]):
    label, form_class = gettext_lazy("Record a fiscal year"), YearForm

    def tenant(self) -> Tenant:
        return self.obj

    def edit(self, data: Data) -> object:
        return shaping.set_fiscal_year(self.obj, **data, actor=self.actor)


class EditYear(YearEdit, RowAction[FiscalYear]):
    label, form_class = gettext_lazy("Record loss or extension"), YearFacts

    def tenant(self) -> Tenant:
        return self.obj.tenant

    def subject(self) -> str:
        return f"{self.obj.tenant} · {self.obj}"

    def initial(self) -> Data:
        return {"loss": self.obj.loss, "extension_months": self.obj.extension_months}

    def edit(self, data: Data) -> object:
        return shaping.set_fiscal_year(self.obj.tenant, self.obj.ends_on, **data, actor=self.actor)


def explained(tenant: Tenant, year: FiscalYear) -> list[str]:
    if not year.settled:
        return [_("Its dates have not been worked out yet. Until they are, nothing in it is due.")]
    return derivation.of_year(tenant, year) + derivation.of_delay(tenant, year)


@admin.register(FiscalYear, site=site)
class FiscalYearAdmin(progress.LiveAdmin):
    section, icon, position = "setup", "date_range", 15
    panel = "console/tenants/year.html"
    named_actions = (EditYear, ApproveDisposal, Certificate)
    list_display = ("period", "tenant", "loss", "extension_months", "last_day", "due_at")
    list_filter = (TenantFilter, "loss")
    link_filters = ("ends_on", "due_at")
    list_select_related = ("tenant",)
    ordering = ("-ends_on",)
    fields = ("tenant", "period", "loss", "extension_months", "last_day", "expires_at", "due_at")

    @admin.display(description=gettext_lazy("fiscal year"), ordering="ends_on")
    def period(self, year: FiscalYear) -> str:
        return str(year)

    def page_context(self, request: HttpRequest, obj: Any) -> dict[str, Any]:
        return {"derivation": explained(obj.tenant, obj)}

    def extra_views(self) -> dict[str, tuple[str, View]]:
        return {"disposal_list": ("<str:object_id>/disposal_list/", partial(download_list, self))}
