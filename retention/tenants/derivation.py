"""How a date came about, in words that a person can check against the law."""

from datetime import date, datetime

from django.utils.translation import gettext as _

from retention import terms
from retention.models import FiscalYear, Loss, Tenant
from retention.tenants import years


def of_year(tenant: Tenant, year: FiscalYear) -> list[str]:
    """One sentence a step, for a year whose dates have been derived."""
    lines = [
        _("Fiscal year %(start)s to %(end)s.") % {"start": year.starts_on, "end": year.ends_on},
        _("Counted from %(day)s, the day after its tax return was due.")
        % {"day": years.counted_from(tenant, year)},
    ]
    if year.extension_months:
        lines.append(
            _("That includes a %(months)d-month filing extension.")
            % {"months": year.extension_months}
        )
    if years.length(tenant, year) > tenant.term_years:
        kept = _("Kept for %(years)d years, because the year had a loss: the last day is %(day)s.")
    else:
        kept = _("Kept for %(years)d years, the tenant's term: the last day is %(day)s.")
    lines.append(kept % {"years": years.length(tenant, year), "day": year.last_day})
    if year.last_day and year.expires_at:
        margin = (terms.day_of(year.expires_at) - year.last_day).days - 1
        lines.append(
            _("With a margin of %(days)d days, the term ends at %(moment)s.")
            % {"days": margin, "moment": terms.shown(year.expires_at)}
        )
    return lines


def of_delay(tenant: Tenant, year: FiscalYear) -> list[str]:
    """Why a year falls due later than its term ends, if it does."""
    if not (year.due_at and year.expires_at and year.due_at > year.expires_at):
        return []
    ten_years = terms.last_day(years.counted_from(tenant, year), terms.LOSS_YEARS)
    unknown = year.loss == Loss.UNKNOWN and tenant.term_years < terms.LOSS_YEARS
    if unknown and terms.day_of(year.due_at) > ten_years:
        text = _("Not due before %(moment)s, unless the year ending %(end)s is marked as no loss.")
    else:
        text = _("Not due before %(moment)s: the grace after an edit of the year ending %(end)s.")
    return [text % {"moment": terms.shown(year.due_at), "end": year.ends_on}]


def of_keeping(year: FiscalYear, expires_at: datetime, keep_until: date | None) -> list[str]:
    """That someone asked to keep it longer, if that is what keeps it."""
    ends = terms.expiry(keep_until, 0) if keep_until else None
    if not ends or ends < max(expires_at, year.expires_at or expires_at):
        return []
    if ends == expires_at:
        text = _("It is to be kept through %(day)s, so it is locked until %(moment)s.")
    else:
        text = _("It is to be kept through %(day)s. Its lock is being extended to %(moment)s.")
    return [text % {"day": keep_until, "moment": terms.shown(ends)}]


def of_lock(year: FiscalYear, expires_at: datetime, not_due_before: datetime) -> list[str]:
    """Why a receipt's lock ends at another time than its year's term, if it does."""
    if not year.expires_at or expires_at == year.expires_at:
        return []
    if expires_at < year.expires_at:
        text = _("Its lock was set to end at %(moment)s, before the term was lengthened.")
    elif expires_at == terms.rounded_up(not_due_before):
        text = _("The grace after intake ends later, so it is locked until %(moment)s.")
    else:
        text = _("It already had a longer lock, so it is locked until %(moment)s.")
    return [text % {"moment": terms.shown(expires_at)}]
