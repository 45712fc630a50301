"""The rows behind a figure on the dashboard, in whichever list shows that kind of record."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from retention.access import Access, Rank
from retention.admin.dashboard.concerns import CONCERNS
from retention.admin.requests import access
from retention.kpis import report


def measured_over(reach: Access) -> Any:
    return None if reach.operator else reach.officer_of


class _Behind(admin.SimpleListFilter):
    rows: QuerySet[Any] | None

    def find(self, reach: Access, key: str) -> tuple[Any, QuerySet[Any]] | None:
        raise NotImplementedError

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        key = self.value() or ""
        found = self.find(access(request).at_least(Rank.OFFICER), key)
        label, self.rows = found or (_("Unknown"), None)
        return [(key, label)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.rows is None or self.rows.model is not queryset.model:
            return queryset.none()
        return queryset.filter(pk__in=self.rows.values("pk"))


class KpiFilter(_Behind):
    title, parameter_name = _("KPI"), "kpi"

    def find(self, reach: Access, key: str) -> tuple[Any, QuerySet[Any]] | None:
        kpis = report.kpis(report.view_of(measured_over(reach)))
        return next(((kpi.name, kpi.rows) for kpi in kpis if kpi.key == key), None)


class ConcernFilter(_Behind):
    title, parameter_name = _("dashboard"), "concern"

    def find(self, reach: Access, key: str) -> tuple[Any, QuerySet[Any]] | None:
        return (_("Needs attention"), CONCERNS[key].rows(reach)) if key in CONCERNS else None


BY_PARAMETER = {"kpi": KpiFilter, "concern": ConcernFilter}
