"""Legal holds. Their triggers give plain SQL the same locking and follow-up as the console."""

from typing import Self

import pgtrigger
from django.contrib.postgres.functions import TransactionNow
from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext_lazy as _

from retention.models import rules
from retention.models.base import (
    Clock,
    Record,
    SaltedRecord,
    before_row,
    changed,
    never,
    one_of,
    owe,
    refuse,
    take_hold_lock,
)
from retention.models.queries import NOW, Rule, literal
from retention.models.receipts import Receipt
from retention.models.tenants import Tenant
from retention.models.users import User


class Scope(models.TextChoices):
    TENANT = "tenant", _("Whole tenant")
    RANGE = "range", _("Date range")
    RECEIPTS = "receipts", _("Selected receipts")
    ACCOUNT = "account", _("User account")


class HoldQuerySet(models.QuerySet["LegalHold"]):
    def active(self) -> Self:
        return self.filter(Q(released_at=None) | Q(released_at__gt=TransactionNow()))

    def released(self) -> Self:
        return self.filter(released_at__lte=TransactionNow())

    def keeping(self, receipt: Receipt) -> Self:
        def keeps(hold: str) -> str:
            held = rules.held("r", NOW, f"h.id = {hold}.id")
            return f"EXISTS (SELECT FROM receipts r WHERE r.id = {literal(receipt.id)} AND {held})"

        return self.filter(Rule(keeps), tenant=receipt.tenant_id)


_ON_INSERT = f"""
    {take_hold_lock("NEW.tenant_id")}
    {refuse("a hold cannot be placed already released", "NEW.released_at IS NOT NULL")}
    NEW.widened_at = clock_timestamp();
    NEW.confirmed_at = CASE WHEN NEW.scope = 'account' THEN NEW.widened_at END;
    IF NEW.confirmed_at IS NULL THEN
        {owe("confirm_hold", "NEW.tenant_id", "NEW.id")}
    END IF;"""

_NARROWED = """NOT (
    NEW.scope = 'tenant' OR NEW.scope = OLD.scope
    AND daterange(NEW.date_from, NEW.date_to, '[]') @> daterange(OLD.date_from, OLD.date_to, '[]')
)"""
_ORIGIN = ("id", "tenant_id", "account_id", "reason", "salt", "placed_at", "placed_by_id")

# The clock is read after the lock: a gate that saw the release has by then finished its chunk.
_ON_UPDATE = f"""
    {refuse("a hold keeps its tenant, its reason and its origin", changed(*_ORIGIN))}
    IF {changed("scope", "date_from", "date_to", "released_at")} THEN
        {take_hold_lock("NEW.tenant_id")}
        {refuse("the hold has already ended", "OLD.released_at <= clock_timestamp()")}
    END IF;
    IF {changed("scope", "date_from", "date_to")} THEN
        {refuse("a hold can be widened or released, never narrowed", _NARROWED)}
        NEW.widened_at = clock_timestamp();
    END IF;
    IF {changed("widened_at")} THEN
        NEW.confirmed_at = NULL;
        {owe("confirm_hold", "NEW.tenant_id", "NEW.id")}
    END IF;
    IF {changed("released_at")} THEN
        {refuse("a release cannot be backdated", "NEW.released_at < now()")}
        NEW.release_requested_at = CASE WHEN NEW.released_at IS NOT NULL THEN clock_timestamp() END;
        IF NEW.released_at IS NOT NULL THEN
            NEW.released_at = GREATEST(NEW.released_at, NEW.release_requested_at);
            IF NEW.tenant_id IS NOT NULL THEN
                {owe("release_sweep", "NEW.tenant_id", "NEW.id", "NEW.released_at")}
            END IF;
        END IF;
    END IF;"""


class LegalHold(SaltedRecord):
    tenant = models.ForeignKey(
        Tenant, models.PROTECT, null=True, related_name="holds", verbose_name=_("tenant")
    )
    account = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="account_holds", verbose_name=_("account")
    )
    scope = models.TextField(
        _("covers"), choices=Scope, default=Scope.TENANT, db_default=Scope.TENANT.value
    )
    date_from = models.DateField(_("from"), null=True, blank=True)
    date_to = models.DateField(_("to"), null=True, blank=True)
    reason = models.CharField(_("reason"), max_length=2000)
    placed_by = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", verbose_name=_("placed by")
    )
    placed_at = models.DateTimeField(_("placed"), db_default=Clock())
    widened_at = models.DateTimeField(db_default=Clock())  # a confirmation is of this extent only
    confirmed_at = models.DateTimeField(_("confirmed"), null=True)
    found_gone = models.PositiveIntegerField(_("found already gone"), default=0, db_default=0)
    release_requested_at = models.DateTimeField(_("release requested"), null=True)
    released_at = models.DateTimeField(_("released"), null=True)
    released_by = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", verbose_name=_("released by")
    )
    release_reason = models.CharField(
        _("reason for release"), max_length=2000, blank=True, default="", db_default=""
    )
    release_sweep = models.ForeignKey(
        "SweepRun", models.PROTECT, null=True, related_name="+", verbose_name=_("release sweep")
    )

    objects = HoldQuerySet.as_manager()

    class Meta:
        db_table = "legal_holds"
        verbose_name = _("hold")
        verbose_name_plural = _("holds")
        constraints = (
            one_of("legal_holds_scope", "scope", Scope),
            models.CheckConstraint(
                name="legal_holds_subject",
                condition=Q(scope=Scope.ACCOUNT, tenant=None, account__isnull=False)
                | ~Q(scope=Scope.ACCOUNT) & Q(tenant__isnull=False, account=None),
            ),
            models.CheckConstraint(
                name="legal_holds_dates_only_on_range",
                condition=Q(scope=Scope.RANGE) | Q(date_from=None, date_to=None),
            ),
            models.CheckConstraint(
                name="legal_holds_dates_in_order", condition=Q(date_from__lte=F("date_to"))
            ),
        )
        triggers = (
            never(pgtrigger.Delete | pgtrigger.Truncate, "a hold is released, never deleted"),
            before_row("place", pgtrigger.Insert, _ON_INSERT),
            before_row("widen_or_release", pgtrigger.Update, _ON_UPDATE),
        )

    def __str__(self) -> str:
        return self.reason


class HoldPlacement(Record):
    hold = models.ForeignKey(LegalHold, models.PROTECT, related_name="placements", db_index=False)
    receipt = models.ForeignKey(Receipt, models.DO_NOTHING, related_name="placements")

    class Meta:
        db_table = "legal_hold_placements"
        constraints = (
            models.UniqueConstraint(name="legal_hold_placements_once", fields=["hold", "receipt"]),
        )
        triggers = (
            never(pgtrigger.Update | pgtrigger.Truncate, "a placement cannot be changed"),
            before_row(
                "widen",
                pgtrigger.Insert,
                take_hold_lock("(SELECT tenant_id FROM legal_holds WHERE id = NEW.hold_id)")
                + refuse(
                    "a placement needs an active hold and a receipt of the same tenant",
                    f"""NOT EXISTS (
                        SELECT FROM legal_holds h JOIN receipts r USING (tenant_id)
                        WHERE h.id = NEW.hold_id AND r.id = NEW.receipt_id
                            AND {rules.active("h", "clock_timestamp()")}
                    )""",
                )
                + """
                UPDATE legal_holds SET widened_at = now()
                WHERE id = NEW.hold_id AND scope <> 'tenant' AND widened_at <> now();""",
            ),
            before_row(
                "keep_active",
                pgtrigger.Delete,
                refuse(
                    "an active placement cannot be deleted",
                    f"""EXISTS (
                        SELECT FROM legal_holds h
                        WHERE h.id = OLD.hold_id AND {rules.active("h", "clock_timestamp()")}
                    )""",
                ),
            ),
        )
