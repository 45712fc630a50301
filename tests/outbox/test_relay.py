"""Owed work: what plain SQL owes, and what becomes of a job that fails."""

import sys
from datetime import date

import pytest
from django.db import transaction

from retention import db as database
from retention import handlers, tasks
from retention.holds import placing
from retention.models import AuditEntry, Job, LegalHold, SweepRun
from retention.outbox import queue
from tests.factories import make_receipt, make_tenant
from tests.sweep.support import assert_fates, elsewhere, end, hold, let_the_delay_pass, letters, sql


def test_plain_sql_places_widens_and_releases_a_hold(gcs):
    tenant, july = make_tenant(), date(2012, 7, 1)
    first, second = (
        make_receipt(gcs, tenant),
        make_receipt(gcs, tenant, transaction_date=july, received_on=july),
    )

    def fenced():
        assert LegalHold.objects.get().confirmed_at is None
        assert tasks.relay() == 0
        assert LegalHold.objects.get().confirmed_at
        return {r.id for r in (first, second) if gcs.get(r.object_name).temporary_hold}

    sql(
        "INSERT INTO legal_holds (tenant_id, reason, scope, date_to)"
        " VALUES (%s, 'Audit', 'range', '2012-06-30')",
        tenant.id,
    )
    assert fenced() == {first.id}
    assert AuditEntry.objects.get(event="hold.placed").details["by_sql"]
    sql("UPDATE legal_holds SET date_to = '2012-07-01'")
    assert fenced() == {first.id, second.id}
    sql("UPDATE legal_holds SET released_at = now()")
    assert tasks.relay() == 0
    assert_fates(gcs, destroyed=[first, second])
    assert SweepRun.objects.get().trigger == "hold_release_sweep"
    assert not Job.objects.exists()


def test_a_release_that_is_rolled_back_owes_nothing(gcs):
    held = hold(make_tenant())
    with transaction.atomic():
        end(held)
        assert Job.objects.filter(kind="release_sweep").exists()
        transaction.set_rollback(True)
    assert not Job.objects.filter(kind="release_sweep").exists()


@pytest.mark.parametrize(("status", "tries"), [(503, 4), (403, 1)])
def test_a_failing_job_becomes_a_dead_letter_and_is_still_done_in_the_end(gcs, status, tries):
    tenant = make_tenant()
    make_receipt(gcs, tenant)
    placing.place(tenant, "Tax audit")
    gcs.fail("patch", status, count=None)
    for _ in range(tries):
        assert letters() == []
        assert [tasks.relay(), tasks.relay()] == [1, 0]  # the second finds it not yet due
        let_the_delay_pass()
    assert len(letters()) == 1
    gcs.clear_faults()
    assert tasks.relay() == 0
    assert LegalHold.objects.get().confirmed_at
    assert (letters(), Job.objects.count()) == ([], 0)


def test_a_job_that_another_worker_has_claimed_is_left_to_it(gcs):
    tenant = make_tenant()
    receipt = make_receipt(gcs, tenant)
    job = queue.enqueue(queue.SWEEP, tenant.id)
    with elsewhere() as pool, database.alone("job", job.id):
        pool.submit(tasks.relay).result()
    assert_fates(gcs, kept=[receipt])
    tasks.relay()
    assert_fates(gcs, destroyed=[receipt])
    assert not Job.objects.exists()


def test_a_release_sweep_that_finds_the_tenant_busy_stays_owed(gcs):
    tenant = make_tenant()
    receipt = make_receipt(gcs, tenant)
    end(hold(tenant))
    with database.alone("sweep", tenant.id):
        assert tasks.relay() == 0
    assert_fates(gcs, kept=[receipt])
    let_the_delay_pass()
    tasks.relay()
    assert_fates(gcs, destroyed=[receipt])


def test_a_job_that_keeps_killing_its_worker_becomes_a_dead_letter(gcs, monkeypatch):
    tenant = make_tenant()
    queue.enqueue(queue.EXTEND_TERMS, tenant.id)
    with monkeypatch.context() as patch:
        patch.setitem(handlers.HANDLERS, queue.EXTEND_TERMS, lambda _job: sys.exit())
        for _ in range(4):
            with pytest.raises(SystemExit):
                tasks.relay()
        assert tasks.relay() == 1
    assert letters() == [("unknown:WorkerDied", "unknown")]
    let_the_delay_pass()
    assert (tasks.relay(), letters()) == (0, [])


def test_a_release_sweep_that_fails_is_tried_again_within_a_minute(gcs):
    tenant = make_tenant()
    receipt = make_receipt(gcs, tenant)
    end(hold(tenant))
    gcs.fail("download", 503, count=None)
    Job.objects.filter(kind=queue.CONFIRM_HOLD).delete()
    assert tasks.relay() == 1
    wait = Job.objects.get(kind=queue.RELEASE_SWEEP).run_after - database.now()
    assert 0 < wait.total_seconds() <= 60
    gcs.clear_faults()
    let_the_delay_pass()
    assert tasks.relay() == 0
    assert_fates(gcs, destroyed=[receipt])


def test_a_sweep_with_no_worker_retries_a_passing_failure_and_starts_no_other_schedule(gcs):
    tenant = make_tenant()
    make_receipt(gcs, tenant)
    placing.place(tenant, "Tax audit")
    gcs.fail("patch", 503, count=8)  # the first try's own retries, and the second's
    assert tasks.sweep_and_relay([tenant], lambda _: None).clean
    assert LegalHold.objects.get().confirmed_at
    assert (letters(), Job.objects.count()) == ([], 0)
