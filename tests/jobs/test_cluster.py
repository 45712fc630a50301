"""A real `qcluster`, with its forked workers, against the test server."""

import os
import signal
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from django_q.models import OrmQ, Schedule, Task
from django_q.tasks import async_task

from retention import db as database
from retention.models import (
    Drill,
    FiscalYear,
    Job,
    LegalHold,
    Reconciliation,
    ScheduleMark,
    SweepCheckpoint,
    SweepRun,
)
from retention.outbox import queue, schedules
from retention.outbox.heartbeat import last_heartbeat
from retention.outbox.schedules import SCHEDULES
from retention.worker import wakes
from tests.factories import days_from_now, make_receipt, make_receipts, make_tenant
from tests.sweep.support import assert_fates, assert_no_alarm, sql, wait_until


@contextmanager
def cluster(manage, **env):
    process = manage.start("qcluster", env=env)
    try:
        yield process
    finally:
        process.terminate()
        log = process.communicate(timeout=15)[1]  # ends only when every child has gone too
    assert process.returncode == 0
    assert "task failed" not in log


def wait_until_done(kind):
    wait_until(f"SELECT NOT EXISTS (SELECT FROM outbox WHERE kind = '{kind}')")


def test_two_clusters_install_the_schedules_and_make_up_missed_nights_once(gcs, manage):
    tenants = [make_tenant(slug) for slug in ("acme", "busy")]
    receipts = [make_receipt(gcs, tenant) for tenant in tenants]
    ScheduleMark.objects.create(name="sweep", reached=days_from_now(-3))
    Schedule.objects.create(name="retired", func="os.getpid")
    Schedule.objects.create(name="sweep", func=wakes.FIRE, schedule_type="C", cron="0 9 * * *")
    for _ in range(2):
        async_task(wakes.FIRE, "sweep")
    async_task(wakes.FIRE)  # fails for want of its argument

    with database.alone("sweep", tenants[1].id):
        first, second = manage.start("qcluster"), manage.start("qcluster")
        try:
            wait_until("SELECT count(*) = 1 AND min(run_after) > now() FROM outbox")
            assert_fates(gcs, destroyed=receipts[:1], kept=receipts[1:])
            sql("SELECT pg_advisory_unlock_all(); UPDATE outbox SET run_after = now()")
            wait_until_done("sweep")
            wait_until("SELECT EXISTS (SELECT FROM schedule_marks WHERE name = 'heartbeat')")
        finally:
            first.terminate()
            second.terminate()
            logs = "".join(process.communicate(timeout=15)[1] for process in (first, second))

    assert_fates(gcs, destroyed=receipts)
    assert list(SweepRun.objects.values_list("trigger", flat=True)) == ["daily_sweep"] * 2
    installed = sorted(Schedule.objects.values_list("name", "cron"))
    assert installed == sorted((name, each.cron) for name, each in SCHEDULES.items())
    assert Schedule.objects.get(name="sweep").next_run.strftime("%H:%M %Z") == "15:00 UTC"
    assert last_heartbeat()
    assert '"message": "heartbeat"' in logs
    assert '"message": "task failed"' in logs
    assert not Task.objects.exists()


def test_plain_sql_holds_and_interrupted_extensions_are_seen_through(gcs, manage):
    tenant, longer = make_tenant(), make_tenant("longer")
    receipt, extended = make_receipt(gcs, tenant), make_receipt(gcs, longer)
    until = days_from_now(400)
    FiscalYear.objects.filter(tenant=longer).update(expires_at=until, due_at=until)
    queue.enqueue(queue.EXTEND_TERMS, longer.id)
    assert not OrmQ.objects.exists()
    with cluster(manage):
        wait_until_done("extend_terms")
        assert gcs.get(extended.object_name).retain_until == until

        sql("INSERT INTO legal_holds (tenant_id, reason) VALUES (%s, 'Audit')", tenant.id)
        wait_until("SELECT confirmed_at IS NOT NULL FROM legal_holds")
        assert gcs.get(receipt.object_name).temporary_hold

        sql("UPDATE legal_holds SET released_at = now() + interval '1 second'")
        wait_until_done("release_sweep")
    assert_fates(gcs, destroyed=[receipt], kept=[extended])
    hold = LegalHold.objects.get()
    assert hold.release_sweep.trigger == "hold_release_sweep"
    assert hold.release_sweep.started_at - hold.released_at > timedelta()
    assert_no_alarm()


def test_a_hold_overtakes_stuck_sweeps_and_killed_workers_are_replaced(gcs, manage):
    tenants = [make_tenant(f"t{number}") for number in range(5)]
    receipts = [make_receipt(gcs, tenant) for tenant in tenants]
    pauses = [gcs.pause("delete", after=True) for _ in range(4)]
    queue.enqueue_unless_owed(queue.SWEEP, [tenant.id for tenant in tenants])
    with cluster(manage) as process:
        for pause in pauses[:3]:
            pause.wait()
        sql("INSERT INTO legal_holds (tenant_id, reason) VALUES (%s, 'Audit')", make_tenant().id)
        wait_until("SELECT confirmed_at IS NOT NULL FROM legal_holds")
        assert SweepRun.objects.count() == 3

        os.kill(a_sweeping_child_of(process), signal.SIGKILL)
        gcs.clear_faults()
        wait_until_done("sweep")
    assert_fates(gcs, destroyed=receipts)
    assert sum(run.recovered for run in SweepRun.objects.all()) == 1
    assert_no_alarm()


def a_sweeping_child_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return int(max(children, key=lambda pid: len(list(Path(f"/proc/{pid}/task").iterdir()))))


def test_sigterm_ends_a_sweep_after_its_chunk_and_leaves_the_rest_owed(gcs, manage):
    tenant = make_tenant()
    make_receipts(gcs, tenant, 100)
    queue.enqueue(queue.SWEEP, tenant.id)
    with cluster(manage, RETENTION_MAX_WRITES_PER_SECOND=5):
        wait_until("SELECT EXISTS (SELECT FROM deletion_events)")
    assert SweepCheckpoint.objects.get().status == "failed"
    assert 0 < len(gcs.deletes) == SweepRun.objects.get().deleted < 100
    assert Job.objects.get(kind="sweep").open_starts == 0
    assert_no_alarm()


def test_the_other_schedules_reach_their_handlers(gcs, manage):
    tenant = make_tenant()
    make_receipt(gcs, tenant, expires_in_days=400)
    for name in (queue.RECONCILE, queue.DRILL, queue.WATCH):
        schedules.fire(name)
    queue.enqueue(queue.FINISH_UPLOADS, tenant.id)
    with cluster(manage):
        wait_until("SELECT NOT EXISTS (SELECT FROM outbox)")
    assert Reconciliation.objects.get().finished_at
    assert Drill.objects.count() == 1
