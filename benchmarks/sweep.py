"""`run_sweep`, with checks and evidence, beside deleting one receipt at a time."""

import json
import time
from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor

from benchmarks import bench, seed
from retention import store
from retention.models import DeletionEvent, Receipt
from retention.storage.protocol import Deletion, Ref
from tests.factories import days_from_now, make_tenant

PER_CALL = 0.01


def run(scale):
    for latency in (0.04, 0.3):
        one_at_a_time(latency)
        sweep(int(20_000 * scale), latency)
    sweep(int(20_000 * scale), 0.04, rate=0)


def sweep(count, latency, rate=900):
    with bench.fresh_bucket(latency=latency, call_latency=PER_CALL) as server:
        seed.receipts(server, make_tenant(), count)
        run = bench.manage("run_sweep", "--json", RETENTION_MAX_WRITES_PER_SECOND=rate)
        times = sorted(deleted.time for deleted in server.deletes)
        outcome = (json.loads(run.stdout)["deleted"], len(times), DeletionEvent.objects.count())
        assert outcome == (count,) * 3, outcome
        assert not Receipt.objects.exists()
    busiest = max(bisect_left(times, moment + 1) - index for index, moment in enumerate(times))
    bench.show(
        f"run_sweep, {count:,} due, {latency * 1000:.0f} ms, limit {rate or 'lifted'}",
        f"{count / run.seconds:,.0f}/s",
        f"{run.seconds:.1f} s, {run.peak_mb:.0f} MB, {busiest:,} deletes in the busiest second",
    )


def one_at_a_time(latency, workers=4):
    """A check and a delete per receipt, and not even the database work."""
    count = int(6 / latency)
    with bench.fresh_bucket(latency=latency, call_latency=PER_CALL) as server:
        names = [f"baseline/{n}" for n in range(count)]
        server.seed_many(names, retain_until=days_from_now(-1))
        bucket = type(store.configured())(server.bucket, endpoint=server.url)

        def destroy(name):
            [obj] = bucket.stat([Ref(name)])
            bucket.delete([Deletion(name, obj.generation, obj.metageneration)])

        began = time.monotonic()
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(destroy, names))
        seconds = time.monotonic() - began
        assert len(server.deletes) == count
    what = f"baseline: one at a time on {workers} workers, {latency * 1000:.0f} ms"
    bench.show(what, f"{count / seconds:,.1f}/s")
