"""What an edit would do to locks and to disposal, for a person to see before agreeing to it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.db.models import Count, F, Max, Min, Q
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
        locks = (
            extending.with_term(Q(tenant=tenant))
            .filter(term_ends__gt=F("retention_expires_at"))
            .filter(term_ends__gt=now)
            .aggregate(
                locks=Count("id"), earliest_lock=Min("term_ends"), latest_lock=Max("term_ends")
            )
        )
        effect = Effect(
            **locks,
            made_due=_made_due(before, years_before, due_from),
            due_from=due_from,
            new_years=[year for year in own_years.all() if year not in years_before],
        )
        transaction.set_rollback(True)
    return effect


def _made_due(before: Tenant, years_before: list[FiscalYear], moment: datetime) -> int:
    """How many receipts will be due by a moment, that would not have been without the edit."""
    at = f"'{moment.isoformat()}'::timestamptz"
    due = Rule(lambda r: rules.due(r, at, literal(before.id)))
    receipts = Receipt.objects.filter(due, tenant=before).not_gone()
    over = multirange(y for y in years_before if y.settled and y.due_at and y.due_at <= moment)
    anyway = receipts.filter(
        Rule(lambda r: f"'{over}'::datemultirange @> ALL({rules.term_dates(r)})")
    )
    if before.status == TenantStatus.SUSPENDED:
        anyway = anyway.none()
    if before.requires_approval:
        anyway = anyway.exclude(approval=None)
    return receipts.count() - anyway.count()
