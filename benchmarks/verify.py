"""verify_audit: the chain's rate, the digests' rate, and a plain loop over the ORM."""

import json
import time
from uuid import uuid4

from benchmarks import bench, seed
from retention import chain, db
from retention.audit import log, seals
from retention.models import AuditEntry, ReceiptVersion
from retention.sealing import digests, verifying
from tests.factories import make_tenant
from tests.sweep.support import sql

BASELINE_ENTRIES = 20_000


def run(scale):
    entries, receipts = int(1_000_000 * scale), int(100_000 * scale)
    with bench.fresh_bucket() as server:
        logged, stocked = make_tenant("logged"), make_tenant("stocked")
        fill_log(logged, entries)
        stock(server, stocked, receipts)
        sql("VACUUM ANALYZE")
        sealed = [seals.seal(logged.id)]
        finding, seconds = timed(verifying.check_chain, logged.id, sealed)
        assert (finding.sealed_to, finding.fault) == (entries, None)
        bench.show(f"chain of {entries:,} entries", f"{entries / seconds:,.0f}/s")
        whole = bench.manage("verify_audit", "--tenant", "logged")
        note = f"{whole.seconds:.1f} s, {whole.peak_mb:.0f} MB"
        bench.show(
            "the same by verify_audit, start-up included", f"{entries / whole.seconds:,.0f}/s", note
        )
        count, seconds = timed(one_model_at_a_time, logged)
        bench.show("baseline: the same checks on model instances", f"{count / seconds:,.0f}/s")
        outcome, seconds = timed(digests.check, stocked.id)
        assert outcome == (receipts, None)
        bench.show(f"digests of {receipts:,} receipts", f"{receipts / seconds:,.0f}/s")


def timed(function, *args):
    began = time.monotonic()
    with db.snapshot():
        return function(*args), time.monotonic() - began


def fill_log(tenant, count):
    details = {"digest": "0" * 64, "object": "0" * 64, "expires_at": db.now()}  # as an intake's
    for done in range(0, count, 10_000):
        size = min(10_000, count - done)
        log.append(
            tenant.id, [log.Entry("receipt.extended", uuid4(), details) for _ in range(size)]
        )


def stock(server, tenant, count):
    seed.receipts(server, tenant, count, expires_in_days=900)
    for versions in db.chunks(ReceiptVersion.objects.select_related("receipt"), 10_000):
        entries = [
            log.Entry("receipt.stored", v.receipt_id, {"digest": v.digest(v.receipt.reference)})
            for v in versions
        ]
        log.append(tenant.id, entries)


def one_model_at_a_time(tenant):
    previous = chain.GENESIS
    entries = AuditEntry.objects.filter(tenant=tenant, sequence__lte=BASELINE_ENTRIES)
    for entry in entries.order_by("sequence").iterator():
        said = json.loads(entry.text)
        previous = chain.link(previous, entry.sequence, chain.leaf(entry.text))
        columns = (entry.hash, entry.event, str(entry.id), str(entry.subject_id))
        assert columns == (previous, said["event"], said["id"], said["subject"])
    return entry.sequence
