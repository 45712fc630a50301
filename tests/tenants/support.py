from datetime import date, datetime

from retention import db
from retention.models import FiscalYear, Receipt
from retention.tenants import editing
from retention.tenants.calendar import Calendar
from retention.terms import JST, YearEnd, day_of
from tests.factories import make_receipts

MARCH, SEPTEMBER = YearEnd(3, 31), YearEnd(9, 30)


def company(slug="acme", years=7):
    return editing.add_tenant(slug, "見本商事", MARCH, term_years=years)


def years_ago(count):
    """The calendar year in which the March year that ended that many years ago began."""
    return day_of(db.now()).year - count - 1


def midnight(year, month, day):
    return datetime(year, month, day, tzinfo=JST)


def stored(gcs, tenant, day, count=1, **fields):
    """Receipts of one day, locked for exactly their year's term."""
    calendar = Calendar(tenant)
    fields.setdefault("retention_expires_at", calendar.year_of(day).expires_at)
    calendar.save()
    return make_receipts(gcs, tenant, count, transaction_date=day, received_on=day, **fields)


def dates(gcs, receipts):
    """The distinct pairs of row's date and object's lock."""
    rows = Receipt.objects.filter(id__in=[receipt.id for receipt in receipts])
    return {(r.retention_expires_at, gcs.get(r.object_name).retain_until) for r in rows}


def spans(tenant):
    years = FiscalYear.objects.filter(tenant=tenant).order_by("starts_on")
    return [(str(y.starts_on), str(y.ends_on), y.loss, y.extension_months) for y in years]


def due(tenant):
    return Receipt.objects.due(tenant.id).count()


OLD, OLD_END = date(2012, 6, 1), date(2013, 3, 31)
