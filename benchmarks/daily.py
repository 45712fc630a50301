"""A night on which nothing is due: by `run_sweep`, by the cluster, and one command a tenant."""

import time

from benchmarks import bench, seed
from retention.audit import log
from retention.models import Job, ScheduleMark, Seal, SweepRun, SweepStatus
from retention.outbox import queue, schedules
from tests.factories import make_tenant

RECEIPTS_EACH = 100
SAMPLE = 3


def run(scale):
    count = max(SAMPLE, int(250 * scale))
    what = f"{count} tenants with nothing due, 40 ms"
    with bench.fresh_bucket() as server:
        for number in range(count):
            tenant = make_tenant(f"t{number}")
            seed.receipts(server, tenant, RECEIPTS_EACH, expires_in_days=900)
            log.record(tenant.id, "tenant.added", tenant.id, None)  # so that a seal is owed
        server.configure(latency=0.04)
        sealing = bench.manage("run_sweep")
        bench.show(f"run_sweep, {what}, sealing each", f"{sealing.seconds:.1f} s")
        assert Seal.objects.count() == count
        bench.show(f"run_sweep, {what}", f"{bench.manage('run_sweep').seconds:.1f} s")
        bench.show(f"qcluster, {what}", f"{through_the_cluster():.1f} s")
        assert SweepRun.objects.filter(status=SweepStatus.COMPLETED).count() == 3 * count
        each = [bench.manage("run_sweep", "--tenant", f"t{n}").seconds for n in range(SAMPLE)]
    seconds = sum(each) / SAMPLE * count
    bench.show("baseline: one run_sweep a tenant", f"{seconds:.0f} s", f"scaled from {SAMPLE}")


def through_the_cluster():
    """From midnight, with the cluster already running."""
    with bench.start("qcluster") as cluster:
        try:
            wait_for(ScheduleMark.objects.filter(name=queue.SWEEP).exists)
            ScheduleMark.objects.filter(name=queue.SWEEP).delete()
            began = time.monotonic()
            schedules.fire(queue.SWEEP)
            wait_for(lambda: not Job.objects.filter(kind=queue.SWEEP).exists())
            return time.monotonic() - began
        finally:
            cluster.terminate()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
