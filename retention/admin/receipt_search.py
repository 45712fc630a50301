"""The form above the list of receipts."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from retention.admin.forms import DayField
from retention.admin.searching import ANY, SearchForm
from retention.errors import Refused
from retention.intake import values
from retention.models import FiscalYear, Receipt
from retention.search import Criteria, DateOf, State, search


class AmountField(forms.CharField):
    """Takes an amount as the list shows it, or as a Japanese keyboard types it."""

    def clean(self, value: Any) -> Decimal | None:
        if not (typed := unicodedata.normalize("NFKC", super().clean(value))):
            return None
        plain = re.sub(r"^(-?)¥|(?<=\d),(?=\d{3}(?!\d))|円$", r"\1", typed.replace("−", "-"))
        try:
            return values.amount(plain)
        except Refused as error:
            raise forms.ValidationError(str(error)) from error


class Tick(forms.CheckboxInput):
    """The stock box would read `0` or `no` as ticked."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        return data.get(name)


class TickField(forms.BooleanField):
    widget = Tick

    def to_python(self, value: Any) -> bool:
        if value not in (None, "", "on"):
            raise forms.ValidationError(_("A box is either “on” or left out."))
        return bool(value)


class ReceiptSearchForm(SearchForm):
    field_order = ("date_from", "date_to", "amount_from", "amount_to", "counterparty", "tenant")

    counterparty = forms.CharField(label=_("Counterparty"), max_length=500)
    date_from = DayField(label=_("Date from"))
    date_to = DayField(label=_("Date to"))
    date_of = forms.ChoiceField(label=_("Which date"), choices=DateOf.choices)
    amount_from = AmountField(label=_("Amount from"))
    amount_to = AmountField(label=_("Amount to"))
    reference = forms.CharField(label=_("Reference"), max_length=200)
    document_type = forms.CharField(label=_("Document type"), max_length=100)
    fiscal_year = forms.ModelChoiceField(
        FiscalYear.objects.order_by("-ends_on"), label=_("Fiscal year"), empty_label=ANY[1]
    )
    state = forms.ChoiceField(label=_("Status"), choices=[ANY, *State.choices])
    batch = forms.UUIDField(label=_("Only one import"), widget=forms.HiddenInput)
    blank_date = TickField(label=_("No transaction date"))
    blank_amount = TickField(label=_("No amount"))
    blank_counterparty = TickField(label=_("No counterparty"))

    def clean(self) -> dict[str, Any]:
        """Offers one tenant's fiscal years: the names of several tenants' would look alike."""
        data = super().clean()
        year, tenant = data.get("fiscal_year"), data.get("tenant") or self.only_tenant
        field: Any = self.fields["fiscal_year"]
        if not (tenant := tenant or (year and year.tenant)):
            field.empty_label = _("Pick a tenant first")
        field.queryset = field.queryset.filter(tenant=tenant)
        return data

    def criteria(self) -> Criteria:
        data = dict(self.cleaned_data)
        data["tenant"] = data["tenant"] or self.only_tenant
        data["date_of"] = data["date_of"] or DateOf.TRANSACTION
        return Criteria(**data)

    def narrow(self, rows: QuerySet[Receipt]) -> QuerySet[Receipt]:
        return search(rows, self.criteria())
