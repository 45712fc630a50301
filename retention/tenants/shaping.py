"""Editing fiscal years: their loss, their filing extension, and where they start and end."""

from collections.abc import Sequence
from datetime import date

from django.utils.translation import gettext as _

from retention import db
from retention.audit import log
from retention.errors import Refused
from retention.models import FiscalYear, Loss, Tenant, User
from retention.tenants import settling, years
from retention.tenants.calendar import Calendar
from retention.terms import CALENDAR_YEAR, DAY, YearEnd

Span = tuple[date, date]


def set_fiscal_year(
    tenant: Tenant,
    ends_on: date,
    *,
    starts_on: date | None = None,
    loss: Loss | None = None,
    extension_months: int | None = None,
    actor: User | None = None,
) -> FiscalYear:
    """Record facts about the year that ends on a day. With a start, the others make room for it."""
    with db.locked("hold", tenant.id):
        years.check_day(ends_on, db.now())
        if starts_on:
            _make_room(tenant, starts_on, ends_on, actor)
        year = _ending_on(tenant, ends_on)
        year.loss = loss or year.loss
        if extension_months is not None:
            year.extension_months = extension_months
        years.check(year, db.now())
        year.save()
        settling.settle(tenant, actor)
        year.refresh_from_db()
        log.append(tenant.id, [years.entry("fiscal_year.set", year)], actor)
    return year


def _ending_on(tenant: Tenant, ends_on: date) -> FiscalYear:
    if recorded := FiscalYear.objects.filter(tenant=tenant, ends_on=ends_on).first():
        return recorded
    year = Calendar(tenant).year_of(ends_on)
    if year.ends_on != ends_on:
        raise Refused(
            _(
                "No fiscal year of %(tenant)s ends on %(day)s. The nearest end on %(before)s and"
                " %(after)s. For a year of another shape, give its start too."
            )
            % {
                "tenant": tenant.slug,
                "day": ends_on,
                "before": year.starts_on - DAY,
                "after": year.ends_on,
            }
        )
    return FiscalYear(tenant=tenant, starts_on=year.starts_on, ends_on=ends_on)


def _make_room(tenant: Tenant, starts_on: date, ends_on: date, actor: User | None) -> None:
    years.check(FiscalYear(starts_on=starts_on, ends_on=ends_on), db.now())
    if years.is_sole(tenant) and ends_on != CALENDAR_YEAR.on_or_after(starts_on):
        raise Refused(_("A sole proprietor's year ends on 12-31 of the year that it starts in."))
    spans = [(starts_on, ends_on)]
    for year in _overlapping(tenant, starts_on, ends_on):
        if year.starts_on < starts_on:
            spans.append((year.starts_on, starts_on - DAY))
        if year.ends_on > ends_on:
            spans.append((ends_on + DAY, year.ends_on))
    _reshape(tenant, sorted(spans), actor)


def move_year_end(tenant: Tenant, year_end: YearEnd, first_day: date, actor: User | None) -> None:
    """Under the hold lock, and before the tenant's row changes. No year grows: one is cut short."""
    years.check_day(first_day, db.now())
    running = Calendar(tenant).year_of(first_day - DAY)
    first_end = year_end.on_or_after(first_day - DAY)
    spans = [(running.starts_on, min(running.ends_on, first_end))]
    recorded = FiscalYear.objects.filter(tenant=tenant).values_list("ends_on", flat=True)
    horizon = max([first_end, *recorded])
    while (start := spans[-1][1] + DAY) <= horizon:
        spans.append((start, year_end.on_or_after(start)))
    _reshape(tenant, spans, actor)


def _overlapping(tenant: Tenant, first: date, last: date) -> list[FiscalYear]:
    return list(FiscalYear.objects.filter(tenant=tenant, starts_on__lte=last, ends_on__gte=first))


def _reshape(tenant: Tenant, spans: Sequence[Span], actor: User | None) -> None:
    """Put these consecutive years in the place of those that they cover."""
    old = {(y.starts_on, y.ends_on): y for y in _overlapping(tenant, spans[0][0], spans[-1][1])}
    replaced = [year for span, year in old.items() if span not in spans]
    heirs = [_heir(tenant, span, replaced) for span in spans if span not in old]
    now = db.now()
    for year in heirs:
        years.check(year, now)
    FiscalYear.objects.filter(id__in=[year.id for year in replaced]).delete()
    FiscalYear.objects.bulk_create(heirs)
    log.append(tenant.id, [years.entry("fiscal_year.replaced", year) for year in replaced], actor)


def _heir(tenant: Tenant, span: Span, replaced: list[FiscalYear]) -> FiscalYear:
    """It inherits whatever lengthens a term. "No loss" was said of another period, and lapses."""
    start, end = span
    sources = [year for year in replaced if year.starts_on <= end and year.ends_on >= start]
    return FiscalYear(
        tenant=tenant,
        starts_on=start,
        ends_on=end,
        loss=Loss.YES if any(year.loss == Loss.YES for year in sources) else Loss.UNKNOWN,
        extension_months=max((year.extension_months for year in sources), default=0),
    )
