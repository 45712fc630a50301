"""What the installation costs to run, as the operator read it off the bill."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from retention.models.base import Record


class MonthlyCost(Record):
    month = models.DateField(_("month"), unique=True)  # its first day
    yen = models.PositiveIntegerField(_("cost (yen)"))

    class Meta:
        db_table = "monthly_costs"
        verbose_name = _("monthly cost")
        verbose_name_plural = _("monthly costs")
        constraints = (
            models.CheckConstraint(
                name="monthly_costs_first_day", condition=models.Q(month__day=1)
            ),
        )

    def __str__(self) -> str:
        return f"{self.month:%Y-%m}"
