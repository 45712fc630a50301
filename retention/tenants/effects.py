"""What an edit would do to locks and to disposal, for a person to see before agreeing to it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import transaction
from django.db.models import (
    Case,
    Count,
    DateField,
    DateTimeField,
    F,
    Func,
    Max,
    Min,
    Q,
    QuerySet,
    Value,
    When,
)
from django.db.models.functions import Cast, Coalesce, Greatest
from django.utils.translation import gettext as _

from retention import db, terms
from retention.models import FiscalYear, Receipt, Tenant, TenantStatus, rules
from retention.models.queries import Rule, literal
from retention.tenants import extending, years
from retention.tenants.calendar import multirange


@dataclass(frozen=True)
class Effect:
    locks: int
    earliest_lock: datetime | None
    latest_lock: datetime | None
    made_due: int
    due_from: datetime
    new_years: list[FiscalYear]

    @property
    def is_grave(self) -> bool:
        """Whether it leads to something that can't be undone."""
        return bool(self.locks or self.made_due)

    def describe(self) -> str:
        lines = [_("Records the fiscal year %(year)s.") % {"year": y} for y in self.new_years]
        if self.earliest_lock and self.latest_lock:
            ends = dict.fromkeys(map(terms.shown, (self.earliest_lock, self.latest_lock)))
            lines.append(
                _("Locks that it extends, for good: %(count)s, until %(moment)s.")
                % {"count": f"{self.locks:,}", "moment": " – ".join(ends)}
            )
        else:
            lines.append(_("It extends no lock."))
        if self.made_due:
            lines.append(
                _("Receipts that it makes due for disposal: %(count)s, from %(moment)s.")
                % {"count": f"{self.made_due:,}", "moment": terms.shown(self.due_from)}
            )
        return "\n".join(lines)


def preview(tenant: Tenant, edit: Callable[[], object]) -> Effect:
    """Make an edit, measure it and roll it back, so that a preview can't differ from the act.

    `edit` calls `set_tenant` or `set_fiscal_year`, which touch only the database.
    """
    own_years = FiscalYear.objects.filter(tenant=tenant).order_by("starts_on")
    with transaction.atomic(), db.locked("hold", tenant.id):
        before, years_before = Tenant.objects.get(id=tenant.id), list(own_years.all())
        edit()
        now = db.now()
        due_from = now + years.grace()
        effect = Effect(
            **_locks(tenant, now),
            made_due=_made_due(before, years_before, due_from),
            due_from=due_from,
            new_years=[year for year in own_years.all() if year not in years_before],
        )
        transaction.set_rollback(True)
    return effect


def _locks(tenant: Tenant, now: datetime) -> dict[str, Any]:
    """The locks that are behind their terms. Only the rare receipt needs a query of its own."""
    usual = _usual_term_ends(tenant.fiscal_years.filter(settled=True).order_by("starts_on"))
    ends = Case(When(former_dates=[], keep_until=None, then=usual), default="term_ends")
    receipts: QuerySet[Any] = extending.with_term(Q(tenant=tenant)).alias(ends=ends)
    behind = receipts.filter(ends__gt=Greatest("retention_expires_at", Value(now)))
    return behind.aggregate(locks=Count("*"), earliest_lock=Min(ends), latest_lock=Max(ends))


def _usual_term_ends(in_order: Iterable[FiscalYear]) -> Func:
    """Finds each date's year by bisection. Between two years, and outside all, there is none."""
    steps: dict[date, datetime | None] = {date.min: None}
    for year in in_order:
        steps |= {year.starts_on: year.expires_at, year.ends_on + terms.DAY: None}
    starts = Cast(Value(list(steps)), ArrayField(DateField()))
    ends = Cast(Value(list(steps.values())), ArrayField(DateTimeField()))

    def of(day: Func | F) -> Func:
        step = Func(day, starts, function="width_bucket")
        item = {"template": "(%(expressions)s]", "arg_joiner": ")["}
        return Func(ends, step, output_field=DateTimeField(), **item)

    return Greatest(of(F("transaction_date")), of(Coalesce("received_on", "assumed_received_on")))


def _made_due(before: Tenant, years_before: list[FiscalYear], moment: datetime) -> int:
    """How many receipts will be due by a moment, that would not have been without the edit."""
    at = f"'{moment.isoformat()}'::timestamptz"
    due = Rule(lambda r: rules.due(r, at, literal(before.id)))
    receipts = Receipt.objects.filter(due, tenant=before).not_gone()
    if before.status == TenantStatus.SUSPENDED:
        return receipts.count()
    over = multirange(y for y in years_before if y.settled and y.due_at and y.due_at <= moment)
    anyway = Q(Rule(lambda r: f"'{over}'::datemultirange @> ALL({rules.term_dates(r)})"))
    if before.requires_approval:
        anyway &= ~Q(approval=None)
    return receipts.exclude(anyway).count()
