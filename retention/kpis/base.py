"""What a KPI is, and what it is measured over."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from math import ceil
from typing import Any
from uuid import UUID

from django.db import models
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from retention.models import SweepRun, Tenant
from retention.terms import day_of

DAY = timedelta(days=1)
WINDOW = timedelta(days=30)
TIMEOUT = timedelta(hours=6)
SLOW = TIMEOUT * 0.8


class State(models.TextChoices):
    MET = "met", _("Met")
    MISSED = "missed", _("Missed")
    NO_DATA = "no_data", _("No data")


@dataclass(frozen=True, kw_only=True)
class Kpi:
    """Its texts are in the language that was active when it was measured."""

    number: int
    key: str
    name: str
    target: str
    state: State
    value: float | None  # None when there is no data
    unit: str  # percent, seconds or count
    numerator: int
    denominator: int | None  # None for a plain count
    explanation: str
    rows: QuerySet[Any]  # what is behind the figure; it runs only when it is read
    repair_by: datetime | None = None
    details: Mapping[str, float | None] = field(default_factory=dict)

    @property
    def shown(self) -> str:
        return show(self.value, self.unit)


@dataclass(frozen=True)
class View:
    """One moment, and the tenants that the reader may see. None is the whole installation."""

    now: datetime
    tenant_ids: Collection[UUID] | None

    @property
    def since(self) -> datetime:
        return self.now - WINDOW

    @property
    def today(self) -> date:
        return day_of(self.now)

    def only(self, column: str = "tenant") -> Q:
        return Q() if self.tenant_ids is None else Q(**{f"{column}__in": self.tenant_ids})

    def tenants(self) -> QuerySet[Tenant]:
        return Tenant.objects.filter(self.only("id"))

    def runs(self) -> QuerySet[SweepRun]:
        return SweepRun.objects.filter(self.only(), started_at__range=(self.since, self.now))


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.get_default_timezone())


def month_before(first: date) -> date:
    return (first - DAY).replace(day=1)


def percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None


def judge(value: float | None, *, least: float = 0, most: float = float("inf")) -> State:
    if value is None:
        return State.NO_DATA
    return State.MET if least <= value <= most else State.MISSED


def show(value: float | None, unit: str) -> str:
    if value is None:
        return str(State.NO_DATA.label)
    if unit == "percent":  # one failure in a million must not be rounded away
        return f"{min(max(value, 0.1), 99.9):.1f}%" if 0 < value < 100 else f"{value:.0f}%"
    if unit == "seconds":
        return _duration(value)
    return f"{'¥' if unit == 'yen' else ''}{value:,.0f}"


def _duration(seconds: float) -> str:
    if seconds < 60:
        return _("%(seconds).1f s") % {"seconds": seconds}
    minutes = ceil(seconds / 60)  # up, so that a miss never reads as met
    if minutes < 120:
        return _("%(minutes)d min") % {"minutes": minutes}
    return _("%(hours)d h %(minutes)d min") % {"hours": minutes // 60, "minutes": minutes % 60}
