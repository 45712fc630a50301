import json
from datetime import timedelta

import pytest

from retention import db, reconcile, slices, store
from retention.models import (
    AuditEntry,
    Job,
    Orphan,
    Receipt,
    Reconciliation,
    SweepCheckpoint,
)
from retention.reconcile import hashing, offers, prefixes, strays
from retention.storage.errors import StoreError
from tests.factories import days_from_now, make_receipt, make_receipts, make_tenant, triggers_off
from tests.reconcile.support import about, only_open, open_now, requests, resolutions
from tests.sweep.support import finals, sweep


def test_an_installation_in_order_is_checked_by_listing_alone(gcs, tenant):
    make_receipts(gcs, tenant, 2)
    sweep()
    make_receipts(gcs, tenant, 5, expires_in_days=9)
    gcs.seed("_retention/seals/1")
    gcs.requests.clear()
    run = reconcile.run()
    assert (run.receipts, run.listed, run.whole, open_now()) == (5, 5, True, set())
    assert Reconciliation.objects.get().finished_at
    assert {r.operation for r in gcs.requests} <= {"list", "download"}
    assert {r.name for r in requests(gcs, "download")} == {store.MARKER}


def test_each_disagreement_with_the_store_is_recorded_once_and_then_heals(gcs, tenant):
    missing, short, unlocked, altered, _fine = make_receipts(gcs, tenant, 5, expires_in_days=9)
    removed = gcs.get(missing.object_name)
    gcs.remove(missing.object_name)
    gcs.update(short.object_name, retain_until=days_from_now(3))
    gcs.update(unlocked.object_name, locked=False)
    gcs.update(altered.object_name, content=b"other")
    gcs.seed("領収書/a.pdf")
    reconcile.run()
    reconcile.run()
    assert open_now() == {
        *about("missing_object", missing),
        *about("lock_mismatch", short, unlocked),
        *about("content_mismatch", altered),
        ("stray_object", "領収書/"),
    }
    assert (Orphan.objects.count(), gcs.deletes) == (5, [])

    gcs.seed(**{f: getattr(removed, f) for f in ("name", "content", "generation", "retain_until")})
    gcs.update(short.object_name, retain_until=short.retention_expires_at)
    gcs.update(unlocked.object_name, locked=True)
    gcs.update(altered.object_name, content=altered.id.bytes)
    gcs.remove("領収書/a.pdf")
    assert (reconcile.run().healed, open_now(), resolutions()) == (5, set(), ["healed"] * 5)


def test_what_only_a_deep_run_sees_only_a_deep_run_closes(gcs, tenant):
    receipt, _fine = make_receipts(gcs, tenant, 2)
    forged = gcs.update(receipt.object_name, content=b"sixteen bytes...")
    with triggers_off():
        Receipt.objects.filter(id=receipt.id).update(crc32c=forged.crc32c)
    assert not any(reconcile.run().open_orphans.values())
    assert reconcile.run(deep=True).hashed == 2
    reconcile.run()
    assert open_now() == about("content_mismatch", receipt)
    gcs.update(receipt.object_name, content=receipt.id.bytes)
    with triggers_off():
        Receipt.objects.filter(id=receipt.id).update(crc32c=receipt.crc32c)
    assert reconcile.run().healed == 0
    assert reconcile.run(deep=True).healed == 1


@pytest.mark.parametrize("algorithm", ["md5", "crc32c"])
def test_an_adopted_object_is_hashed_in_its_own_algorithm(gcs, tenant, algorithm):
    receipt = make_receipt(gcs, tenant)
    receipt.checksum_algorithm = algorithm
    expected = getattr(gcs.get(receipt.object_name), algorithm)
    assert hashing.checksums([receipt]) == {receipt.id: expected}


def test_the_log_is_compared_both_ways(gcs, tenant):
    eventless, unlogged_end, _swept = make_receipts(gcs, tenant, 3)
    sweep()
    rowless, unlogged, _kept = make_receipts(gcs, tenant, 3, expires_in_days=9)
    gcs.remove(rowless.object_name)
    with triggers_off() as cursor:
        cursor.execute("DELETE FROM deletion_events WHERE receipt_id = %s", [eventless.id])
        cursor.execute("DELETE FROM receipts WHERE id = %s", [rowless.id])
        AuditEntry.objects.filter(subject_id=unlogged.id).delete()
        AuditEntry.objects.filter(subject_id=unlogged_end.id, event="receipt.destroyed").delete()
    assert reconcile.run().open_orphans["orphan_audit_row"] == 4
    assert {o.receipt_id: o.details["problem"] for o in Orphan.objects.all()} == {
        eventless.id: "destruction_without_event",
        unlogged_end.id: "event_without_entry",
        rowless.id: "intake_without_receipt",
        unlogged.id: "receipt_without_entry",
    }
    assert len({offers.describe(o).replace(o.subject, "") for o in Orphan.objects.all()}) == 4
    with triggers_off():
        Receipt.objects.bulk_create([rowless])
        AuditEntry.objects.filter(subject_id=eventless.id).delete()  # covering up heals nothing
    reconcile.run()
    assert open_now() == about("missing_object", rowless) | about(
        "orphan_audit_row", eventless, unlogged_end, unlogged
    )


def test_a_stale_checkpoint_heals_only_by_a_completed_sweep(gcs, tenant):
    sweep()
    SweepCheckpoint.objects.update(status="in_progress", last_processed_at=days_from_now(-1))
    reconcile.run()
    SweepCheckpoint.objects.update(status="failed")
    reconcile.run()
    assert open_now() == about("stale_checkpoint", tenant)
    sweep()
    reconcile.run()
    assert open_now() == set()


def test_a_404_with_an_intent_is_recovered_and_a_comeback_is_reported(gcs, tenant):
    receipt = make_receipt(gcs, tenant, disposal_intent_at=db.now())
    gcs.remove(receipt.object_name)
    reconcile.run()
    assert (finals(), open_now()) == ({receipt.id: "recovered"}, set())
    gcs.seed(receipt.object_name)
    reconcile.run()
    sweep()  # takes the row away
    reconcile.run()
    orphan = Orphan.objects.get()
    assert (orphan.tenant, orphan.details["reappeared"], orphan.status) == (tenant, True, "open")


def test_strays_make_a_bounded_number_of_orphans(gcs, tenant, monkeypatch):
    monkeypatch.setattr(strays, "MOST_PREFIXES", 2)
    store.claimed()
    own = strays.uploads_of(tenant.id)
    gcs.seed_many(["a.txt", *(f"b/{n}/x" for n in range(9)), "c/1", "d/1", "z/1", f"{own}x"])
    reconcile.run()
    found = {o.subject: (o.tenant, o.details["count"]) for o in Orphan.objects.all()}
    assert found == {"": (None, 1), "b/": (None, 9), "*": (None, 3), own: (tenant, 1)}
    assert len(Orphan.objects.get(subject="b/").details["examples"]) == 5


def test_an_ignored_prefix_is_jumped_over_but_its_receipts_are_checked(gcs, tenant):
    gcs.config.page_size = 10
    missing, _fine = make_receipts(gcs, tenant, 2)
    gcs.remove(missing.object_name)
    gcs.seed_many([*(f"receipts/logs/{n}" for n in range(500)), "receipts0"])
    prefixes.ignore("receipts/", actor=None, note="The web tier's logs")
    reconcile.run_job(Job.objects.create(kind="reconcile"))
    assert open_now() == about("missing_object", missing) | {("stray_object", "")}
    assert len(requests(gcs, "list")) <= 4


def test_a_prefix_ignored_for_one_run_neither_heals_nor_recounts(gcs, tenant):
    gcs.seed_many(["logs/a/1", "logs/b/1"])
    reconcile.run(ignore=["logs/"])
    assert open_now() == set()
    reconcile.run()
    for prefix in ("logs/", "logs/a/"):
        reconcile.run(ignore=[prefix])
        assert only_open().details["count"] == 2


def test_one_tenant_is_reconciled_without_the_others(gcs, tenant):
    other = make_tenant("other")
    ours, adopted, moved = make_receipts(gcs, tenant, 3)
    theirs = make_receipt(gcs, other)
    for receipt in (ours, adopted, moved, theirs):
        gcs.remove(receipt.object_name)
    item = gcs.seed("old/1", adopted.id.bytes, retain_until=adopted.retention_expires_at)
    with triggers_off():
        Receipt.objects.filter(id=adopted.id).update(
            object_name="old/1", generation=item.generation
        )
        Receipt.objects.filter(id=moved.id).update(object_name="old/2")
    gcs.seed("junk/1")
    run = reconcile.run([tenant])
    assert (run.whole, open_now()) == (False, about("missing_object", ours, moved))
    assert len(requests(gcs, "list")) == 1
    assert str(tenant.id) in str(requests(gcs, "list")[0].query)
    reconcile.run()
    gcs.remove("junk/1")
    run = reconcile.run([tenant])
    assert (run.healed, sum(run.open_orphans.values()), len(open_now())) == (0, 2, 4)


@pytest.mark.parametrize(
    "fault",
    [
        lambda gcs: gcs.remove_bucket(),
        lambda gcs: gcs.remove(store.MARKER),
        lambda gcs: gcs.update(store.MARKER, content=b"someone else"),
        lambda gcs: gcs.fail("list", 503, count=None),
        lambda gcs: gcs.fail("get", 403, "forbidden", count=None),
    ],
)
def test_a_store_that_cannot_be_trusted_gives_an_error_and_no_orphans(gcs, tenant, fault):
    for receipt in make_receipts(gcs, tenant, 3):
        gcs.remove(receipt.object_name)
    fault(gcs)
    with pytest.raises(StoreError):
        reconcile.run()
    assert open_now() == set()
    assert not Reconciliation.objects.exclude(finished_at=None).exists()


def test_a_listing_that_breaks_off_is_resumed(gcs, tenant):
    gcs.config.page_size = 3
    make_receipts(gcs, tenant, 9)

    def break_once(progress):
        if progress.receipts == 2:
            gcs.fail("list", 503)

    run = reconcile.run(watch=break_once)
    assert (run.receipts, run.listed, open_now()) == (9, 9, set())


def test_the_daily_job_resumes_slice_by_slice(gcs, tenant):
    receipts = make_receipts(gcs, tenant, 7)
    gcs.remove(receipts[4].object_name)
    gcs.seed_many(f"junk/{n}" for n in range(5))
    job_id, deferrals = Job.objects.create(kind="reconcile").id, 0
    for _ in range(50):
        try:
            with slices.limited_to(-1):
                reconcile.run_job(Job.objects.get(id=job_id))
        except slices.Deferred:
            deferrals += 1
    run = Reconciliation.objects.get()
    assert 6 < deferrals < 30
    assert (run.receipts, run.listed, run.finished_at - run.started_at > timedelta()) == (7, 11, 1)
    assert open_now() == about("missing_object", receipts[4]) | {("stray_object", "junk/")}
    assert Orphan.objects.get(subject="junk/").details["count"] == 5
    assert len(json.dumps(Job.objects.get(id=job_id).payload)) < 1000
