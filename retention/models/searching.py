"""What the search reads besides the receipts: the values that corrections have replaced."""

import pgtrigger
from django.db import models


def counterparty_key() -> models.GeneratedField:
    """A name without its spelling; null when it is blank. A migration defines the function."""
    return models.GeneratedField(
        expression=models.Func("counterparty", function="search_key"),
        output_field=models.TextField(null=True, db_collation="C"),
        db_persist=True,
    )


class FormerDetails(models.Model):
    """A copy of each version that has a successor, kept by trigger and gone with its receipt.

    Few receipts are ever corrected, and finding those among all versions would take seconds.
    """

    id = models.UUIDField(primary_key=True)  # the version's
    tenant_id = models.UUIDField(db_index=True)
    receipt_id = models.UUIDField(db_index=True)
    transaction_date = models.DateField(null=True)
    received_on = models.DateField(null=True)
    amount = models.DecimalField(max_digits=17, decimal_places=2, null=True)
    counterparty_key = models.TextField(null=True, db_collation="C")
    document_type = models.TextField()

    class Meta:
        db_table = "receipt_former_details"

    def __str__(self) -> str:
        return str(self.id)


# Their conditions spare intake and the sweep, which meet almost nothing but first versions.
KEEP_FORMER_DETAILS = (
    pgtrigger.Trigger(
        name="keep_former_details",
        when=pgtrigger.After,
        operation=pgtrigger.Insert,
        condition=pgtrigger.Condition("NEW.number > 1"),
        func="""
            INSERT INTO receipt_former_details (id, tenant_id, receipt_id, transaction_date,
                received_on, amount, counterparty_key, document_type)
            SELECT v.id, r.tenant_id, r.id, v.transaction_date,
                v.received_on, v.amount, search_key(v.counterparty), v.document_type
            FROM receipt_versions v JOIN receipts r ON r.id = v.receipt_id
            WHERE v.receipt_id = NEW.receipt_id AND v.number < NEW.number
            ON CONFLICT DO NOTHING;
            RETURN NULL;""",
    ),
    pgtrigger.Trigger(
        name="drop_former_details",
        when=pgtrigger.After,
        operation=pgtrigger.Delete,
        condition=pgtrigger.Condition("OLD.number > 1"),
        func="DELETE FROM receipt_former_details WHERE receipt_id = OLD.receipt_id; RETURN NULL;",
    ),
)
