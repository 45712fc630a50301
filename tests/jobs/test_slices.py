"""What a sweep carries from one worker's slice to the next."""

from django.db.models import Q

from retention import tasks
from retention.holds import fences
from retention.models import Job, Receipt, SweepRun
from retention.outbox import queue
from tests.factories import make_receipts, make_tenant
from tests.sweep.support import assert_fates, end, hold


def sweep_in_slices(tenant, monkeypatch, between=lambda: None):
    monkeypatch.setattr(tasks, "SLICE_SECONDS", 0)
    Job.objects.all().delete()
    queue.enqueue(queue.SWEEP, tenant.id)
    for _ in range(20):
        if not tasks.run_slice(Q()):
            return
        between()
    raise AssertionError("The sweep goes round in circles.")


def test_objects_that_cannot_be_fenced_do_not_starve_disposal(gcs, chunks_of_two, monkeypatch):
    tenant = make_tenant()
    kept, due = make_receipts(gcs, tenant, 5), make_receipts(gcs, tenant, 2)
    for receipt in kept:
        gcs.update(receipt.object_name, temporary_hold=True)  # someone else's
    hold(tenant, receipt_ids=[receipt.id for receipt in kept])
    sweep_in_slices(tenant, monkeypatch)
    assert_fates(gcs, destroyed=due, kept=kept)


def test_fences_that_cannot_be_cleared_do_not_keep_a_sweep_from_ending(
    gcs, chunks_of_two, monkeypatch
):
    tenant = make_tenant()
    receipts = make_receipts(gcs, tenant, 5, expires_in_days=10)
    end(hold(tenant))
    for receipt in receipts:
        gcs.update(receipt.object_name, metadata={fences.OURS: "a hold lost in a restore"})
    sweep_in_slices(tenant, monkeypatch)
    assert SweepRun.objects.get().status == "completed"
    assert Receipt.objects.exclude(fenced_by=None).count() == 5


def test_latency_covers_every_slice_of_a_run(gcs, chunks_of_two, monkeypatch):
    tenant = make_tenant()
    make_receipts(gcs, tenant, 6)
    gcs.config.latency = 0.3
    sweep_in_slices(tenant, monkeypatch, lambda: setattr(gcs.config, "latency", 0))
    run = SweepRun.objects.get()
    assert run.latency_p50_ms < 300 <= run.latency_p99_ms
