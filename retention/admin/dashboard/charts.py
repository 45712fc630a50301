"""Bar charts for Unfold's Chart.js. Each carries its figures as a table too."""

import json
from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from django.db.models import F, Sum
from django.db.models.functions import TruncDate
from django.utils.translation import gettext as _

from retention.access import Access
from retention.kpis.base import DAY, midnight
from retention.kpis.outlook import UNDATED
from retention.models import SweepRun

DAYS, MONTHS = 90, 12
BLUE, AMBER, RED = "var(--color-primary-500)", "#d97706", "#dc2626"


class Series(NamedTuple):
    label: str
    colour: str
    values: list[int]


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    heading: str  # of the labels' column
    labels: list[str]
    series: list[Series]

    def rows(self) -> list[tuple[str, list[str]]]:
        """Those that have anything in them."""
        columns = zip(self.labels, *(each.values for each in self.series), strict=True)
        return [(label, [f"{n:,}" for n in row]) for label, *row in columns if any(row)]

    def data(self) -> str:
        sets = [
            {"label": s.label, "backgroundColor": s.colour, "data": s.values} for s in self.series
        ]
        return json.dumps({"labels": self.labels, "datasets": sets})

    def options(self) -> str:
        ticks = {"color": "#8b93a1", "precision": 0, "maxRotation": 0, "autoSkipPadding": 16}
        axis = {"stacked": True, "ticks": ticks}
        legend = {"display": len(self.series) > 1, "align": "end"}
        return json.dumps(
            {
                "animation": False,
                "maintainAspectRatio": False,
                "maxBarThickness": 36,
                "interaction": {"mode": "index", "intersect": False},
                "plugins": {"legend": legend | {"labels": {"boxWidth": 12, "color": "#8b93a1"}}},
                "scales": {"x": axis | {"grid": {"display": False}}, "y": axis},
            }
        )


def sweeps(reach: Access, today: date) -> Chart:
    days = [today - n * DAY for n in reversed(range(DAYS))]
    runs = reach.visible(SweepRun).filter(started_at__gte=midnight(days[0]))
    sums = runs.values_list(TruncDate("started_at")).annotate(
        gone=Sum(F("destroyed") + F("recovered")),
        kept=Sum(F("held") + F("locked")),
        bad=Sum("failed"),
    )
    by_day = {day: counts for day, *counts in sums}
    kinds = [(_("Destroyed"), BLUE), (_("Kept"), AMBER), (_("Failed"), RED)]
    series = [
        Series(label, colour, [by_day[day][n] if day in by_day else 0 for day in days])
        for n, (label, colour) in enumerate(kinds)
    ]
    return Chart("sweeps", _("Receipts swept in 90 days"), _("Day"), list(map(str, days)), series)


def due_by_month(months: Counter[str], today: date) -> Chart:
    steps = (divmod(today.month - 1 + n, 12) for n in range(MONTHS))
    labels = [f"{today.year + years}-{month + 1:02}" for years, month in steps]
    return _due("months", _("Falling due, by month"), _("Month"), labels, months)


def due_by_year(months: Counter[str], today: date) -> Chart:
    years = Counter[str]()
    for month, count in months.items():
        years[month[:4]] += count
    last = max((int(year) for year in years if year != UNDATED), default=0)
    labels = [str(year) for year in range(today.year, max(last, today.year) + 1)]
    return _due("years", _("Falling due, by year"), _("Year"), labels, years)


def _due(key: str, title: str, heading: str, labels: list[str], counts: Counter[str]) -> Chart:
    values = [counts[label] for label in labels]
    if earlier := sum(n for label, n in counts.items() if UNDATED < label < labels[0]):
        labels, values = [_("Earlier"), *labels], [earlier, *values]
    return Chart(key, title, heading, labels, [Series(_("Receipts"), BLUE, values)])
