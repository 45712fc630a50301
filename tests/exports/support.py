import csv
import io
import json
from datetime import date

from retention import corrections
from retention.exports import making
from retention.holds import placing
from retention.models import Pack
from retention.packs import layout
from retention.sweep import runner
from tests.factories import make_receipt, make_receipts, make_tenant

RECENT = date(2024, 5, 1)
YEAR = {"date_from": date(2024, 4, 1), "date_to": date(2025, 3, 31)}


def table(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def recent(gcs, tenant, **fields):
    dates = {"transaction_date": RECENT, "received_on": RECENT}
    return make_receipt(gcs, tenant, **{"expires_in_days": 4000, **dates, **fields})


def lived_in(gcs):
    """Two receipts destroyed, one held past its term, and three recent, of which one corrected."""
    tenant = make_tenant()
    recent(gcs, make_tenant("bystander"), counterparty="Bystander")
    old = make_receipts(gcs, tenant, 3, counterparty="Old supplier")
    placing.place(tenant, "Lawsuit", receipt_ids=[old[0].id])
    runner.sweep([tenant])
    kept = [
        recent(gcs, tenant, reference="A", amount=-500, counterparty='=CON:"a/b"', note=" x\r\ny "),
        recent(gcs, tenant, reference="B", amount="12.5", currency="USD", file_name="がぎ.PDF"),
        recent(gcs, tenant, reference="C"),
    ]
    corrections.correct(kept[2], {"amount": 2200}, "Misread", version=1)
    return tenant, old, kept


def export(tenant, out, **asked):
    pack = Pack(tenant=tenant, **asked)
    making.export(pack, out)
    return pack


def rows_of(out, name):
    columns = json.loads((out / layout.SUMMARY).read_bytes())["columns"][name]
    return [row for _, row in layout.rows((out / layout.sheet(name)).open("rb"), columns)]


def everything_in(out):
    files = [path for path in out.rglob("*") if path.is_file()]
    return " ".join(f"{path} {path.read_bytes().decode(errors='replace')}" for path in files)


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))


def regenerate_manifests(out):
    for manifest in (out / layout.MANIFEST, out / layout.TAG_MANIFEST):
        names = [line.split(None, 1)[1] for line in manifest.read_text().splitlines()]
        present = [name for name in names if (out / name).exists()]
        lines = [layout.manifest_line(name, layout.sha256_of(out / name)) for name in present]
        manifest.write_bytes(b"".join(lines))
