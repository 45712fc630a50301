"""Tenants: their fiscal years, what is still to record, and the edits that each role may make."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponseRedirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention import approvals, terms
from retention.admin import display, progress
from retention.admin.actions import Action, Data, RowAction
from retention.admin.forms import ConsoleForm, DayField
from retention.admin.pages.fiscal_years import RecordYear, TermEdit, explained
from retention.admin.pages.sweeps import PreviewTenant, SweepTenant
from retention.admin.requests import access
from retention.admin.site import site
from retention.errors import Refused
from retention.models import FiscalYear, Tenant, TenantKind, TenantStatus
from retention.models.tenants import TermYears
from retention.outbox import queue
from retention.tenants import editing, years

_TONES = {TenantStatus.ACTIVE: "good", TenantStatus.SUSPENDED: "warn", TenantStatus.CLOSED: "plain"}


class YearEndField(forms.CharField):
    widget = forms.TextInput({"placeholder": "03-31"})

    def clean(self, value: Any) -> terms.YearEnd | None:
        typed = super().clean(value)
        try:
            return editing.parse_year_end(typed) if typed else None
        except Refused as error:
            raise forms.ValidationError(str(error)) from error


class TermForm(ConsoleForm):
    term_years = forms.TypedChoiceField(
        label=gettext_lazy("Term"),
        choices=TermYears.choices,
        coerce=int,
        initial=TermYears.TEN,
        help_text=gettext_lazy("It can be lengthened later, but never shortened."),
    )


class NewTenantForm(TermForm):
    name = forms.CharField(label=gettext_lazy("Name"), max_length=editing.LONGEST_NAME)
    slug = forms.CharField(
        label=gettext_lazy("Slug"),
        help_text=gettext_lazy("Its name in commands: lower-case letters, digits and hyphens."),
    )
    kind = forms.ChoiceField(label=gettext_lazy("Kind"), choices=TenantKind.choices)
    year_end = YearEndField(
        label=gettext_lazy("Year end"),
        required=False,
        help_text=gettext_lazy("Month and day. A sole proprietor's is always 12-31."),
    )
    field_order = ("name", "slug", "kind", "year_end")


class TermsForm(TermForm):
    year_end = YearEndField(
        label=gettext_lazy("New year end"),
        required=False,
        help_text=gettext_lazy("Leave it blank unless the year end has changed."),
    )
    year_end_from = DayField(
        label=gettext_lazy("New year end applies from"),
        required=False,
        help_text=gettext_lazy("The first day of the short year that the change makes."),
    )


class SettingsForm(ConsoleForm):
    name = forms.CharField(label=gettext_lazy("Name"), max_length=editing.LONGEST_NAME)
    status = forms.ChoiceField(
        label=gettext_lazy("Status"),
        choices=TenantStatus.choices,
        help_text=gettext_lazy(
            "Suspended: no intake and no disposal. Closed: no intake and no sign-in, while terms,"
            " holds and sweeps go on."
        ),
    )
    requires_approval = forms.BooleanField(
        label=gettext_lazy("Disposal needs approval"), required=False
    )


class AddTenant(Action):
    name = permission = "add_tenant"
    label, icon, form_class = gettext_lazy("Add a tenant"), "add", NewTenantForm

    def effect(self, data: Data) -> list[str]:
        return [_("Nothing is locked until receipts come in. The slug and the kind are for good.")]

    def run(self, data: Data) -> HttpResponseRedirect:
        tenant = editing.add_tenant(**data, actor=self.actor)
        messages.success(self.request, _("%(tenant)s is added.") % {"tenant": tenant})
        return HttpResponseRedirect(display.url_of(tenant))


class TenantEdit(TermEdit, RowAction[Tenant]):
    def tenant(self) -> Tenant:
        return self.obj

    def initial(self) -> Data:
        return {name: getattr(self.obj, name, None) for name in self.form_class.base_fields}

    def edit(self, data: Data) -> object:
        return editing.set_tenant(self.obj, **data, actor=self.actor)


class SetTerms(TenantEdit):
    name = permission = "set_terms"
    label, icon, form_class = gettext_lazy("Change term or year end"), "more_time", TermsForm


class SetTenant(TenantEdit):
    name = permission = "set_tenant"
    label, icon, form_class = gettext_lazy("Change settings"), "settings", SettingsForm


@admin.register(Tenant, site=site)
class TenantAdmin(progress.LiveAdmin):
    section, icon, position = "setup", "domain", 10
    change_form_template = "console/tenants/tenant.html"
    panel = "console/tenants/to_do.html"
    named_actions = (AddTenant, PreviewTenant, SweepTenant, RecordYear, SetTerms, SetTenant)
    list_display = ("name", "slug", "kind", "year_end", "term_years", "standing", "approval")
    list_filter = ("status", "kind", "term_years", "requires_approval")
    search_fields = ("name", "slug")
    ordering = ("name",)
    fields = (("slug", "kind"), ("year_end", "term_years"), ("standing", "approval"))

    @admin.display(description=gettext_lazy("year end"))
    def year_end(self, tenant: Tenant) -> str:
        end = years.year_end(tenant)
        return _("End of February") if end == (2, 29) else str(end)

    @admin.display(description=gettext_lazy("status"), ordering="status")
    def standing(self, tenant: Tenant) -> str:
        return display.badge(tenant.get_status_display(), _TONES[TenantStatus(tenant.status)])

    @admin.display(description=gettext_lazy("approval"))
    def approval(self, tenant: Tenant) -> str:
        return _("Required") if tenant.requires_approval else _("Not required")

    def page_context(self, request: HttpRequest, obj: Any) -> dict[str, Any]:
        own = access(request).visible(FiscalYear).filter(tenant=obj).order_by("-ends_on")
        context = {"years": [(year, explained(obj, year)) for year in own]}
        # The rest tells of the whole tenant, which is more than an inspector's range.
        managed = access(request).permitting("set_fiscal_year").visible(Tenant).filter(id=obj.id)
        if not managed.exists():
            return context
        extension = obj.jobs.filter(kind=queue.EXTEND_TERMS).order_by("-attempts").first()
        return {
            **context,
            **(progress.awaiting_worker() if extension else {}),
            "manages": True,
            "extension": extension,
            "to_record": list(own.filter(years.loss_to_record())),
            "awaits_approval": approvals.tenants_waiting(managed).exists(),
        }
