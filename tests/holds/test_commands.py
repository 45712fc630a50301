import os
import pty
from uuid import uuid4

import pytest

from retention.holds import placing
from retention.models import DeletionEvent, LegalHold, Receipt
from retention.sweep import runner
from tests.factories import ids, make_receipt, make_receipts, make_tenant


def test_place_release_cancel_and_release_again(gcs, manage):
    receipt = make_receipt(gcs, make_tenant())

    placed = manage("place_hold", "acme", "--reason", "税務調査")
    hold = LegalHold.objects.get()
    assert (placed.returncode, placed.stdout) == (0, f"{hold.id}\n")

    released = manage("release_hold", hold.id, "--reason", "over")
    assert "will be destroyed: 1" in released.stdout
    assert f"cancel_release {hold.id}" in released.stdout
    assert manage("cancel_release", hold.id).returncode == 0

    at_once = {"RETENTION_RELEASE_DELAY_MINUTES": 0}
    assert manage("release_hold", hold.id, "--reason", "over", env=at_once).returncode == 0
    late = manage("cancel_release", hold.id)
    assert (late.returncode, "Too late" in late.stderr) == (1, True)
    assert manage("run_sweep").returncode == 0
    event = DeletionEvent.objects.get(receipt_id=receipt.id)
    assert event.sweep_triggered_reason == "hold_release_sweep"


def test_a_listed_receipt_that_is_destroyed_is_named_and_the_rest_are_held(gcs, manage):
    tenant = make_tenant()
    destroyed = make_receipt(gcs, tenant)
    runner.sweep([tenant])
    by_id, by_reference, _other = make_receipts(gcs, tenant, 3)
    names = (destroyed.id, by_id.id, by_reference.reference)

    done = manage("place_hold", "acme", "--reason", "r", *(f"--receipt={name}" for name in names))

    assert done.returncode == 1
    assert f"Already gone: {destroyed.reference}" in done.stderr
    assert "the next sweep will destroy: 1" in done.stderr
    assert ids(Receipt.objects.held()) == {by_id.id, by_reference.id}


def test_with_the_store_refusing_the_hold_is_in_force_but_exits_1(gcs, manage):
    make_receipt(gcs, make_tenant())
    gcs.fail("patch", 403, "forbidden", count=None)

    done = manage("place_hold", "acme", "--reason", "r")

    hold = LegalHold.objects.get(confirmed_at=None)
    assert (done.returncode, done.stdout) == (1, f"{hold.id}\n")
    assert "in force, but not yet confirmed" in done.stderr
    assert Receipt.objects.held().count() == 1


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["place_hold", "acme", "--reason", " "], 1, "needs a reason"),
        (["place_hold", "acme", "--reason=r", "--from=2020-02-01", "--to=2020-01-01"], 1, "before"),
        (["place_hold", "acme", "--reason=r", "--from=2020-02-30"], 2, "YYYY-MM-DD"),
        (["place_hold", "acme", "--reason=r", "--receipt=nope"], 1, "no receipt nope"),
        (["release_hold", "nope", "--reason=r"], 1, "no hold"),
        (["cancel_release", str(uuid4())], 1, "no hold"),
    ],
    ids=["reason", "range", "date", "receipt", "id", "hold"],
)
def test_bad_arguments_get_one_line(manage, arguments, status, cause):
    make_tenant()

    done = manage(*arguments)

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert cause in done.stderr
    assert not LegalHold.objects.exists()


def test_on_a_terminal_a_release_shows_its_effect_and_takes_no_for_an_answer(gcs, manage):
    tenant = make_tenant()
    make_receipts(gcs, tenant, 2)
    hold = placing.place(tenant, "audit")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")

    done = manage("release_hold", hold.id, "--reason", "over", stdin=terminal)

    for end in (keyboard, terminal):
        os.close(end)
    assert (done.returncode, "will be destroyed: 2" in done.stderr) == (1, True)
    assert LegalHold.objects.get().released_at is None
