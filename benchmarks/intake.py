"""`import_receipts`, adopting and uploading, beside stock django-import-export."""

import os
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import tablib
from import_export.resources import modelresource_factory

from benchmarks import bench
from retention.models import AuditEntry, Receipt
from tests.factories import days_from_now, make_tenant

HEADER = ["reference", "transaction_date", "amount", "counterparty", "object_name"]


def run(scale):
    baseline = stock(max(300, int(3000 * scale)))
    adopt(int(500_000 * scale), baseline)
    upload(max(500, int(3000 * scale)))


def rows(count):
    for n in range(count):
        day = date(2020, 1, 1) + timedelta(n * 7 % 2000)
        yield f"R{n}", str(day), str(n), f"㈱見本{n % 99}", f"old/{n:07d}.pdf"


def stock(count):
    """The rows alone, into the same table: no store, no terms, no versions and no audit log."""
    with bench.fresh_bucket():
        later = f"{days_from_now(5000):%Y-%m-%d} 00:00:00"
        fixed = {
            "tenant": make_tenant().id,
            "generation": 1,
            "size": 1,
            "checksum_algorithm": "md5",
            "received_on": "2026-01-01",
            "retention_expires_at": later,
            "not_due_before": later,
        }
        columns = [*HEADER, *fixed]
        data = tablib.Dataset(*([*row, *fixed.values()] for row in rows(count)), headers=columns)
        options = {"fields": columns, "import_id_fields": ["tenant", "reference"]}
        resource = modelresource_factory(Receipt, meta_options=options)()
        began = time.monotonic()
        resource.import_data(data, raise_errors=True)
        rate = count / (time.monotonic() - began)
        assert Receipt.objects.count() == count
    bench.show(f"baseline: stock django-import-export, {count:,} rows", f"{rate:,.0f}/s")
    return rate


def adopt(count, baseline):
    with bench.fresh_bucket() as server, tempfile.TemporaryDirectory() as folder:
        for start in range(0, count, 10_000):
            names = [f"old/{n:07d}.pdf" for n in range(start, min(count, start + 10_000))]
            server.seed_many(names, retain_until=days_from_now(5000))
        done = imported(Path(folder), [HEADER, *rows(count)])
    rate = count / done.seconds
    bench.show(
        f"import_receipts, adopting {count:,} locked objects",
        f"{rate:,.0f}/s",
        f"{done.seconds:.1f} s, {done.peak_mb:.0f} MB, {rate / baseline:.1f} times the baseline",
    )


def upload(count):
    with bench.fresh_bucket(latency=0.04), tempfile.TemporaryDirectory() as folder:
        for n in range(count):
            Path(folder, f"{n}.pdf").write_bytes(os.urandom(20_000))
        lines = [("serial", "date"), *((str(n), "2024-05-01") for n in range(count))]
        done = imported(Path(folder), lines)
    bench.show(
        f"import_receipts, uploading {count:,} files of 20 kB, 40 ms",
        f"{count / done.seconds:,.0f}/s",
        f"{done.seconds:.1f} s, {done.peak_mb:.0f} MB",
    )


def imported(folder, lines):
    index = folder / "index.csv"
    index.write_text("".join(",".join(line) + "\n" for line in lines), encoding="utf-8")
    done = bench.manage("import_receipts", make_tenant().slug, index, "--noinput")
    logged = AuditEntry.objects.filter(event="receipt.stored")
    assert Receipt.objects.count() == logged.count() == len(lines) - 1
    return done
