"""The dashboard's figures after five years of daily sweeps, beside one scan of every run."""

from statistics import median
from timeit import repeat

from django.db.models import Count
from django.db.models.functions import TruncDate

from benchmarks import bench
from retention import db
from retention.kpis.base import DAY, midnight
from retention.kpis.report import measure
from retention.models import SweepRun
from retention.terms import day_of
from tests.factories import make_tenant, triggers_off

DAYS = 5 * 365


def run(scale):
    with bench.fresh_bucket():
        tenants = _seed(max(1, int(250 * scale)))
        assert measure().streak.months == 12
        by_day = SweepRun.objects.values_list(TruncDate("finished_at"))
        for what, work in {
            "baseline: tenants swept by day, over every run": lambda: list(
                by_day.annotate(Count("tenant", distinct=True))
            ),
            f"KPIs, {len(tenants)} tenants, {len(tenants) * DAYS:,} runs": measure,
            "KPIs of one tenant": lambda: measure([tenants[0].id]),
        }.items():
            bench.show(what, f"{median(repeat(work, number=1, repeat=5)) * 1000:.0f} ms")


def _seed(count):
    today = midnight(day_of(db.now()))
    tenants = [make_tenant(f"t{n}", created_at=today - DAYS * DAY) for n in range(count)]
    with triggers_off() as cursor:
        for ago in reversed(range(DAYS)):
            at = today - ago * DAY
            fields = {"trigger": "daily_sweep", "status": "completed"}
            SweepRun.objects.bulk_create(
                SweepRun(tenant=t, started_at=at, finished_at=at, **fields) for t in tenants
            )
        cursor.execute("ANALYZE")
    return tenants
