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
    view = View(now or db.now(), tenant_ids)
    with timezone.override(timezone.get_default_timezone()):  # days are JST, whoever asks
        time, errors = sweeps.sweep_time(view), sweeps.error_shares(view)
        whole = tenant_ids is None
        kpis = [
            sweeps.completion(view),
            sweeps.delete_success(view),
            incidents.dead_letters(view),
            time,
            errors,
            *(drills.both(view) if whole else ()),
            incidents.release_delay(view),
            incidents.orphan_rows(view),
        ]
        return Report(view.now, kpis, streak(view), _reviews(view, time, errors) if whole else [])


def _reviews(view: View, time: Kpi, errors: Kpi) -> list[reviews.Review]:
    return [
        reviews.timeouts(view),
        reviews.silence(view),
        reviews.median_time(time),
        reviews.unknown_share(errors),
        reviews.cost(),
        reviews.tenants(view),
    ]
