import json
import os
import pty

from retention import db
from retention.holds import placing
from retention.models import DeletionEvent, Job, LegalHold, Receipt, SweepRun
from tests.factories import ids, make_receipt, make_receipts, make_tenant


def test_json_gives_the_totals_and_the_same_by_tenant(gcs, manage):
    acme, beta = make_tenant("acme"), make_tenant("beta")
    make_receipts(gcs, acme, 3)
    held, _ = make_receipts(gcs, beta, 2)
    placing.place(beta, "audit", receipt_ids=[held.id])

    done = manage("run_sweep", "--json")

    result = json.loads(done.stdout)
    assert (done.returncode, result["deleted"], result["skipped"], result["failed"]) == (0, 4, 1, 0)
    by_tenant = {slug: (t["deleted"], t["skipped"]) for slug, t in result["tenants"].items()}
    assert by_tenant == {"acme": (3, 0), "beta": (1, 1)}


def test_naming_a_tenant_leaves_the_others_alone(gcs, manage):
    make_receipt(gcs, make_tenant("acme"))
    bystander = make_receipt(gcs, make_tenant("beta"))

    done = manage("run_sweep", "--tenant", "acme")

    assert ["acme", "1", "0", "0", "completed"] in [
        line.split() for line in done.stdout.splitlines()
    ]
    assert ids(Receipt.objects.all()) == {bystander.id}


def test_one_mistyped_tenant_stops_everything_with_one_line(gcs, manage):
    make_receipt(gcs, make_tenant("acme"))

    done = manage("run_sweep", "--tenant", "acme", "--tenant", "acne")

    assert (done.returncode, done.stderr.count("\n"), gcs.deletes) == (1, 1, [])
    assert "acne" in done.stderr


def test_an_incident_exits_1_and_says_where_to_look(gcs, manage):
    gcs.remove(make_receipt(gcs, make_tenant()).object_name)

    done = manage("run_sweep", "--json")

    assert (done.returncode, json.loads(done.stdout)["failed"]) == (1, 1)
    assert "orphans" in done.stderr.splitlines()[-1]


def test_a_dry_run_names_what_would_go_and_changes_nothing(gcs, manage):
    tenant = make_tenant()
    due = make_receipt(gcs, tenant, reference="[red]A\x1b[2J")
    make_receipt(gcs, tenant, expires_in_days=1)
    requests_before = len(gcs.requests)

    done = manage("run_sweep", "--dry-run")

    assert "1 of 2 would be destroyed" in done.stdout
    assert "[red]A [2J" in done.stdout
    assert "1 kept: still locked" in done.stdout
    assert {request.operation for request in gcs.requests[requests_before:]} == {"download", "list"}
    assert not SweepRun.objects.exists()
    assert not DeletionEvent.objects.exists()
    listed = json.loads(manage("run_sweep", "--list", "--json").stdout)
    assert listed["tenants"]["acme"]["references"] == [due.reference]


def test_it_confirms_a_hold_that_was_left_unconfirmed(gcs, manage):
    tenant = make_tenant()
    receipt = make_receipt(gcs, tenant)
    placing.place(tenant, "audit")

    assert manage("run_sweep").returncode == 0

    assert LegalHold.objects.get().confirmed_at
    assert gcs.get(receipt.object_name).temporary_hold


def test_a_busy_tenant_is_queued_and_the_next_sweep_settles_that(gcs, manage):
    tenant = make_tenant()
    make_receipt(gcs, tenant)

    with db.alone("sweep", tenant.id):
        done = manage("run_sweep", "--json")

    assert (done.returncode, json.loads(done.stdout)["tenants"]["acme"]["status"]) == (1, "busy")
    assert Job.objects.filter(kind="sweep").count() == 1
    assert manage("run_sweep").returncode == 0
    assert not Job.objects.filter(kind="sweep").exists()


def test_a_terminal_gets_a_progress_bar(gcs, manage):
    make_receipts(gcs, make_tenant(), 3)
    terminal, its_end = pty.openpty()

    done = manage("run_sweep", stderr=its_end, env={"TERM": "xterm"})

    os.close(its_end)
    with os.fdopen(terminal, "rb", buffering=0) as screen:
        assert b"Sweeping" in screen.read(65536)
    assert "Sweeping" not in done.stdout
