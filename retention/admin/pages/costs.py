"""The monthly costs behind the cost review trigger."""

from django import forms
from django.contrib import admin
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention.admin.actions import Action, Data
from retention.admin.base import RecordAdmin
from retention.admin.forms import ConsoleForm
from retention.admin.site import site
from retention.kpis import costs
from retention.kpis.base import month_before, show
from retention.models import MonthlyCost


class CostForm(ConsoleForm):
    month = forms.DateField(
        label=gettext_lazy("Month"),
        input_formats=["%Y-%m"],
        widget=forms.DateInput({"type": "month"}, format="%Y-%m"),
    )
    yen = forms.IntegerField(label=gettext_lazy("Cost in yen"), min_value=0)


class RecordCost(Action):
    name = permission = "record_cost"
    label, icon, form_class = gettext_lazy("Enter a month's cost"), "payments", CostForm

    def initial(self) -> Data:
        return {"month": month_before(timezone.localdate().replace(day=1))}

    def effect(self, data: Data) -> list[str]:
        return [_("It replaces any figure for that month. The review goes by the latest month.")]

    def run(self, data: Data) -> str:
        costs.record(data["month"], data["yen"], actor=self.actor)
        return _("Saved.")

    def back(self) -> str:
        return reverse("admin:index")


@admin.register(MonthlyCost, site=site)
class CostAdmin(RecordAdmin):
    section, icon, position = "setup", "payments", 90
    named_actions = (RecordCost,)
    list_display = fields = ("period", "cost")
    ordering = ("-month",)

    @admin.display(description=gettext_lazy("month"))
    def period(self, row: MonthlyCost) -> str:
        return str(row)

    @admin.display(description=gettext_lazy("cost"))
    def cost(self, row: MonthlyCost) -> str:
        return show(row.yen, "yen")
