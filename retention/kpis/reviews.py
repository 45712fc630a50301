"""The six review triggers: signs that the way the installation is set up needs another look."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from itertools import count
from uuid import UUID

from django.conf import settings
from django.db import models
from django.db.models import Count, F, Max, Min, Q
from django.db.models.functions import TruncDate
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention import store
from retention.kpis import sweeps
from retention.kpis.base import DAY, SLOW, TIMEOUT, Kpi, View, show
from retention.kpis.incidents import real_letters
from retention.models import MonthlyCost, SweepRun
from retention.terms import day_of

LARGEST_TENANT = 500_000
LATE_DAYS = 3
QUIET_DAYS = 30
MOST_YEN = 2 * 1500
MOST_TENANTS = 250


class ReviewState(models.TextChoices):
    CLEAR = "clear", gettext_lazy("Clear")
    FIRED = "fired", gettext_lazy("Review needed")
    NO_DATA = "no_data", gettext_lazy("No data")


@dataclass(frozen=True, kw_only=True)
class Review:
    number: int
    key: str
    name: str
    threshold: str
    fired: bool
    value: float | None
    unit: str
    advice: str  # what to do once it has fired
    remark: str = ""  # more of what was measured

    @property
    def state(self) -> ReviewState:
        if self.fired:
            return ReviewState.FIRED
        return ReviewState.NO_DATA if self.value is None else ReviewState.CLEAR

    @property
    def shown(self) -> str:
        return show(self.value, self.unit)


def timeouts(view: View) -> Review:
    days = _days_unfinished(view) if view.runs().exists() else None
    projected = _projected_seconds(view)
    return Review(
        number=1,
        key="timeouts",
        name=_("Days in a row that a sweep did not finish in time"),
        threshold=_("≥ %(days)d, or projected > %(time)s")
        % {"days": LATE_DAYS, "time": show(SLOW.total_seconds(), "seconds")},
        fired=(days or 0) >= LATE_DAYS or (projected or 0) > SLOW.total_seconds(),
        value=days,
        unit="count",
        advice=_("Find what holds the sweep up, and decide within 14 days how to split the work."),
        remark=_("Projected for %(receipts)s receipts: %(time)s.")
        % {"receipts": f"{LARGEST_TENANT:,}", "time": show(projected, "seconds")}
        if projected
        else "",
    )


def _days_unfinished(view: View) -> int:
    """The longest run of such days that any tenant has up to today or yesterday."""
    in_time = sweeps.COMPLETED & Q(finished_at__lte=F("started_at") + TIMEOUT)
    late = (
        view.runs()
        .exclude(sweeps.RUNNING & Q(started_at__gt=view.now - TIMEOUT))
        .values_list("tenant", TruncDate("started_at"))
        .alias(good=Count("id", filter=in_time))
        .annotate(ended=Max(sweeps.ENDED))
        .filter(good=0)
    )
    days: dict[UUID, set[date]] = defaultdict(set)
    for tenant_id, first, ended in late:
        overrun = (day_of(ended - TIMEOUT) - first).days  # one run may outlast several days
        days[tenant_id] |= {first + n * DAY for n in range(max(overrun, 0) + 1)}
    ends = (view.today, view.today - DAY)
    lengths = (_run_length(own, end) for own in days.values() for end in ends)
    return max(lengths, default=0)


def _run_length(days: set[date], end: date) -> int:
    return next(n for n in count() if end - n * DAY not in days)


def _projected_seconds(view: View) -> float | None:
    """With one chunk of deletes in flight at a time, each as slow as the worst p99."""
    p99: int | None = view.runs().aggregate(worst=Max("latency_p99_ms"))["worst"]
    if p99 is None:
        return None
    rate: int = settings.RETENTION_MAX_WRITES_PER_SECOND
    return LARGEST_TENANT * max(p99 / 1000 / store.chunk_size(), 1 / rate if rate else 0)


def silence(view: View) -> Review:
    last = real_letters().aggregate(at=Max("last_seen_at"))["at"]
    since = last or SweepRun.objects.aggregate(at=Min("started_at"))["at"]
    days = max((view.now - since).days, 0) if since else None
    return Review(
        number=2,
        key="no_dead_letters",
        name=_("Days without a dead letter"),
        threshold=f"≥ {QUIET_DAYS}",
        fired=(days or 0) >= QUIET_DAYS,
        value=days,
        unit="count",
        advice=_("Make sure that failures are not going unseen: check the latest drill."),
    )


def median_time(sweep_time: Kpi) -> Review:
    median = sweep_time.details["median_seconds"]
    return Review(
        number=3,
        key="median_sweep_time",
        name=_("Median sweep time"),
        threshold="> " + show(SLOW.total_seconds(), "seconds"),
        fired=(median or 0) > SLOW.total_seconds(),
        value=median,
        unit="seconds",
        advice=_("Add workers, or raise RETENTION_MAX_WRITES_PER_SECOND."),
    )


def unknown_share(errors: Kpi) -> Review:
    return Review(
        number=4,
        key="unknown_errors",
        name=errors.name,
        threshold=f"> {sweeps.MOST_UNKNOWN_PERCENT}%",
        fired=(errors.value or 0) > sweeps.MOST_UNKNOWN_PERCENT,
        value=errors.value,
        unit="percent",
        advice=_("Read the unknown dead letters, and have their causes classified."),
    )


def cost() -> Review:
    latest = MonthlyCost.objects.order_by("month").last()
    return Review(
        number=5,
        key="monthly_cost",
        name=_("Monthly cost"),
        threshold="> " + show(MOST_YEN, "yen"),
        fired=latest is not None and latest.yen > MOST_YEN,
        value=latest.yen if latest else None,
        unit="yen",
        advice=_("Review the number of workers, the schedules and the queues."),
        remark=_("As entered for %(month)s.") % {"month": latest}
        if latest
        else _("Enter it with record_cost."),
    )


def tenants(view: View) -> Review:
    number = view.tenants().count()
    return Review(
        number=6,
        key="tenants",
        name=_("Tenants"),
        threshold=f"≥ {MOST_TENANTS}",
        fired=number >= MOST_TENANTS,
        value=number,
        unit="count",
        advice=_("Decide whether tenants should share a queue."),
    )
