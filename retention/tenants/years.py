"""One fiscal year's dates: which values are plausible, and what follows from them."""

from datetime import date, datetime, timedelta

from django.conf import settings
from django.db.models import Q
from django.utils.translation import gettext as _

from retention import db, terms
from retention.audit import log
from retention.errors import Refused
from retention.models import FiscalYear, Loss, Tenant, TenantKind

EARLIEST = date(1900, 1, 1)
FURTHEST_AHEAD_YEARS = 3
LONGEST_MONTHS = 18  # 会社計算規則59条2項, for the year in which the year end changes
LONGEST_EXTENSION_MONTHS = 24


def grace() -> timedelta:
    return timedelta(days=settings.RETENTION_GRACE_DAYS)


def loss_to_record() -> Q:
    """Ended years whose loss nobody has recorded. Under a 10-year term a loss changes nothing."""
    return Q(
        loss=Loss.UNKNOWN,
        tenant__term_years__lt=terms.LOSS_YEARS,
        ends_on__lt=terms.day_of(db.now()),
    )


def is_sole(tenant: Tenant) -> bool:
    return tenant.kind == TenantKind.SOLE


def year_end(tenant: Tenant) -> terms.YearEnd:
    return terms.YearEnd.of(tenant.year_end_month, tenant.year_end_day)


def check_day(day: date, now: datetime) -> None:
    if not EARLIEST <= day <= terms.last_day(terms.day_of(now), FURTHEST_AHEAD_YEARS):
        raise Refused(
            _("%(day)s is before %(earliest)d or more than %(years)d years ahead.")
            % {"day": day, "earliest": EARLIEST.year, "years": FURTHEST_AHEAD_YEARS}
        )


def check(year: FiscalYear, now: datetime) -> None:
    """A lock can never be shortened, so a slip of the finger must not get as far as the store."""
    check_day(year.ends_on, now)
    if year.starts_on > year.ends_on:
        raise Refused(_("The fiscal year %(year)s ends before it starts.") % {"year": year})
    if year.ends_on > terms.period_end(year.starts_on, LONGEST_MONTHS):
        raise Refused(
            _("The fiscal year %(year)s is longer than %(months)d months.")
            % {"year": year, "months": LONGEST_MONTHS}
        )
    if not 0 <= year.extension_months <= LONGEST_EXTENSION_MONTHS:
        raise Refused(
            _("The filing extension of %(year)s must be 0 to %(most)d months, not %(months)d.")
            % {"year": year, "most": LONGEST_EXTENSION_MONTHS, "months": year.extension_months}
        )


def counted_from(tenant: Tenant, year: FiscalYear) -> date:
    return terms.counted_from(year.ends_on, year.extension_months, sole=is_sole(tenant))


def length(tenant: Tenant, year: FiscalYear) -> int:
    """In years."""
    return terms.LOSS_YEARS if year.loss == Loss.YES else tenant.term_years


def derive(tenant: Tenant, year: FiscalYear, now: datetime, *, edited: bool) -> None:
    """Fill in a year's dates, in memory. An edit never makes it due within the grace."""
    check(year, now)
    first, margin = counted_from(tenant, year), settings.RETENTION_MARGIN_DAYS
    year.last_day = terms.last_day(first, length(tenant, year))
    year.expires_at = due_at = terms.expiry(year.last_day, margin)
    if year.loss == Loss.UNKNOWN:
        due_at = terms.expiry(terms.last_day(first, terms.LOSS_YEARS), margin)
    if edited:
        after_grace = now + grace()
        due_at = max(due_at, min(year.due_at or after_grace, after_grace))
    year.due_at, year.settled = due_at, True


def entry(event: str, year: FiscalYear) -> log.Entry:
    facts = ("starts_on", "ends_on", "loss", "extension_months", "last_day", "expires_at", "due_at")
    return log.Entry(event, year.id, {name: getattr(year, name) for name in facts})
