"""Guards that stand behind other guards, so that only a test aimed at each misses it."""

from datetime import date

import pytest
from django.db import OperationalError

from retention import absences, store
from retention import db as database
from retention.accounts import withdrawing
from retention.audit import disposals
from retention.classifier import Classifier, ForeignStore
from retention.holds import fences, placing, releasing
from retention.models import Clock, DeleteStatus, FiscalYear, Receipt
from retention.objects import found, look_up
from retention.sweep import boundary
from retention.tenants import extending
from tests.console.support import make_user
from tests.factories import make_receipt, make_tenant
from tests.schema.test_guards import refusal
from tests.sweep.support import (
    assert_fates,
    calls,
    elsewhere,
    end,
    finals,
    hold,
    orphans,
    sql,
    sweep,
    wait_for_a_waiter,
)
from tests.withdrawal.support import deletion_events, due, erase

REFUSED = {
    "DELETE FROM users": "never deleted",
    "DELETE FROM seals": "append-only",
    "UPDATE receipts SET former_dates = '{}'": "lengthened",
    "UPDATE tenants SET kind = 'sole', year_end_month = 12": "kind of a tenant",
    "UPDATE fiscal_years SET tenant_id = gen_random_uuid()": "cannot change its tenant",
    "INSERT INTO legal_hold_placements (hold_id, receipt_id)"
    " SELECT h.id, r.id FROM legal_holds h, receipts r": "same tenant",
}


@pytest.fixture
def tenant(gcs):
    return make_tenant()


@pytest.fixture
def receipt(gcs, tenant):
    return make_receipt(gcs, tenant)


def as_after_a_crash():
    Receipt.objects.update(disposal_intent_at=Clock())


def test_plain_sql_cannot_break_these_rules_either(receipt):
    Receipt.objects.update(transaction_date=date(2012, 7, 1))
    placing.place(make_tenant("other"), "Tax audit")
    answers = {statement: refusal(statement) for statement in REFUSED}
    assert {s: answer for s, answer in answers.items() if REFUSED[s] not in answer} == {}


def test_another_tenants_year_makes_nothing_due(gcs, tenant, receipt):
    make_tenant("other")
    FiscalYear.objects.filter(tenant=tenant).delete()
    sweep()
    assert_fates(gcs, kept=[receipt])


def test_an_assumed_date_in_a_later_year_keeps_a_receipt(gcs, tenant):
    dates = {"transaction_date": date(2013, 3, 1), "assumed_received_on": date(2013, 4, 30)}
    receipt = make_receipt(gcs, tenant, received_on=None, **dates)
    sweep()
    assert_fates(gcs, kept=[receipt])


def test_a_longer_term_set_in_plain_sql_keeps_at_once(gcs):
    receipt = make_receipt(gcs, make_tenant(term_years=7))
    sql("UPDATE tenants SET term_years = 10")
    sweep()
    assert_fates(gcs, kept=[receipt])


def test_a_release_that_is_still_to_come_frees_nothing_even_unfenced(gcs, tenant, receipt):
    releasing.release(placing.place(tenant, "Tax audit"), "Closed")
    assert not Receipt.objects.unheld().exists()
    sweep()
    assert_fates(gcs, kept=[receipt])


def test_a_reprieve_that_moves_no_lock_still_fails_a_delete_on_the_wire(gcs, tenant, receipt):
    as_after_a_crash()
    sql("UPDATE fiscal_years SET due_at = now() + interval '1 day'")
    extending.extend(tenant)
    assert gcs.get(receipt.object_name).metageneration > 1
    assert Receipt.objects.get().disposal_intent_at is None


def test_the_gate_locks_its_rows_but_not_for_ever(tenant, receipt):
    with elsewhere() as pool, boundary.gate(tenant.id, [receipt.id]) as passed:
        assert list(passed) == [receipt]
        with pytest.raises(OperationalError, match="could not obtain lock"):
            pool.submit(sql, "SELECT FROM receipts FOR UPDATE NOWAIT").result()
        assert sql("SHOW idle_in_transaction_session_timeout") == [("1min",)]


def test_no_delete_is_sent_once_its_intent_was_cleared(gcs, receipt, monkeypatch):
    destroy = boundary._Attempt._destroy

    def overtaken(*arguments):
        Receipt.objects.update(disposal_intent_at=None)
        destroy(*arguments)

    monkeypatch.setattr(boundary._Attempt, "_destroy", overtaken)
    sweep()
    assert calls(gcs, "delete", receipt) == 0


def test_a_refused_delete_leaves_an_earlier_intent_whose_delete_may_yet_land(gcs, receipt):
    as_after_a_crash()
    gcs.fail("delete", 403)
    sweep()
    gcs.remove(receipt.object_name)
    sweep()
    assert (finals(), orphans()) == ({receipt.id: "recovered"}, set())


def test_a_new_intent_forgets_a_lifted_fence(gcs, tenant, receipt):
    end(hold(tenant))
    gcs.fail("delete", 503, count=None)
    boundary.dispose(
        tenant.sweep_runs.create(trigger="daily_sweep"), store.configured().describe(), [receipt.id]
    )
    receipt.refresh_from_db()
    assert receipt.disposal_intent_at
    assert receipt.fenced_by is None


def test_an_absence_that_is_explained_twice_is_recorded_once(gcs, tenant, receipt):
    as_after_a_crash()
    gcs.remove(receipt.object_name)
    recovered = [absences.explain(tenant.id, [receipt.id]).recovered for _ in range(2)]
    assert recovered == [[receipt], []]


def test_a_crashed_delete_is_recorded_though_its_receipt_is_no_longer_due(gcs, receipt):
    as_after_a_crash()
    gcs.remove(receipt.object_name)
    sql("UPDATE tenants SET status = 'suspended'")
    sweep()
    assert finals() == {receipt.id: "recovered"}


@pytest.mark.parametrize("flag", ["temporary_hold", "event_based_hold"])
def test_the_store_is_never_asked_to_delete_a_held_object(gcs, receipt, flag):
    gcs.update(receipt.object_name, **{flag: True})
    sweep()
    assert calls(gcs, "delete", receipt) == 0


def test_no_404_is_believed_from_a_store_that_loses_its_marker_mid_sweep(gcs, receipt):
    as_after_a_crash()
    checking = gcs.pause("get", name=receipt.object_name)
    with elsewhere(gcs) as pool:
        pool.submit(sweep)
        checking.wait()
        for name in gcs.names():
            gcs.remove(name)
    assert_fates(gcs, kept=[receipt])


def test_a_hold_writes_nothing_to_a_foreign_store(gcs, tenant, receipt):
    gcs.update(store.MARKER, content=b"another installation")
    with pytest.raises(ForeignStore):
        hold(tenant)
    assert calls(gcs, "patch", receipt) == 0


def test_an_object_with_an_intent_is_fenced_though_its_lock_is_far_from_its_end(gcs, tenant):
    receipt = make_receipt(gcs, tenant, expires_in_days=400)
    as_after_a_crash()
    hold(tenant)
    assert gcs.get(receipt.object_name).temporary_hold


def test_a_fence_that_another_hold_still_needs_stays(gcs, tenant, receipt):
    end(hold(tenant))
    placing.place(tenant, "Litigation")
    fences.take_down(tenant.id, found(look_up([receipt], Classifier())), Classifier())
    assert gcs.get(receipt.object_name).temporary_hold


def test_a_sweep_fences_a_later_arrival(gcs, tenant):
    store.claimed()
    hold(tenant)
    receipt = make_receipt(gcs, tenant, expires_in_days=29)
    sweep()
    assert gcs.get(receipt.object_name).temporary_hold


def test_a_plain_delete_waits_for_a_hold_that_is_being_placed(tenant, receipt):
    disposals.record_final([receipt], DeleteStatus.LOST)
    with elsewhere() as pool, database.locked("hold", tenant.id):
        answer = pool.submit(refusal, "DELETE FROM receipts")
        wait_for_a_waiter()
        placing.place(tenant, "Tax audit")
    assert "under a hold" in answer.result()


def test_deleting_a_year_waits_for_the_chunk_in_flight(tenant):
    with elsewhere() as pool, database.locked("hold", tenant.id, shared=True):
        deleting = pool.submit(sql, "DELETE FROM fiscal_years")
        wait_for_a_waiter()
        assert not deleting.done()


def test_an_account_is_erased_once(db):
    user = due(make_user())
    assert [erase(), erase()] == [1, 0]
    assert deletion_events(user) == ["requested", "executed"]


def test_erasure_waits_for_a_hold_that_is_being_placed(db):
    user = due(make_user())
    with elsewhere() as pool, database.locked("hold", None):
        erased = pool.submit(erase)
        wait_for_a_waiter()
        withdrawing.place_hold(user, "Litigation")
    assert erased.result() == 0
