"""Every figure at once."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from retention import db
from retention.kpis import drills, incidents, reviews, sweeps
from retention.kpis.base import Kpi, View
from retention.kpis.streak import Streak, streak


@dataclass(frozen=True)
class Report:
    measured_at: datetime
    kpis: list[Kpi]
    streak: Streak
    reviews: list[reviews.Review]


def measure(tenant_ids: Collection[UUID] | None = None, *, now: datetime | None = None) -> Report:
    """For the whole installation, or for some tenants and with nothing of any other.

    The drill's KPIs and the review triggers belong to the installation, so tenants get neither.
    """
    view = view_of(tenant_ids, now)
    with timezone.override(timezone.get_default_timezone()):  # days are JST, whoever asks
        figures = kpis(view)
        triggers = _reviews(view, {kpi.key: kpi for kpi in figures}) if tenant_ids is None else []
        return Report(view.now, figures, streak(view), triggers)


def view_of(tenant_ids: Collection[UUID] | None, now: datetime | None = None) -> View:
    return View(now or db.now(), tenant_ids)


def kpis(view: View) -> list[Kpi]:
    return [
        sweeps.completion(view),
        sweeps.delete_success(view),
        incidents.dead_letters(view),
        sweeps.sweep_time(view),
        sweeps.error_shares(view),
        *(drills.both(view) if view.tenant_ids is None else ()),
        incidents.release_delay(view),
        incidents.orphan_rows(view),
    ]


def _reviews(view: View, by_key: dict[str, Kpi]) -> list[reviews.Review]:
    return [
        reviews.timeouts(view),
        reviews.silence(view),
        reviews.median_time(by_key["sweep_time_p95"]),
        reviews.unknown_share(by_key["unknown_errors"]),
        reviews.cost(),
        reviews.tenants(view),
    ]
