"""Real sweepers that are killed, stopped, or overtaken by a hold."""

import pytest

from retention.holds import placing
from retention.models import AuditEntry, LegalHold, Receipt, SweepCheckpoint, SweepRun
from retention.sweep.boundary import _Attempt
from tests.factories import make_receipts, make_tenant
from tests.sweep.support import (
    assert_fates,
    assert_no_alarm,
    deleted,
    elsewhere,
    end,
    finals,
    hold,
    kill,
    names,
    sql,
    sweep,
    wait_for_a_waiter,
)


def test_a_sweeper_killed_between_delete_and_commit_leaves_one_final_event_each(gcs, manage):
    receipts = make_receipts(gcs, make_tenant(), 4)
    deleting = gcs.pause("delete", name=receipts[-1].object_name, after=True)
    sweeper = manage.start("run_sweep")
    deleting.wait()
    kill(sweeper)
    deleting.release()
    assert (deleted(gcs), finals()) == (names(receipts), {})
    assert manage("run_sweep").returncode == 0
    assert_fates(gcs, destroyed=receipts)
    assert set(finals().values()) == {"recovered"}
    assert AuditEntry.objects.filter(event="receipt.destroyed").count() == 4
    assert [run.status for run in SweepRun.objects.order_by("started_at")] == [
        "failed",
        "completed",
    ]
    assert_no_alarm()


@pytest.mark.parametrize("store_hangs", [False, True])
def test_sigterm_ends_a_sweep_as_failed_and_the_next_finishes_it(gcs, manage, store_hangs):
    receipts = make_receipts(gcs, make_tenant(), 30)
    deleting = gcs.pause("delete")
    sweeper = manage.start("run_sweep", env={"RETENTION_MAX_WRITES_PER_SECOND": 10})
    deleting.wait()
    sweeper.terminate()
    if not store_hangs:
        deleting.release()
    _, errors = sweeper.communicate(timeout=10)
    deleting.release()
    assert (sweeper.returncode, SweepCheckpoint.objects.get().status) == (1, "failed")
    assert "Traceback" not in errors
    assert len(gcs.deletes) < len(receipts)
    sql("SELECT setval('store_booked_until', 0)")
    assert sweep().clean
    assert_fates(gcs, destroyed=receipts)
    assert_no_alarm()


def test_a_hold_placed_during_a_sweep_waits_out_the_chunk_and_keeps_the_rest(
    gcs, chunks_of_two, monkeypatch
):
    monkeypatch.setattr("retention.sweep.runner.LANES", 1)
    tenant = make_tenant()
    receipts = make_receipts(gcs, tenant, 6)
    deleting = gcs.pause("delete")
    with elsewhere(gcs) as pool:
        report = pool.submit(sweep)
        deleting.wait()
        held = pool.submit(hold, tenant)
        wait_for_a_waiter()
        assert not LegalHold.objects.exists()
    assert report.result().clean
    assert_fates(gcs, destroyed=receipts[:2], kept=receipts[2:])
    assert max(delete.time for delete in gcs.deletes) < held.result().confirmed_at.timestamp()


@pytest.mark.parametrize("gate", ["_commit_intent", "_destroy"])
def test_an_unfenced_hold_placed_just_before_either_gate_keeps_everything(gcs, monkeypatch, gate):

    tenant = make_tenant()
    receipts = make_receipts(gcs, tenant, 2)
    step = getattr(_Attempt, gate)

    def overtaken(*arguments):
        placing.place(tenant, "Tax audit")
        return step(*arguments)

    monkeypatch.setattr(_Attempt, gate, overtaken)
    assert sweep().total("skipped") == 2
    assert_fates(gcs, kept=receipts)


def test_a_dead_sweepers_delete_fails_once_a_hold_is_confirmed(gcs, manage):
    tenant = make_tenant()
    receipts = make_receipts(gcs, tenant, 1)
    on_the_wire = gcs.pause("delete")
    sweeper = manage.start("run_sweep")
    on_the_wire.wait()
    kill(sweeper)
    assert manage("place_hold", "acme", "--reason", "Tax audit").returncode == 0
    # Even with the flag lifted, the metageneration has moved.
    gcs.get(receipts[0].object_name).temporary_hold = False
    on_the_wire.release()
    sweep()
    assert_fates(gcs, kept=receipts)
    assert Receipt.objects.get().disposal_intent_at is None


def test_a_hold_that_comes_too_late_names_what_was_gone(gcs, manage):
    gone, saved = make_receipts(gcs, make_tenant(), 2)
    deleting = gcs.pause("delete", name=gone.object_name, after=True)
    sweeper = manage.start("run_sweep")
    deleting.wait()
    kill(sweeper)
    result = manage("place_hold", "acme", "--reason", "Tax audit")
    gcs.clear_faults()
    assert (result.returncode, LegalHold.objects.get().found_gone) == (1, 1)
    assert gone.reference in result.stderr
    assert saved.reference not in result.stderr
    sweep()
    assert_fates(gcs, destroyed=[gone], kept=[gone, saved])
    end(LegalHold.objects.get())
    sweep()
    assert_fates(gcs, destroyed=[gone, saved])
    assert finals() == {gone.id: "recovered", saved.id: "success"}
    assert_no_alarm()
