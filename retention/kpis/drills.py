"""The KPIs that come from the monthly drill: 6 and 7."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Min, Q, QuerySet
from django.db.models.expressions import Combinable
from django.utils.translation import gettext as _

from retention.kpis.base import Kpi, View, judge, percent
from retention.models.alerts import REPAIR_WITHIN, AlertDelivery, Drill
from retention.terms import day_of

OVERDUE_AFTER = timedelta(days=32)  # the longest month, and the day on which the next is run
RUNS_FOR = timedelta(hours=1)  # one that is still unfinished by then has died


@dataclass(frozen=True)
class _Test:
    """Two steps that each drill should get through."""

    number: int
    key: str
    name: str
    steps: Combinable
    explanation: str


def both(view: View) -> list[Kpi]:
    running = Q(finished_at=None, started_at__gt=view.now - RUNS_FOR)
    drills = Drill.objects.exclude(running).order_by("-started_at")
    confirmed = Q(alert__deliveries__confirmed_at__isnull=False)
    reached = _Test(
        number=6,
        key="drill",
        name=_("Monthly drill"),
        steps=Count("letter") + Count("alert"),
        explanation=_("Drill of %(day)s. Dead letter and alert raised: %(steps)d of 2."),
    )
    received = _Test(
        number=7,
        key="test_alert",
        name=_("Monthly test alert"),
        steps=Count("alert__deliveries", filter=confirmed),
        explanation=_("Drill of %(day)s. Channels confirmed through their link: %(steps)d of 2."),
    )
    deliveries = AlertDelivery.objects.filter(alert__in=drills.values("alert")[:1])
    latest = Drill.objects.filter(id__in=drills.values("id")[:1])
    return [_kpi(view, reached, drills, latest), _kpi(view, received, drills, deliveries)]


def _kpi(view: View, test: _Test, drills: QuerySet[Drill], rows: QuerySet[Any]) -> Kpi:
    history = list(drills.annotate(steps=test.steps).values_list("started_at", "steps"))
    last = history[0][0] if history else view.tenants().aggregate(at=Min("created_at"))["at"]
    missed_at = _failing_since(history)
    if last and last + OVERDUE_AFTER < view.now:
        steps, out_of, missed_at = 0, 2, missed_at or last + OVERDUE_AFTER
        explanation = _("No drill has run for over a month.")
    elif history:
        steps, out_of = history[0][1], 2
        explanation = test.explanation % {"day": day_of(last), "steps": steps}
    else:
        steps, out_of, explanation = 0, 0, _("No drill has run yet.")
    repair_by = missed_at + REPAIR_WITHIN if missed_at else None
    if repair_by:
        explanation += " " + _("Repair by %(day)s.") % {"day": day_of(repair_by)}
    return Kpi(
        number=test.number,
        key=test.key,
        name=test.name,
        target="100%",
        state=judge(percent(steps, out_of), least=100),
        value=percent(steps, out_of),
        unit="percent",
        numerator=steps,
        denominator=out_of,
        explanation=explanation,
        rows=rows,
        repair_by=repair_by,
    )


def _failing_since(newest_first: list[tuple[datetime, int]]) -> datetime | None:
    """Running the drill again without a repair does not move the deadline."""
    since = None
    for started_at, steps in newest_first:
        if steps == 2:
            break
        since = started_at
    return since
