"""Many receipts, quickly. The rows are whole, but their intake is not in the log."""

from uuid import uuid4

from django.db import connection

from retention import db
from retention.models import Receipt
from retention.storage.protocol import Ref
from retention.store import configured
from tests.factories import LONG_AGO, days_from_now


def receipts(server, tenant, count, *, expires_in_days=-1):
    """Rows with locked objects behind them."""
    expiry, grace_ended = days_from_now(expires_in_days), days_from_now(-900)
    for offset in range(0, count, 20_000):
        randoms = [uuid4().hex for _ in range(min(20_000, count - offset))]
        names = [f"receipts/{tenant.id}/{random[:2]}/{random}" for random in randoms]
        generations = server.seed_many(names, retain_until=expiry)
        [sample] = configured().stat([Ref(names[0])])
        db.copy(
            [
                Receipt(
                    tenant_id=tenant.id,
                    reference=f"R-{name[-16:]}",
                    object_name=name,
                    generation=generation,
                    size=sample.size,
                    checksum=sample.md5,
                    checksum_algorithm="md5",
                    crc32c=sample.crc32c,
                    transaction_date=LONG_AGO,
                    received_on=LONG_AGO,
                    amount=1100,
                    counterparty="株式会社見本商事",
                    retention_expires_at=expiry,
                    not_due_before=grace_ended,
                )
                for name, generation in zip(names, generations, strict=True)
            ]
        )
    with connection.cursor() as cursor:
        cursor.execute(
            """INSERT INTO receipt_versions (receipt_id, number, reason, transaction_date,
                received_on, amount, currency, counterparty, document_type, note, file_name)
            SELECT id, 1, '', transaction_date, received_on, amount, currency, counterparty,
                document_type, note, file_name
            FROM receipts r WHERE tenant_id = %s ON CONFLICT DO NOTHING""",
            [tenant.id],
        )
