"""run_sweep as the tasks of a Cloud Run Job."""

import json
from collections import Counter

import pytest

from retention.cloud import sharing
from retention.errors import Refused
from retention.models import Job, SweepRun, Tenant
from retention.outbox import queue
from tests.factories import make_receipts, make_tenant
from tests.sweep.support import assert_fates, assert_no_alarm

RATE = 20


def task(index, count=4):
    return {sharing.INDEX: index, sharing.COUNT: count}


def test_four_tasks_cover_fifty_tenants_once_within_one_rate_though_one_is_killed(
    gcs, manage, settings
):
    tenants = [make_tenant(f"t{number}") for number in range(50)]
    receipts = [receipt for tenant in tenants for receipt in make_receipts(gcs, tenant, 3)]
    settings.RETENTION_MAX_WRITES_PER_SECOND = RATE
    owed = queue.enqueue(queue.CLEAR_STAGING)
    victim = tenants[0].id.int % 4
    deleting = gcs.pause("delete", name=receipts[0].object_name, after=True)
    processes = [manage.start("run_sweep", "--json", env=task(index)) for index in range(4)]
    deleting.wait(90)
    processes[victim].kill()
    processes[victim].wait()
    deleting.release()
    newcomer = make_tenant("a-newcomer")  # sorts first, so it would shift shares made by position
    processes[victim] = manage.start("run_sweep", "--json", env=task(victim))
    outputs = [process.communicate(timeout=120) for process in processes]
    assert [process.returncode for process in processes] == [0] * 4, outputs

    covered = Counter(slug for out, _ in outputs for slug in json.loads(out)["tenants"])
    covered.pop(newcomer.slug, None)
    assert covered == {tenant.slug: 1 for tenant in tenants}
    assert_fates(gcs, destroyed=receipts)
    assert_no_alarm()
    assert SweepRun.objects.filter(tenant=tenants[0], status="failed").exists()
    assert not Job.objects.filter(id=owed.id).exists()
    times = sorted(delete.time for delete in gcs.deletes)
    # A busy machine delivers some late, so the bound allows for one second's worth.
    assert times[-1] - times[0] >= (len(times) - RATE) / RATE


def test_named_tenants_are_divided_too_and_an_empty_share_still_does_owed_work(gcs, manage):
    named, other = make_tenant(), make_tenant("other")
    doomed, kept = make_receipts(gcs, named, 1), make_receipts(gcs, other, 1)
    owed, theirs = queue.enqueue(queue.CLEAR_STAGING), named.id.int % 2
    assert manage("run_sweep", "--tenant", "acme", env=task(1 - theirs, 2)).returncode == 0
    assert (gcs.deletes, Job.objects.filter(id=owed.id).exists()) == ([], False)
    assert manage("run_sweep", "--tenant", "acme", env=task(theirs, 2)).returncode == 0
    assert_fates(gcs, destroyed=doomed, kept=kept)


@pytest.mark.parametrize(
    "values", [("4", "4"), ("-1", "4"), ("0", "0"), ("x", "4"), ("1", ""), ("", "4"), ("1 2", "")]
)
def test_a_share_that_makes_no_sense_is_refused(monkeypatch, values):
    for name, value in task(*values).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Refused, match="INDEX must be a whole number below CLOUD_RUN_TASK_COUNT"):
        sharing.our_share([Tenant()])
