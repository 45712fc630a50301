"""Running sweeps and holds, and reading what they left behind."""

import time
from contextlib import contextmanager

from django.db import connection

from retention import db
from retention.db import Threads
from retention.holds import placing
from retention.models import FINAL, DeadLetter, DeletionEvent, LegalHold, Orphan, Receipt, Tenant
from retention.sweep import runner
from tests.factories import ids, triggers_off


def sweep(*tenants):
    return runner.sweep(tenants or list(Tenant.objects.order_by("slug")))


def hold(tenant, **extent):
    placed = placing.place(tenant, "Tax audit", **extent)
    placing.confirm_and_wait(placed)
    return placed


def end(held):
    """Release a hold with no delay."""
    sql("UPDATE legal_holds SET released_at = clock_timestamp() WHERE id = %s", held.id)


def let_the_delay_pass():
    with triggers_off() as cursor:
        cursor.execute("UPDATE outbox SET run_after = now()")
        LegalHold.objects.exclude(released_at=None).update(released_at=db.now())


def sql(statement, *params):
    with connection.cursor() as cursor:
        cursor.execute(statement, params or None)
        return cursor.fetchall() if cursor.description else None


def deleted(gcs):
    """The receipts that the server itself says it deleted."""
    return sorted(delete.name for delete in gcs.deletes)


def names(receipts):
    return sorted(receipt.object_name for receipt in receipts)


def finals():
    return dict(DeletionEvent.objects.filter(FINAL).values_list("receipt_id", "gcs_delete_status"))


def skips():
    events = DeletionEvent.objects.exclude(FINAL)
    return sorted(events.values_list("receipt_id", "reason", "hold_id"))


def letters(status="open"):
    return sorted(DeadLetter.objects.filter(status=status).values_list("cause", "error_class"))


def orphans():
    return set(Orphan.objects.values_list("kind", "receipt_id"))


def calls(gcs, operation, receipt):
    return sum(r[:2] == (operation, receipt.object_name) for r in gcs.requests)


def classified(caplog):
    lines = [record.msg for record in caplog.records if isinstance(record.msg, dict)]
    return [(n["error_class"], n["cause"]) for n in lines if n["event"] == "error classified"]


def assert_fates(gcs, *, destroyed=(), kept=()):
    """The store, the evidence and the table all tell this story, and no other."""
    assert deleted(gcs) == names(destroyed)
    assert set(finals()) == ids(destroyed)
    assert ids(Receipt.objects.all()) == ids(kept)


def assert_no_alarm():
    assert (letters(), orphans()) == ([], set())


def wait_until(query):
    deadline = time.monotonic() + 20
    while not db.scalar(query):
        assert time.monotonic() < deadline, f"Never true: {query}"
        time.sleep(0.005)


def wait_for_a_waiter():
    wait_until("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)")


def disconnect_others(sparing=0):
    sql(
        """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'client backend'
            AND pid NOT IN (pg_backend_pid(), %s)""",
        sparing,
    )


def kill(process):
    process.kill()
    process.wait()
    wait_until("SELECT NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory')")


@contextmanager
def elsewhere(gcs=None, workers=2):
    """Threads with connections of their own. Paused calls are let go, so a failure can't hang."""
    with Threads(workers, "test") as pool:
        try:
            yield pool
        finally:
            if gcs:
                gcs.clear_faults()


@contextmanager
def failing_evidence(sqlstate, *, times=1000, when="true", message="The test asked for this."):
    """Postgres raises on the next inserts of deletion events. Yields a count of those tried."""
    sql(f"""
        CREATE SEQUENCE test_tries;
        CREATE FUNCTION test_fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('test_tries') <= {times} THEN
                RAISE '{message}' USING ERRCODE = '{sqlstate}';
            END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER test_fail BEFORE INSERT ON deletion_events
        FOR EACH ROW WHEN ({when}) EXECUTE FUNCTION test_fail()""")
    try:
        yield lambda: db.scalar("SELECT last_value FROM test_tries")
    finally:
        sql("DROP FUNCTION test_fail CASCADE; DROP SEQUENCE test_tries")
