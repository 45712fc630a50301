"""Rows and objects as an installation would have them after years, which no test can wait for."""

from contextlib import contextmanager
from datetime import date, timedelta
from hashlib import sha256
from uuid import uuid4

from django.db import connection, transaction

from retention import db, store
from retention.audit import log
from retention.models import FiscalYear, Receipt, ReceiptVersion, Tenant

DAY = timedelta(days=1)
LONG_AGO = date(2012, 6, 1)  # any term counted from here is over


def days_from_now(days):
    return db.now().replace(microsecond=0) + days * DAY


def make_tenant(slug="acme", **fields):
    """A tenant with one fiscal year, around LONG_AGO, whose term is over."""
    fields = {"name": slug.title(), "year_end_month": 3, "year_end_day": 31, **fields}
    tenant = Tenant.objects.create(slug=slug, **fields)
    over = days_from_now(-900)
    FiscalYear.objects.create(
        tenant=tenant,
        starts_on=date(2012, 4, 1),
        ends_on=date(2013, 3, 31),
        settled=True,
        last_day=date(2023, 5, 31),
        expires_at=over,
        due_at=over,
    )
    return tenant


def make_receipts(gcs, tenant, count, *, expires_in_days=-1, **fields):
    """Receipts with locked objects on the test server, in id order, as a sweep meets them."""
    store.claimed()
    expiry = fields.pop("retention_expires_at", None) or days_from_now(expires_in_days)
    fields = {"transaction_date": LONG_AGO, "received_on": LONG_AGO, **fields}
    fields.setdefault("not_due_before", days_from_now(-900))
    receipts = []
    for receipt_id in sorted(uuid4() for _ in range(count)):
        name, content = f"receipts/{tenant.id}/{receipt_id.hex}", receipt_id.bytes
        item = gcs.seed(name, content, retain_until=expiry)
        own = {
            "reference": f"R-{receipt_id.hex[:12]}",
            "amount": 1100,
            "counterparty": "㈱見本商事",
        }
        receipts.append(
            Receipt(
                id=receipt_id,
                tenant=tenant,
                object_name=name,
                generation=item.generation,
                size=len(content),
                checksum=sha256(content).hexdigest(),
                checksum_algorithm="sha256",
                crc32c=item.crc32c,
                retention_expires_at=expiry,
                **(own | fields),
            )
        )
    versions = [ReceiptVersion(receipt=r, number=1, **r.details()) for r in receipts]
    with transaction.atomic():
        db.copy(receipts)
        db.copy(versions)
        log.append(tenant.id, [_stored(version) for version in versions])
    return list(Receipt.objects.filter(id__in=ids(receipts)).order_by("id"))


def _stored(version):
    digest = version.digest(version.receipt.reference)
    return log.Entry("receipt.stored", version.receipt_id, {"digest": digest})


def make_receipt(gcs, tenant, **fields):
    return make_receipts(gcs, tenant, 1, **fields)[0]


def ids(rows):
    return {row.id for row in rows}


@contextmanager
def triggers_off():
    """For setting up what only time, or the database's owner, could bring about."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")
        yield cursor
