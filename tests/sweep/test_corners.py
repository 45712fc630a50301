"""Corners where two of the sweep's rules meet."""

from uuid import uuid4

from retention import reconcile
from retention.holds import fences, placing
from retention.models import AuditEntry, Orphan, Receipt, ReceiptVersion, SweepRun
from retention.reconcile import resolving
from tests.factories import make_receipt, make_tenant, triggers_off
from tests.sweep.support import (
    assert_fates,
    disconnect_others,
    elsewhere,
    end,
    failing_evidence,
    finals,
    hold,
    letters,
    orphans,
    sweep,
)


def test_a_lasting_conflict_in_postgres_gets_three_retries_in_all(gcs):
    make_receipt(gcs, make_tenant())
    with failing_evidence("40P01") as tries:
        sweep()
        assert letters() == [("database_conflict", "transient")]
        assert tries() == 4


def test_an_error_that_ends_a_chunk_is_counted_in_its_run(gcs):
    make_receipt(gcs, make_tenant())
    with failing_evidence("22012"):
        sweep()
    assert SweepRun.objects.get().unknown_errors == 1


def test_a_held_object_found_missing_makes_the_run_unclean(gcs):
    tenant = make_tenant()
    hold(tenant)
    lost = make_receipt(gcs, tenant)
    gcs.remove(lost.object_name)
    report = sweep()
    assert orphans() == {("missing_object", lost.id)}
    assert not report.clean


def test_a_later_hold_and_its_release_leave_an_unknown_holds_fence(gcs):
    tenant = make_tenant()
    receipt = make_receipt(gcs, tenant)
    gcs.update(receipt.object_name, temporary_hold=True, metadata={fences.OURS: str(uuid4())})
    end(hold(tenant))
    sweep()
    assert_fates(gcs, kept=[receipt])


def test_a_hold_that_someone_sets_while_we_fence_is_not_taken_for_ours(gcs):
    tenant = make_tenant()
    receipt = make_receipt(gcs, tenant)
    fencing = gcs.pause("patch")
    with elsewhere(gcs) as pool:
        held = pool.submit(hold, tenant)
        fencing.wait()
        gcs.update(receipt.object_name, temporary_hold=True)
    end(held.result())
    sweep()
    assert_fates(gcs, kept=[receipt])


def test_a_delete_that_was_refused_does_not_excuse_a_later_disappearance(gcs):
    receipt = make_receipt(gcs, make_tenant())
    gcs.fail("delete", 403)
    sweep()
    gcs.remove(receipt.object_name)
    sweep()
    assert (finals(), orphans()) == ({}, {("missing_object", receipt.id)})


def test_sigterm_ends_a_sweep_that_hangs_on_confirming_a_hold(gcs, manage):
    tenant = make_tenant()
    make_receipt(gcs, tenant)
    placing.place(tenant, "Tax audit")
    fencing = gcs.pause("patch")
    sweeper = manage.start("run_sweep")
    fencing.wait()
    sweeper.terminate()
    assert sweeper.wait(timeout=10) == 1


def test_a_versions_digest_is_the_same_once_it_is_read_back(gcs):
    receipt = make_receipt(gcs, make_tenant(), amount=1100)
    logged = AuditEntry.objects.get().details["digest"]
    assert ReceiptVersion.objects.get().digest(receipt.reference) == logged


def test_a_sweep_that_outlived_a_database_restart_still_reports(gcs, manage):
    receipt = make_receipt(gcs, make_tenant())
    deleting = gcs.pause("delete")
    sweeper = manage.start("run_sweep")
    deleting.wait()
    disconnect_others()
    deleting.release()
    _, errors = sweeper.communicate(timeout=30)
    assert_fates(gcs, destroyed=[receipt])
    assert sweeper.returncode == 0, errors


def test_content_that_only_a_rehash_finds_altered_is_kept_even_once_acknowledged(gcs):
    receipt = make_receipt(gcs, make_tenant())
    with triggers_off():
        Receipt.objects.update(checksum="0" * 64)
    reconcile.run([], deep=True)
    assert sweep().total("failed") == 1
    resolving.acknowledge(Orphan.objects.get(), actor=None, note="Known")
    assert sweep().clean
    assert_fates(gcs, kept=[receipt])
