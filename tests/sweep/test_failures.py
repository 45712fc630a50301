"""Each class of failure, brought about over HTTP or by Postgres itself."""

from uuid import uuid4

import pytest

from retention import db as database
from retention import store
from retention.models import DeadLetter, DeadLetterHit, SweepRun
from tests.factories import days_from_now, ids, make_receipt, make_receipts, make_tenant
from tests.sweep.support import (
    assert_fates,
    assert_no_alarm,
    calls,
    classified,
    disconnect_others,
    elsewhere,
    failing_evidence,
    finals,
    letters,
    orphans,
    skips,
    sql,
    sweep,
)


@pytest.fixture
def pair(gcs):
    return make_receipts(gcs, make_tenant(), 2)


@pytest.mark.parametrize("status", [408, 409, 429, 500, 503])
def test_a_transient_failure_is_retried_for_the_failed_call_only(gcs, pair, caplog, status):
    flaky, sound = pair
    gcs.fail("delete", status, name=flaky.object_name, count=3)
    assert sweep().clean
    assert_fates(gcs, destroyed=pair)
    assert [calls(gcs, "delete", flaky), calls(gcs, "delete", sound), calls(gcs, "get", sound)] == [
        4,
        1,
        1,
    ]
    assert classified(caplog) == [("transient", "store_unavailable")] * 3
    assert_no_alarm()


@pytest.mark.parametrize("operation", ["get", "delete"])
@pytest.mark.parametrize(
    ("status", "tries", "error_class", "cause"),
    [
        (503, 4, "transient", "store_unavailable"),
        (401, 1, "permanent", "access_denied"),
        (403, 1, "permanent", "access_denied"),
        (400, 1, "unknown", "unknown:StoreError:400"),
    ],
)
def test_a_lasting_failure_is_a_dead_letter_until_a_sweep_succeeds(
    gcs, pair, caplog, operation, status, tries, error_class, cause
):
    stuck, sound = pair
    gcs.fail(operation, status, name=stuck.object_name, count=None)
    assert not sweep().clean
    assert_fates(gcs, destroyed=[sound], kept=[stuck])
    assert calls(gcs, operation, stuck) == tries
    assert classified(caplog) == [(error_class, cause)] * tries
    assert letters() == [(cause, error_class)]
    assert DeadLetterHit.objects.get().subject_id == stuck.id
    gcs.clear_faults()
    assert sweep().clean
    assert_fates(gcs, destroyed=pair)
    assert (letters(), letters("retried")) == ([], [(cause, error_class)])


def test_a_cause_that_returns_stays_one_open_letter(gcs, pair):
    gcs.fail("delete", 403, count=None)
    sweep()
    sweep()
    letter = DeadLetter.objects.get()
    assert (letter.status, letter.attempts) == ("open", 2)
    assert {hit.subject_id for hit in letter.hits.all()} == ids(pair)


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [("drop", "success"), ("lose_reply", "recovered"), ("omit_reply", "recovered")],
)
def test_a_network_error_leaves_one_final_event_each(gcs, pair, fault, outcome):
    getattr(gcs, fault)("delete")
    assert sweep().clean
    assert_fates(gcs, destroyed=pair)
    assert set(finals().values()) == {outcome}
    assert_no_alarm()


@pytest.mark.parametrize("held", [False, True])
def test_an_object_that_changed_since_its_check_is_checked_again(gcs, pair, caplog, held):
    changed, sound = pair
    deleting = gcs.pause("delete", name=changed.object_name)
    with elsewhere(gcs) as pool:
        report = pool.submit(sweep)
        deleting.wait()
        gcs.update(changed.object_name, temporary_hold=held)
    assert report.result().clean
    assert classified(caplog)[0] == ("transient", "object_changed")
    assert calls(gcs, "get", changed) == 2
    assert_fates(gcs, destroyed=[sound] if held else pair, kept=[changed] if held else [])


@pytest.mark.parametrize("met_at", ["check", "delete"])
def test_a_running_lock_is_a_skip_recorded_once(gcs, pair, caplog, met_at):
    locked, sound = pair
    if met_at == "check":
        gcs.update(locked.object_name, retain_until=days_from_now(5))
    else:
        gcs.fail("delete", 403, "retentionPolicyNotMet", name=locked.object_name, count=None)
    assert sweep().clean
    assert sweep().total("skipped") == 1
    assert_fates(gcs, destroyed=[sound], kept=[locked])
    assert skips() == [(locked.id, "retention_lock_active", None)]
    assert calls(gcs, "delete", locked) == (0 if met_at == "check" else 2)
    assert classified(caplog) == [("skip", "retention_lock_active")] * 2
    assert_no_alarm()


@pytest.mark.parametrize("flag", ["temporary_hold", "event_based_hold"])
def test_someone_elses_hold_is_a_skip_recorded_once(gcs, pair, flag):
    held, sound = pair
    gcs.update(held.object_name, **{flag: True})
    assert [sweep().clean, sweep().clean] == [True, True]
    assert_fates(gcs, destroyed=[sound], kept=[held])
    assert skips() == [(held.id, "legal_hold_active", None)]
    assert_no_alarm()


@pytest.mark.parametrize("replaced", [False, True])
def test_an_object_removed_by_someone_else_is_an_incident(gcs, pair, replaced):
    lost, sound = pair
    gcs.remove(lost.object_name)
    if replaced:
        gcs.seed(lost.object_name, lost.id.bytes, retain_until=lost.retention_expires_at)
    assert [sweep().clean, sweep().clean] == [False, False]
    assert_fates(gcs, destroyed=[sound], kept=[lost])
    assert orphans() == {("missing_object", lost.id)}


@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("bucket_missing", lambda gcs: gcs.remove_bucket()),
        ("marker_missing", lambda gcs: gcs.remove(store.MARKER)),
        ("foreign_store", lambda gcs: gcs.seed(store.MARKER, str(uuid4()).encode())),
        ("access_denied", lambda gcs: gcs.fail("*", 401, count=None)),
        ("store_unavailable", lambda gcs: gcs.fail("*", 503, count=None)),
    ],
)
def test_a_cause_that_hits_everything_stops_the_run_with_one_letter(gcs, cause, spoil):
    receipts = [make_receipt(gcs, make_tenant(f"t{n}")) for n in range(6)]
    sql("UPDATE receipts SET disposal_intent_at = now()")  # so a 404 would pass for our own
    marker = gcs.get(store.MARKER).content
    spoil(gcs)
    assert {each.status for each in sweep().tenants} == {"halted"}
    assert_fates(gcs, kept=receipts)
    assert ([letter[0] for letter in letters()], orphans()) == ([cause], set())
    assert SweepRun.objects.count() < len(receipts)
    gcs.clear_faults()
    gcs.restore_bucket()
    gcs.seed(store.MARKER, marker)
    assert sweep().clean
    assert_no_alarm()


def test_a_bucket_that_vanishes_under_a_delete_erases_no_row(gcs, pair):
    deleting = gcs.pause("delete")
    with elsewhere(gcs) as pool:
        pool.submit(sweep)
        deleting.wait()
        gcs.remove_bucket()
    assert_fates(gcs, kept=pair)
    assert (letters(), orphans()) == ([("bucket_missing", "permanent")], set())


@pytest.mark.parametrize("folder", ["", "absent"])
def test_an_unmounted_folder_erases_no_row_and_is_not_written_to(
    gcs, pair, settings, tmp_path, folder
):
    sql("UPDATE receipts SET disposal_intent_at = now()")
    settings.RETENTION_STORAGE = str(tmp_path / folder)
    assert sweep().tenants[0].status == "halted"
    assert_fates(gcs, kept=pair)
    assert ([letter[1] for letter in letters()], orphans()) == (["permanent"], set())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("sqlstate", "verdict"),
    [
        ("40P01", ("transient", "database_conflict")),
        ("40001", ("transient", "database_conflict")),
        ("23505", ("skip", "already_recorded")),
    ],
)
def test_a_conflict_in_postgres_is_retried_and_nothing_is_recorded_twice(
    gcs, pair, caplog, sqlstate, verdict
):
    with failing_evidence(sqlstate, times=3, message="deletion_events_one_final"):
        assert sweep().clean
    assert_fates(gcs, destroyed=pair)
    assert set(finals().values()) == {"recovered"}
    assert classified(caplog).count(verdict) == 3
    assert_no_alarm()


def test_a_sweep_survives_losing_its_connections_mid_chunk(gcs, chunks_of_two, caplog):
    receipts = make_receipts(gcs, make_tenant(), 5)
    deleting = gcs.pause("delete", name=receipts[0].object_name, after=True)
    with elsewhere(gcs, workers=1) as pool:
        waiting = pool.submit(database.scalar, "SELECT pg_backend_pid()").result()
        report = pool.submit(sweep)
        deleting.wait()
        disconnect_others(sparing=waiting)
    assert report.result().clean
    assert_fates(gcs, destroyed=receipts)
    assert finals()[receipts[0].id] == "recovered"
    assert ("transient", "database_lost") in classified(caplog)
    assert_no_alarm()


def test_a_row_that_another_table_refers_to_stays_with_its_evidence(gcs, pair):
    referred, _sound = pair
    sql("CREATE TABLE test_ledger (receipt_id uuid REFERENCES receipts)")
    try:
        sql("INSERT INTO test_ledger VALUES (%s)", referred.id)
        assert not sweep().clean
        assert_fates(gcs, destroyed=pair, kept=[referred])
        assert letters() == [("still_referenced", "permanent")]
    finally:
        sql("DROP TABLE test_ledger")
    assert sweep().clean
    assert_fates(gcs, destroyed=pair)
    assert_no_alarm()
