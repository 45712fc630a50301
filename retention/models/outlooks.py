"""What falls due when, counted ahead of time because counting reads every receipt."""

from django.db import models

from retention.models.tenants import Tenant


class Outlook(models.Model):
    """Only ever shown: no sweep reads it, and a deleted row is counted again."""

    tenant = models.OneToOneField(Tenant, models.PROTECT, primary_key=True, related_name="outlook")
    months = models.JSONField()  # receipts by "2031-07", and by "" where there is no date yet
    counted_at = models.DateTimeField()
    sequence = models.PositiveBigIntegerField()  # how long the tenant's audit chain was

    class Meta:
        db_table = "outlooks"

    def __str__(self) -> str:
        return str(self.tenant)
