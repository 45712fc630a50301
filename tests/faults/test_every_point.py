"""A failure before and after every store call and commit, then a rerun, changes nothing in the end.

The points are those of a clean run, so a new call or commit is covered as soon as it is written.
"""

from collections import Counter
from contextlib import contextmanager
from datetime import date

import pytest

from retention import store
from retention.accounts import withdrawing
from retention.models import (
    AuditEntry,
    DeletionEvent,
    LegalHold,
    Membership,
    PendingUpload,
    Receipt,
    Tenant,
    User,
)
from tests.console.support import make_user
from tests.factories import make_receipt, make_tenant
from tests.faults import children
from tests.faults.children import How
from tests.faults.support import (
    LONG,
    SEED,
    audit_problems,
    command,
    empty_database,
    wait_for_the_dead,
    write_index,
)
from tests.gcs_server import GcsServer
from tests.sweep.support import end, hold, letters, orphans, sql
from tests.withdrawal.support import age

WAYS = [How.DEATH_AFTER, How.REPLY_LOST, How.DEATH_BEFORE, How.ERROR_BEFORE]
# Each attempt is an import of its own, and the log says so.
PER_ATTEMPT = ["import.started", "import.finished"]


def sweep(gcs, folder):
    """Two receipts to destroy, one of them fenced, and one that each rule keeps."""
    tenant = make_tenant()
    _due, freed, held = (make_receipt(gcs, tenant, reference=r) for r in ("due", "freed", "held"))
    make_receipt(gcs, tenant, reference="unexpired", expires_in_days=1)
    hold(tenant, receipt_ids=[held.id])
    end(hold(tenant, receipt_ids=[freed.id]))
    return ["run_sweep"], {"held", "unexpired"}


def first_import(gcs, folder):
    make_tenant()
    rows = [("A", date(2024, 5, 1), None), ("B", date(2012, 6, 1), date(2012, 6, 1))]
    return ["import_receipts", "acme", write_index(folder, rows)], {"A", "B"}


def tombstone(gcs, folder):
    """One officer to erase, one user under a hold, and one within the grace."""
    due, held, recent = (make_user(email=f"{n}@example.com") for n in ("due", "held", "recent"))
    Membership.objects.create(user=due, tenant=make_tenant(), role="officer")
    withdrawing.place_hold(held, "Litigation")
    for user, days in ((due, 30), (held, 30), (recent, 29)):
        withdrawing.withdraw(user)
        age(user, days=days)
    return ["tombstone_users"], {"held@example.com", "recent@example.com"}


def end_state(gcs):
    """Without ids and times, which differ from run to run."""
    objects = {name: gcs.get(name) for name in gcs.names("receipts/")}
    receipts = {}
    for row in Receipt.objects.all():
        obj = objects.pop(row.object_name)
        locked = obj.retain_until == row.retention_expires_at
        receipts[row.reference] = (locked, obj.temporary_hold, row.disposal_intent_at)
    events = DeletionEvent.objects.values_list("reference", "hold__scope")
    entries = AuditEntry.objects.exclude(event__in=PER_ATTEMPT)
    return {
        "left": {*receipts, *User.objects.exclude(email=None).values_list("email", flat=True)},
        "receipts": receipts,
        "strays": [*objects, *PendingUpload.objects.all()],
        "deletes": len(gcs.deletes),
        "events": Counter(events),
        "log": Counter(entries.values_list("event", flat=True)),
        "holds unswept": LegalHold.objects.released().filter(release_sweep=None).count(),
        "tenants": list(Tenant.objects.values_list("status")),
        "alarms": (letters(), orphans(), audit_problems()),
    }


@pytest.fixture
def installation(db, settings, emptying_sql, tmp_path):
    settings.EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    settings.EMAIL_FILE_PATH = str(tmp_path / "mail")
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

    @contextmanager
    def fresh(scenario):
        empty_database(emptying_sql)
        with GcsServer() as gcs:
            settings.RETENTION_STORAGE, settings.STORAGE_EMULATOR_HOST = (
                f"gs://{gcs.bucket}",
                gcs.url,
            )
            yield gcs, *scenario(gcs, tmp_path)
        store._open.cache_clear()

    return fresh


def outcome(installation, scenario, point=None, how=None):
    with installation(scenario) as (gcs, arguments, survivors):
        run = children.run(lambda: command(*arguments), point, how)
        wait_for_the_dead()
        sql("UPDATE outbox SET run_after = now()")  # as if each retry's time had come
        command(*arguments)
        state = end_state(gcs)
    assert state["left"] == survivors, f"With {how} {point}"
    return run, state


@pytest.mark.parametrize("how", WAYS)
@pytest.mark.parametrize("scenario", [sweep, first_import, tombstone])
def test_a_rerun_ends_as_a_clean_run_does(installation, scenario, how):
    clean, expected = outcome(installation, scenario)
    assert (clean.status, expected["strays"], expected["alarms"]) == (0, [], ([], set(), []))
    # The short run breaks each point in one of the ways, and the long run in all.
    first = (WAYS.index(how) + SEED) % len(WAYS)
    points = clean.points if LONG else sorted(clean.points)[first :: len(WAYS)]
    assert points
    wrong = {}
    for point in points:
        run, state = outcome(installation, scenario, point, how)
        assert point in run.points
        if state != expected:
            wrong[point] = {key: value for key, value in state.items() if value != expected[key]}
    print(f"{scenario.__name__}: {how} {len(points)} of {len(clean.points)} points")
    assert not wrong, f"{wrong}\nExpected: {expected}"
