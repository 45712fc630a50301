from datetime import timedelta

import pytest

from retention import db, reconcile
from retention.errors import Refused
from retention.models import AuditEntry, Receipt, User
from retention.reconcile import prefixes, resolving
from retention.storage.errors import StoreError
from tests.factories import days_from_now, make_receipt
from tests.reconcile.support import offered, only_open, open_now, resolutions, resolve
from tests.sweep.support import elsewhere, end, finals, hold, sweep


def found_with(gcs, tenant, row, **obj):
    receipt = make_receipt(gcs, tenant, **row)
    gcs.update(receipt.object_name, **obj) if obj else gcs.remove(receipt.object_name)
    reconcile.run()
    return receipt, only_open()


def assert_agreed(gcs, receipt, until):
    receipt.refresh_from_db()
    obj = gcs.get(receipt.object_name)
    assert (receipt.retention_expires_at, obj.retain_until, obj.locked) == (until, until, True)
    reconcile.run()
    assert open_now() == set()


def test_a_loss_is_recorded_once_and_its_row_waits_for_the_hold(gcs, tenant):
    receipt, orphan = found_with(gcs, tenant, {})
    held, officer = hold(tenant), User.objects.create(email="officer@example.com")
    with elsewhere(gcs) as pool:
        tries = [pool.submit(resolve, "acknowledge-loss", orphan, officer) for _ in range(2)]
    assert {type(attempt.exception()) for attempt in tries} == {type(None), Refused}
    assert (finals(), resolutions()) == ({receipt.id: "lost"}, ["acknowledge-loss"])
    assert AuditEntry.objects.get(event="receipt.lost").actor == officer
    assert not AuditEntry.objects.filter(text__contains="Ticket").exists()
    sweep()
    reconcile.run()
    assert (Receipt.objects.count(), open_now()) == (1, set())
    end(held)
    sweep()
    assert not Receipt.objects.exists()


@pytest.mark.parametrize("same_generation", [True, False])
def test_no_loss_is_recorded_of_a_document_that_is_there(gcs, tenant, same_generation):
    receipt, _orphan = found_with(gcs, tenant, {})
    fields = {"generation": receipt.generation} if same_generation else {}
    gcs.seed(receipt.object_name, receipt.id.bytes, **fields)
    with pytest.raises(Refused, match="is there" if same_generation else "same content"):
        resolve("acknowledge-loss")
    assert finals() == {}


def test_no_loss_is_recorded_on_the_word_of_a_missing_bucket(gcs, tenant):
    found_with(gcs, tenant, {})
    gcs.remove_bucket()
    with pytest.raises(StoreError):
        resolve("acknowledge-loss")
    assert finals() == {}


@pytest.mark.parametrize("fault", [{"retain_until": None}, {"locked": False}])
def test_a_lock_is_extended_to_the_rows_date(gcs, tenant, fault):
    receipt, orphan = found_with(gcs, tenant, {"expires_in_days": 9}, **fault)
    assert offered(orphan) == ["extend-lock"]
    with pytest.raises(Refused, match="offers: extend-lock"):
        resolve("acknowledge")
    resolve("extend-lock")
    assert_agreed(gcs, receipt, receipt.retention_expires_at)
    assert resolutions() == ["extend-lock"]


def test_a_longer_lock_is_adopted_in_whole_seconds(gcs, tenant):
    whole = days_from_now(50)
    receipt, _ = found_with(gcs, tenant, {}, retain_until=whole - timedelta(microseconds=250_000))
    resolve("adopt-lock")
    assert_agreed(gcs, receipt, whole)


def test_an_intent_is_cleared_only_once_the_metageneration_has_moved(gcs, tenant):
    lock, row = days_from_now(-2), {"expires_in_days": -5, "disposal_intent_at": db.now()}
    receipt, _ = found_with(gcs, tenant, row, retain_until=lock)
    before = gcs.get(receipt.object_name).metageneration
    gcs.fail("patch", 403, "forbidden")
    with pytest.raises(StoreError):
        resolve("adopt-lock")
    assert Receipt.objects.get().disposal_intent_at
    resolve("adopt-lock")
    assert_agreed(gcs, receipt, lock)
    assert not receipt.disposal_intent_at
    assert gcs.get(receipt.object_name).metageneration > before


def test_a_receipt_whose_date_has_passed_gets_a_fresh_lock(gcs, tenant):
    receipt, orphan = found_with(gcs, tenant, {}, retain_until=None)
    assert offered(orphan) == ["relock"]
    resolve("relock")
    until = gcs.get(receipt.object_name).retain_until
    assert abs(until - days_from_now(30)) < timedelta(minutes=1)
    assert_agreed(gcs, receipt, until)


def test_a_lock_that_changed_since_it_was_shown_is_not_adopted(gcs, tenant):
    receipt, _ = found_with(gcs, tenant, {}, retain_until=days_from_now(5))
    gcs.update(receipt.object_name, retain_until=(far := days_from_now(9000)))
    with pytest.raises(Refused, match="changed"):
        resolve("adopt-lock")
    assert Receipt.objects.get().retention_expires_at == receipt.retention_expires_at
    assert only_open().details["found"] == far.isoformat()


def test_an_acknowledged_mismatch_stays_closed_until_it_changes_and_is_kept(gcs, tenant):
    receipt, orphan = found_with(gcs, tenant, {}, content=b"one")
    with pytest.raises(Refused, match="note"):
        resolving.acknowledge(orphan, actor=None, note=" ")
    resolve("acknowledge")
    reconcile.run()
    assert open_now() == set()
    gcs.update(receipt.object_name, content=b"two")
    reconcile.run()
    resolve("acknowledge")
    sweep()
    assert (gcs.deletes, finals()) == ([], {})


def test_acknowledged_strays_reopen_when_others_take_their_place(gcs, tenant):
    gcs.seed_many(f"junk/{n}" for n in range(7))
    reconcile.run()
    resolve("acknowledge")
    reconcile.run()
    assert open_now() == set()
    gcs.remove("junk/6")
    gcs.seed("junk/7")
    reconcile.run()
    assert only_open().details["count"] == 7


def test_a_prefix_is_ignored_until_it_is_watched_again(gcs, tenant):
    gcs.seed("junk/1")
    reconcile.run()
    assert resolve("ignore-prefix").resolution == "ignore-prefix"
    assert reconcile.run().listed == 0
    prefixes.watch("junk/", actor=None, note="Ours after all")
    reconcile.run()
    assert open_now() == {("stray_object", "junk/")}
    assert AuditEntry.objects.filter(event__startswith="system.prefix_").count() == 2


@pytest.mark.parametrize("prefix", ["", "a\0", "a\udcff", "a\U0010ffff", "a" * 2000])
def test_an_impossible_prefix_is_refused(db, prefix):
    with pytest.raises(Refused, match="prefix"):
        reconcile.run(ignore=[prefix])
