"""Lists of millions of rows, each under a search form that is always in view."""

from datetime import date, datetime, time
from functools import cached_property
from typing import Any, ClassVar

from django import forms
from django.contrib.admin.views.main import ERROR_FLAG, ORDER_VAR, PAGE_VAR
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.views import ChangeList

from retention.admin.base import RecordAdmin
from retention.admin.forms import ConsoleForm, DayField, tenant_field
from retention.admin.paging import OnePassPaginator, page_asked
from retention.admin.requests import access
from retention.errors import Refused
from retention.models import Tenant
from retention.terms import JST

ANY = ("", _("Any"))


class SearchForm(ConsoleForm):
    """Whatever it can't read is an error and finds nothing: a longer list would mislead."""

    tenant = tenant_field(empty_label=_("All"))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.required = False
        if only := self.only_tenant:
            self.fields["tenant"].widget = forms.HiddenInput()
            self.fields["tenant"].initial = only

    @cached_property
    def only_tenant(self) -> Tenant | None:
        tenants = self.access.visible(Tenant)[:2]
        return tenants[0] if len(tenants) == 1 else None

    def clean(self) -> dict[str, Any]:
        for name in self.data:
            if name not in {*self.fields, ORDER_VAR, PAGE_VAR, ERROR_FLAG}:
                self.add_error(None, gettext("There is no filter named %(name)s.") % {"name": name})
            elif len(self.data.getlist(name)) > 1:  # type: ignore[attr-defined]
                self.add_error(None, gettext("%(name)s is given more than once.") % {"name": name})
        return self.cleaned_data

    def narrow(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        raise NotImplementedError

    def results(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        try:
            return self.narrow(rows) if self.is_valid() else rows.none()
        except Refused as error:
            self.add_error(None, str(error))
            return rows.none()

    def equal(self, *names: str) -> Q:
        return Q(**{name: value for name in names if (value := self.cleaned_data[name])})

    def linked(self) -> list[Any]:
        """The filters in force that only a link can set."""
        hidden = self.hidden_fields()
        return [field for field in hidden if field.name != "tenant" and field.data]


class EvidenceForm(SearchForm):
    since = DayField(label=_("Recorded from"))
    until = DayField(label=_("Recorded to"))

    def period(self) -> Q:
        since: date | None = self.cleaned_data["since"]
        until: date | None = self.cleaned_data["until"]
        if since and until and since > until:
            raise Refused(gettext("The range of dates ends before it starts."))
        start = Q(occurred_at__gte=datetime.combine(since, time.min, JST)) if since else Q()
        end = Q(occurred_at__lte=datetime.combine(until, time.max, JST)) if until else Q()
        return start & end


class SearchList(ChangeList):  # type: ignore[misc]
    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        """Every row that the search finds: what a page, an action or an export starts from."""
        self.filter_specs: list[Any] = []
        self.form = self.model_admin.search_form(request.GET, access=access(request))
        rows: QuerySet[Any] = self.form.results(self.root_queryset)
        column = self.list_display.index(self.model_admin.sortable_by[0])
        return rows.reverse() if self.params.get(ORDER_VAR) == str(column) else rows

    def get_ordering_field_columns(self) -> dict[int, str]:
        column = self.list_display.index(self.model_admin.sortable_by[0])
        return {column: "asc" if self.params.get(ORDER_VAR) == str(column) else "desc"}

    def _turn_to(self, number: int) -> None:
        self.page_num = number
        self.paginator = OnePassPaginator(self.queryset, self.list_per_page, number)
        if number > self.paginator.num_pages:  # the stock redirect would drop the search
            self._turn_to(self.paginator.num_pages)

    def get_results(self, request: HttpRequest) -> None:
        try:
            self._turn_to(page_asked(request))
        except Refused as error:
            self.form.add_error(None, str(error))
            self.queryset: QuerySet[Any] = self.queryset.none()
            self._turn_to(1)
        self.result_count = self.paginator.count
        self.result_list = self.paginator.shown().select_related(*self.list_select_related)
        self.multi_page = self.result_count > self.list_per_page
        self.show_admin_actions = True
        self.can_show_all = self.show_full_result_count = False
        self.full_result_count = self.result_count
        self.model_admin.annotate_page(request, self)


class SearchAdmin(RecordAdmin):
    """Sorts one way or the other on the single column of `sortable_by`, which an index holds."""

    search_form: ClassVar[type[SearchForm]]
    change_list_template = "console/records/list.html"
    change_form_template = "console/records/record.html"
    list_select_related: tuple[str, ...] = ("tenant",)
    fields = ("id",)  # the stock form is not shown

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[SearchList]:
        return SearchList

    def get_list_display(self, request: HttpRequest) -> list[str]:
        reach = access(request)
        several = reach.operator or len({*reach.officer_of, *reach.inspecting}) > 1
        return [name for name in self.list_display if several or name != "tenant"]

    def annotate_page(self, request: HttpRequest, page: SearchList) -> None:
        """Add what the columns need to `page.result_list`, in a fixed number of queries."""


def facts(record: Model, *names: str) -> list[tuple[Any, Any]]:
    """Labels and values for a record's page."""

    def value(name: str) -> Any:
        shown = getattr(record, f"get_{name}_display", None)
        return shown() if shown else getattr(record, name)

    labels = {field.name: field.verbose_name for field in record._meta.fields}
    return [(labels[name], value(name)) for name in names]
