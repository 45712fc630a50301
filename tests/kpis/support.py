from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from retention.kpis.report import measure
from retention.models import DeadLetter, DeadLetterHit, SweepRun
from tests.factories import make_tenant

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def jst(*parts):
    return datetime(*parts, tzinfo=ZoneInfo("Asia/Tokyo"))


NOW = jst(2026, 5, 10, 12)


def old_tenant(slug="acme"):
    return make_tenant(slug, created_at=jst(2024, 1, 1))


def run(tenant, at=NOW - HOUR, took=MINUTE, status="completed", **counts):
    finished_at = None if status == "in_progress" else at + took
    times = {"started_at": at, "finished_at": finished_at}
    return SweepRun.objects.create(
        tenant=tenant, trigger="daily_sweep", status=status, **times, **counts
    )


def letter(cause, tenant=None, at=NOW - DAY):
    seen = {"last_seen_at": at}
    made = DeadLetter.objects.create(cause=cause, error_class="unknown", first_seen_at=at, **seen)
    DeadLetterHit.objects.create(letter=made, tenant=tenant, work="sweep", **seen)
    return made


def kpi(number, tenant_ids=None, now=NOW):
    return next(each for each in measure(tenant_ids, now=now).kpis if each.number == number)


def verdict(number, tenant_ids=None, now=NOW):
    found = kpi(number, tenant_ids, now)
    return found.state, found.numerator, found.denominator
