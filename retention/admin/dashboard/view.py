"""What admin/index.html shows to each role."""

from typing import Any

from django.http import HttpRequest

from retention.access import Access, Rank
from retention.admin import display
from retention.admin.dashboard import attention, charts
from retention.admin.dashboard.filters import measured_over
from retention.admin.requests import access, actor
from retention.kpis import outlook, report
from retention.kpis.base import State
from retention.kpis.reviews import ReviewState
from retention.models import Receipt, Role, Tenant
from retention.terms import day_of

_TONES = {
    State.MET: "good",
    State.MISSED: "bad",
    ReviewState.CLEAR: "good",
    ReviewState.FIRED: "warn",
}


def fill(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    if access(request).inspecting:
        inspections = actor(request).live_memberships().filter(role=Role.INSPECTOR)
        context["inspections"] = inspections.select_related("tenant").order_by("tenant__name")
    if reach := access(request).at_least(Rank.OFFICER):
        context |= _overview(reach)
    return context


def _overview(reach: Access) -> dict[str, Any]:
    tenant_ids = list(reach.visible(Tenant).values_list("id", flat=True))
    shown = {
        "manages": True,
        "operator": reach.operator,
        "has_tenants": bool(tenant_ids),
        "has_receipts": reach.visible(Receipt).exists(),
        "attention": attention.items(reach),
    }
    return shown | _figures(reach, outlook.falling_due(tenant_ids)) if tenant_ids else shown


def _figures(reach: Access, due: outlook.FallingDue) -> dict[str, Any]:
    measured = report.measure(measured_over(reach))
    today = day_of(measured.measured_at)
    return {
        "kpis": [
            (kpi, _badge(kpi.state), display.list_url(kpi.rows.model, kpi=kpi.key))
            for kpi in measured.kpis
        ],
        "streak": measured.streak,
        "reviews": [(review, _badge(review.state)) for review in measured.reviews],
        "sweeps": charts.sweeps(reach, today),
        "due": due,
        "undated": due.months[outlook.UNDATED],
        "due_charts": [
            charts.due_by_month(due.months, today),
            charts.due_by_year(due.months, today),
        ],
    }


def _badge(state: State | ReviewState) -> str:
    return display.badge(state.label, _TONES.get(state, "plain"))
