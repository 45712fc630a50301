import random
from datetime import date, timedelta
from itertools import pairwise

import pytest

from retention import db as database
from retention.errors import Refused
from retention.models import FiscalYear, Loss
from retention.tenants import calendar, editing, lookup, shaping
from retention.tenants.calendar import Calendar
from retention.terms import DAY, YearEnd, rounded_up
from tests.tenants.support import OLD, SEPTEMBER, company, midnight, spans, stored

pytestmark = pytest.mark.usefixtures("db")
NOW = midnight(2025, 1, 10) + timedelta(microseconds=5)


def test_an_assumed_received_date_can_put_a_receipt_in_the_next_year():
    term = Calendar(company(years=10)).term(date(2024, 3, 1), None, NOW)
    assert term.assumed_received_on == date(2024, 4, 30)
    assert term.expires_at == term.due_at == midnight(2035, 7, 2)
    for fact in ("2024-04-30", "2025-03-31", "2025-06-01", "10 years", "2035-05-31", "31 days"):
        assert fact in term.explain()
    assert not FiscalYear.objects.exists()


def test_an_unknown_loss_delays_disposal_but_not_the_lock():
    term = Calendar(company()).term(date(2023, 6, 1), date(2023, 6, 1), NOW)
    assert (term.expires_at, term.due_at) == (midnight(2031, 7, 2), midnight(2034, 7, 2))
    assert "no loss" in term.explain()


def test_the_grace_or_an_existing_lock_decides_for_an_old_receipt(settings):
    years, lock = Calendar(company()), NOW + 99 * DAY
    assert years.term(OLD, OLD, NOW).expires_at == rounded_up(NOW + 30 * DAY)
    assert "grace after intake" in years.term(OLD, OLD, NOW).explain()
    assert years.term(OLD, OLD, NOW, lock).expires_at == rounded_up(lock)
    assert "longer lock" in years.term(OLD, OLD, NOW, lock).explain()
    settings.RETENTION_GRACE_DAYS = 0
    assert years.term(OLD, OLD, NOW).expires_at == midnight(2020, 7, 2)


@pytest.mark.parametrize("day", [date(2025, 1, 11), date.min, date.max])
def test_an_impossible_date_is_refused(day):
    with pytest.raises(Refused, match=str(day)):
        Calendar(company()).term(day, date(2025, 1, 1), NOW)


def test_a_stored_receipt_is_explained_too(gcs):
    [receipt] = stored(gcs, company(), date(2023, 6, 1))
    assert "the last day is 2031-05-31" in calendar.explain(receipt)


def test_two_calendars_can_make_the_same_year():
    tenant = company()
    first, second = Calendar(tenant), Calendar(tenant)
    made = [first.year_of(OLD), second.year_of(OLD)]
    first.save()
    second.save()
    assert made == [FiscalYear.objects.get()] * 2


def test_a_calendar_that_an_edit_overtook_is_refused():
    tenant = company()
    stale = Calendar(tenant)
    stale.year_of(OLD)
    editing.set_tenant(tenant, term_years=10)
    with pytest.raises(Refused, match="changed meanwhile"):
        stale.save()
    assert spans(tenant) == []


def test_dates_before_a_changed_year_end_keep_the_old_one():
    tenant = editing.set_tenant(company(), year_end=SEPTEMBER, year_end_from=date(2022, 4, 1))
    years = Calendar(tenant)
    ends = [str(years.year_of(date(year, 6, 1)).ends_on) for year in (2015, 2022, 2024)]
    assert ends == ["2016-03-31", "2022-09-30", "2024-09-30"]


def test_reshaped_years_keep_a_loss_and_an_extension_but_not_a_no_loss():
    tenant = company()
    shaping.set_fiscal_year(tenant, date(2021, 3, 31), loss=Loss.NO)
    shaping.set_fiscal_year(tenant, date(2022, 3, 31), loss=Loss.NO)
    shaping.set_fiscal_year(tenant, date(2023, 3, 31), loss=Loss.YES, extension_months=1)
    editing.set_tenant(tenant, year_end=SEPTEMBER, year_end_from=date(2021, 4, 1))
    assert spans(tenant) == [
        ("2020-04-01", "2021-03-31", "no", 0),
        ("2021-04-01", "2021-09-30", "unknown", 0),
        ("2021-10-01", "2022-09-30", "yes", 1),
        ("2022-10-01", "2023-09-30", "yes", 1),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_after_any_edits_years_neither_overlap_nor_leave_a_day_out(seed):
    chance, tenant = random.Random(seed), company()
    for _ in range(6):
        day = date(2016, 1, 1) + chance.randrange(2500) * DAY
        if chance.random() < 0.5:
            end = YearEnd(chance.randint(1, 12), chance.choice([20, 28, 29]))
            editing.set_tenant(tenant, year_end=end, year_end_from=day)
        else:
            shaping.set_fiscal_year(tenant, day + chance.randrange(500) * DAY, starts_on=day)
    years, days = Calendar(tenant), [date(2014, 1, 1) + n * DAY for n in range(4000)]
    chance.shuffle(days)
    assert all(years.year_of(day).starts_on <= day <= years.year_of(day).ends_on for day in days)
    years.save()
    saved = FiscalYear.objects.order_by("starts_on")
    assert all(a.ends_on + DAY == b.starts_on for a, b in pairwise(saved))
    assert all(year.settled and year.ends_on < database.now().date() for year in saved)


def test_tenants_are_found_once_each_and_a_slip_gets_a_suggestion():
    beta, acme = company("beta"), company("acme")
    assert (lookup.several([]), lookup.several(["beta", "beta"])) == ([acme, beta], [beta])
    with pytest.raises(Refused, match=r"'acne'\. Did you mean acme"):
        lookup.by_slug("acne")
