"""`run_sweep` and the watch among 5 million receipts, on a day with nothing to destroy."""

import json
import time

from benchmarks import bench, crowd
from retention.alerts.watch import watch
from retention.models import Receipt, Tenant


def run(scale):
    with crowd.seeded(scale, latency=0.04):
        others = list(Tenant.objects.exclude(slug=crowd.HELD).values_list("slug", flat=True))
        held = Receipt.objects.filter(tenant__slug=crowd.HELD).count()
        _sweep("the first to this store, which seals every chain", [], held)
        _sweep(f"nothing due, {len(others)} tenants", others, 0)
        _sweep("every lock ended but losses unknown", [crowd.UNSURE], 0)
        _sweep(f"{held:,} due, held, fenced and recorded", [crowd.HELD], held)
        _sweep("all of these together", [], held)
        _sweep("all of these together, --dry-run", [], held, "--dry-run")
        began = time.monotonic()
        watch()
        bench.show("the hourly watch", f"{time.monotonic() - began:.2f} s")
        began = time.monotonic()
        assert Receipt.objects.due().count() == held
        note = "the rule, asked of all receipts at once"
        bench.show("baseline: counting what is due", f"{time.monotonic() - began:.1f} s", note)


def _sweep(what, slugs, held, *more):
    done = bench.manage("run_sweep", "--json", *(f"--tenant={slug}" for slug in slugs), *more)
    report = json.loads(done.stdout)
    assert (report["deleted"], report["skipped"], report["failed"]) == (0, held, 0), done.stdout
    bench.show(f"run_sweep, {what}", f"{done.seconds:.1f} s", f"{done.peak_mb:.0f} MB")
