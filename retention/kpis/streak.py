"""Whole months in a row with nothing amiss, which the launch gate counts."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import date, datetime

from django.db.models import Count, Q
from django.db.models.functions import TruncDate

from retention.kpis.base import DAY, View, midnight, month_before
from retention.kpis.sweeps import COMPLETED
from retention.models import Orphan, OrphanKind, SweepRun

GATE = 3
MOST = 12  # so that the work stays the same however old the installation is


@dataclass(frozen=True)
class Streak:
    months: int
    gate: int = GATE

    @property
    def passed(self) -> bool:
        return self.months >= self.gate

    @property
    def shown(self) -> str:
        return f"{self.months}+" if self.months == MOST else str(self.months)


def streak(view: View) -> Streak:
    created = sorted(view.tenants().values_list("created_at", flat=True))
    end = view.today.replace(day=1)
    for months in range(MOST):
        start = month_before(end)
        if not (_swept_daily(view, start, end, created) and _faultless(view, start, end)):
            return Streak(months)
        end = start
    return Streak(MOST)


def _swept_daily(view: View, start: date, end: date, created: list[datetime]) -> bool:
    """A tenant is owed a sweep from the first midnight after it was added."""
    if not bisect_left(created, midnight(start)):
        return False
    day = TruncDate("finished_at")
    runs = SweepRun.objects.filter(
        view.only(),
        COMPLETED,
        started_at__range=(midnight(start - DAY), midnight(end)),
        tenant__created_at__date__lt=day,
    )
    swept = dict(runs.values_list(day).annotate(Count("tenant", distinct=True)))
    days = (start + n * DAY for n in range((end - start).days))
    return all(swept.get(each) == bisect_left(created, midnight(each)) for each in days)


def _faultless(view: View, start: date, end: date) -> bool:
    first, last = midnight(start), midnight(end)
    failed_deletes = SweepRun.objects.filter(
        view.only(), started_at__gte=first, started_at__lt=last, failed_deletes__gt=0
    )
    orphans = Orphan.objects.filter(
        view.only(),
        Q(closed_at=None) | Q(closed_at__gte=first),
        kind=OrphanKind.ORPHAN_AUDIT_ROW,
        first_seen_at__lt=last,
    )
    return not (failed_deletes.exists() or orphans.exists())
