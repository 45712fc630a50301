"""`reconcile`, by listing and with the log, beside asking for one object at a time."""

import json
import time

from django.db import connection

from benchmarks import bench, seed
from retention import db, store
from retention.audit import log
from retention.models import Receipt
from retention.storage.protocol import Ref
from tests.factories import make_tenant


def run(scale):
    for count in (int(100_000 * scale), int(400_000 * scale)):
        with bench.fresh_bucket(record_requests=False) as server:
            fill(server, count)
            measure(count)
            if count == int(100_000 * scale):
                one_by_one(min(count, 1000))
    with bench.fresh_bucket(record_requests=False) as server:
        fill(server, count := int(10_000 * scale))
        measure(count, "--deep")


def fill(server, count):
    tenant = make_tenant()
    seed.receipts(server, tenant, count, expires_in_days=365)
    for ids in db.chunks(Receipt.objects.values_list("id", flat=True), 20_000):
        log.append(tenant.id, [log.Entry("receipt.stored", key, {}) for key in ids])
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")


def measure(count, *options):
    run = bench.manage("reconcile", "--json", *options)
    result = json.loads(run.stdout)
    assert (result["receipts"], result["listed"], result["open"]) == (count, count, 0), result
    bench.show(
        f"{' '.join(['reconcile', *options])}, {count:,} receipts",
        f"{count / run.seconds:,.0f}/s",
        f"{run.seconds:.1f} s, {run.peak_mb:.0f} MB",
    )


def one_by_one(count):
    """The store's answers alone: no comparison, no strays and no log."""
    refs = [Ref(*row) for row in Receipt.objects.values_list("object_name", "generation")[:count]]
    began = time.monotonic()
    for ref in refs:
        [obj] = store.configured().stat([ref])
        assert obj.name == ref.name
    bench.show("baseline: asking one by one", f"{count / (time.monotonic() - began):,.0f}/s")
