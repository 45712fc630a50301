"""Tenants, and the fiscal years that their terms are counted from."""

import pgtrigger
from django.contrib.postgres.constraints import ExclusionConstraint
from django.contrib.postgres.fields import RangeOperators
from django.db import models
from django.db.models import F, Func, Q, Value
from django.utils.translation import gettext_lazy as _

from retention.models.base import (
    Clock,
    Record,
    before_row,
    changed,
    one_of,
    owe,
    refuse,
    take_hold_lock,
)


class TenantKind(models.TextChoices):
    COMPANY = "company", _("Company")
    SOLE = "sole", _("Sole proprietor")


class TenantStatus(models.TextChoices):
    ACTIVE = "active", _("Active")
    SUSPENDED = "suspended", _("Suspended")
    CLOSED = "closed", _("Closed")


class TermYears(models.IntegerChoices):
    SEVEN = 7, _("7 years")
    TEN = 10, _("10 years")


class Loss(models.TextChoices):
    YES = "yes", _("Loss")
    NO = "no", _("No loss")
    UNKNOWN = "unknown", _("Not yet known")


class Tenant(Record):
    slug = models.SlugField(_("slug"), max_length=63, unique=True)
    name = models.CharField(_("name"), max_length=200)
    kind = models.TextField(_("kind"), choices=TenantKind, default=TenantKind.COMPANY)
    year_end_month = models.PositiveSmallIntegerField(_("year-end month"))
    year_end_day = models.PositiveSmallIntegerField(_("year-end day"))
    term_years = models.PositiveSmallIntegerField(
        _("term"), choices=TermYears, default=TermYears.TEN
    )
    status = models.TextField(_("status"), choices=TenantStatus, default=TenantStatus.ACTIVE)
    # Set after the status, because any change of status clears it.
    suspended_by_withdrawal = models.BooleanField(default=False, db_default=False)
    requires_approval = models.BooleanField(_("disposal needs approval"), db_default=False)
    created_at = models.DateTimeField(_("created"), db_default=Clock())

    class Meta:
        db_table = "tenants"
        verbose_name = _("tenant")
        verbose_name_plural = _("tenants")
        constraints = (
            one_of("tenants_kind", "kind", TenantKind),
            one_of("tenants_status", "status", TenantStatus),
            one_of("tenants_term_years", "term_years", TermYears),
            models.CheckConstraint(
                name="tenants_slug", condition=Q(slug__regex=r"^[a-z0-9][a-z0-9-]*$")
            ),
            models.CheckConstraint(
                name="tenants_year_end",
                condition=Q(year_end_month__in=[1, 3, 5, 7, 8, 10, 12], year_end_day__range=(1, 31))
                | Q(year_end_month__in=[4, 6, 9, 11], year_end_day__range=(1, 30))
                | Q(year_end_month=2, year_end_day__range=(1, 29)),
            ),
        )
        triggers = (
            before_row(
                "guard_terms",
                pgtrigger.Update,
                f"""
                {refuse("a term can only be lengthened", "NEW.term_years < OLD.term_years")}
                {refuse("the kind of a tenant cannot change", changed("kind"))}
                IF {changed("term_years", "status", "requires_approval")} THEN
                    {take_hold_lock("NEW.id")}
                END IF;
                IF {changed("status")} THEN
                    NEW.suspended_by_withdrawal = false;
                END IF;
                IF {changed("term_years")} THEN
                    UPDATE fiscal_years SET settled = false WHERE tenant_id = NEW.id;
                END IF;""",
            ),
        )

    def __str__(self) -> str:
        return self.name


class FiscalYear(Record):
    """Any edit, plain SQL included, unsettles the year: nothing in it is due until it is settled.

    Settling computes `last_day`, `expires_at` and `due_at` from the other columns.
    """

    tenant = models.ForeignKey(
        Tenant, models.PROTECT, related_name="fiscal_years", verbose_name=_("tenant")
    )
    starts_on = models.DateField(_("starts"))
    ends_on = models.DateField(_("ends"))
    loss = models.TextField(
        _("loss"), choices=Loss, default=Loss.UNKNOWN, db_default=Loss.UNKNOWN.value
    )
    extension_months = models.PositiveSmallIntegerField(
        _("filing extension (months)"), default=0, db_default=0
    )
    settled = models.BooleanField(default=False, db_default=False)
    last_day = models.DateField(_("statutory last day"), null=True)
    expires_at = models.DateTimeField(_("locked until"), null=True)
    # Later than expires_at while the loss is unknown, and during the grace of an edit.
    due_at = models.DateTimeField(_("falls due"), null=True)

    class Meta:
        db_table = "fiscal_years"
        verbose_name = _("fiscal year")
        verbose_name_plural = _("fiscal years")
        constraints = (
            one_of("fiscal_years_loss", "loss", Loss),
            models.CheckConstraint(
                name="fiscal_years_order", condition=Q(starts_on__lte=F("ends_on"))
            ),
            models.CheckConstraint(
                name="fiscal_years_settled",
                condition=Q(settled=False)
                | Q(last_day__isnull=False, expires_at__isnull=False, due_at__isnull=False)
                & Q(due_at__gte=F("expires_at")),
            ),
            # A one-value range stands in for equality, which GiST lacks without an extension.
            ExclusionConstraint(
                name="fiscal_years_never_overlap",
                expressions=[
                    (Func(low, high, Value("[]"), function=kind), RangeOperators.OVERLAPS)
                    for kind, low, high in [
                        ("uuidrange", F("tenant"), F("tenant")),
                        ("daterange", F("starts_on"), F("ends_on")),
                    ]
                ],
            ),
        )
        triggers = (
            before_row(
                "unsettle",
                pgtrigger.Insert | pgtrigger.Update,
                f"""
                IF TG_OP = 'UPDATE' THEN
                    {refuse("a fiscal year cannot change its tenant", changed("tenant_id"))}
                    {take_hold_lock("NEW.tenant_id")}
                    IF {changed("starts_on", "ends_on")} THEN
                        NEW.due_at = NULL;
                    END IF;
                    IF {changed("starts_on", "ends_on", "loss", "extension_months")} THEN
                        NEW.settled = false;
                    END IF;
                END IF;
                IF NOT NEW.settled THEN
                    {owe("extend_terms", "NEW.tenant_id")}
                END IF;""",
            ),
            before_row("wait_for_sweeper", pgtrigger.Delete, take_hold_lock("OLD.tenant_id")),
        )

    def __str__(self) -> str:
        return f"{self.starts_on} – {self.ends_on}"
