"""Chunks, checkpoints, slices, and what a run records about itself."""

from datetime import timedelta

import pytest
from django.db import transaction

from retention import db as database
from retention import slices, tasks
from retention.models import Job, SweepCheckpoint, SweepRun
from tests.factories import days_from_now, make_receipt, make_receipts, make_tenant
from tests.sweep.support import (
    assert_fates,
    assert_no_alarm,
    elsewhere,
    failing_evidence,
    finals,
    letters,
    orphans,
    sql,
    sweep,
)


def test_a_failure_at_the_end_of_a_chunk_costs_only_that_receipt(gcs, chunks_of_two):
    receipts = make_receipts(gcs, make_tenant(), 7)
    last = receipts[-1]
    unlucky = receipts.pop(3)
    gcs.fail("delete", 403, name=unlucky.object_name)
    sweep()
    assert_fates(gcs, destroyed=receipts, kept=[unlucky])
    checkpoint = SweepCheckpoint.objects.get()
    assert (checkpoint.status, checkpoint.last_processed_receipt_id) == ("completed", last.id)


@pytest.mark.parametrize(("status", "first"), [("failed", 2), ("in_progress", 2), ("completed", 0)])
def test_an_unfinished_run_resumes_past_its_cursor_and_wraps_around(
    gcs, chunks_of_two, monkeypatch, status, first
):
    monkeypatch.setattr("retention.sweep.runner.LANES", 1)
    tenant = make_tenant()
    receipts = make_receipts(gcs, tenant, 6)
    SweepCheckpoint.objects.create(
        tenant=tenant, status=status, last_processed_receipt_id=receipts[1].id
    )
    assert sweep().clean
    in_order = [receipt.object_name for receipt in receipts[first:] + receipts[:first]]
    assert [delete.name for delete in gcs.deletes] == in_order


@pytest.mark.parametrize("origin", [0, 2, 6])
def test_time_slices_carry_on_one_run_and_meet_each_receipt_once(gcs, chunks_of_two, origin):
    tenant = make_tenant()
    receipts = make_receipts(gcs, tenant, 7)
    SweepCheckpoint.objects.create(
        tenant=tenant, status="failed", last_processed_receipt_id=receipts[origin].id
    )
    locked = [receipts.pop(4), receipts.pop(1)]
    for receipt in locked:
        gcs.update(receipt.object_name, retain_until=days_from_now(5))
    with slices.limited_to(0):
        endings = [sweep().tenants[0].status for _ in range(4)]
    assert endings == ["paused", "paused", "paused", "completed"]
    assert_fates(gcs, destroyed=receipts, kept=locked)
    run = SweepRun.objects.get()
    assert (run.status, run.selected, run.destroyed, run.locked) == ("completed", 7, 5, 2)


def test_tenants_take_turns_until_all_are_done(gcs, chunks_of_two, monkeypatch):
    monkeypatch.setattr("retention.sweep.runner.TURN_SECONDS", 0)
    monkeypatch.setattr("retention.sweep.runner.SIDE_BY_SIDE", 1)
    large, small = make_receipts(gcs, make_tenant("a"), 6), make_receipt(gcs, make_tenant("b"))
    assert sweep().clean
    assert_fates(gcs, destroyed=[*large, small])
    assert gcs.deletes[2].name == small.object_name


def test_a_busy_tenant_is_left_alone_and_owed_a_sweep(gcs):
    busy, free = make_tenant("busy"), make_tenant("free")
    waiting, due = make_receipt(gcs, busy), make_receipt(gcs, free)
    with database.alone("sweep", busy.id):
        report = tasks.sweep_and_relay([busy, free], lambda _: None)
    assert [each.status for each in report.tenants] == ["busy", "completed"]
    assert not report.clean
    assert_fates(gcs, destroyed=[due], kept=[waiting])
    assert list(Job.objects.values_list("kind", "tenant")) == [("sweep", busy.id)]


def test_one_tenants_failure_does_not_stop_the_next(gcs, monkeypatch):
    monkeypatch.setattr("retention.sweep.runner.SIDE_BY_SIDE", 1)
    broken, sound = make_tenant("broken"), make_tenant("sound")
    stuck, due = make_receipt(gcs, broken), make_receipt(gcs, sound)
    with failing_evidence("22012", when=f"NEW.tenant_id = '{broken.id}'"):
        assert [each.status for each in sweep().tenants] == ["failed", "completed"]
    assert (finals(), broken.checkpoint.status) == ({due.id: "success"}, "failed")
    assert letters() == [("unknown:DataError:22012", "unknown")]
    assert sweep().clean
    assert finals() == {due.id: "success", stuck.id: "recovered"}
    assert_no_alarm()


@pytest.mark.parametrize(
    ("status", "minutes", "stale"),
    [("in_progress", 479, False), ("in_progress", 480, True), ("failed", 600, False)],
)
def test_a_checkpoint_in_progress_for_eight_hours_is_an_orphan(gcs, status, minutes, stale):
    tenant = make_tenant()
    receipt = make_receipt(gcs, tenant)
    then = database.now() - timedelta(minutes=minutes)
    SweepCheckpoint.objects.create(tenant=tenant, status=status, last_processed_at=then)
    assert sweep().clean != stale
    assert orphans() == ({("stale_checkpoint", None)} if stale else set())
    assert_fates(gcs, destroyed=[receipt])


def test_a_run_records_its_outcomes_errors_and_latency(gcs):
    _sound, flaky, denied, odd, locked, held = make_receipts(gcs, make_tenant(), 6)
    gcs.config.latency = 0.02
    gcs.fail("delete", 503, name=flaky.object_name, count=2)
    gcs.fail("delete", 403, name=denied.object_name)
    gcs.fail("delete", 400, name=odd.object_name)
    gcs.update(locked.object_name, retain_until=days_from_now(5))
    gcs.update(held.object_name, temporary_hold=True)
    sweep()
    run = SweepRun.objects.get()
    assert (run.selected, run.destroyed, run.held, run.locked, run.failed) == (6, 2, 1, 1, 2)
    assert (run.transient_errors, run.permanent_errors, run.unknown_errors) == (2, 1, 1)
    assert run.failed_deletes == 2
    assert 20 <= run.latency_p50_ms <= run.latency_p99_ms
    assert run.started_at < run.finished_at


def test_connections_share_one_rate_limit_whatever_their_transactions_do(db):
    def book(seconds):
        return database.scalar("SELECT book_store_turn(%s)", seconds)

    sql("SELECT setval('store_booked_until', 0)")
    try:
        with elsewhere() as pool, transaction.atomic():
            assert book(100) == 0
            assert 90 < pool.submit(book, 100).result(timeout=10) <= 100
            transaction.set_rollback(True)
        assert 190 < book(1000) <= 200
        assert book(0) == 0  # so far ahead, the clock must have been set back
    finally:
        sql("SELECT setval('store_booked_until', 0)")


def test_a_sweep_books_its_deletes_against_the_rate_limit(gcs):
    make_receipts(gcs, make_tenant(), 2)
    sql("SELECT setval('store_booked_until', 0)")
    sweep()
    assert database.scalar("SELECT last_value FROM store_booked_until") > 0
