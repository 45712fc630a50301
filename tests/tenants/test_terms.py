"""The statutory dates. "published" cases are tax accountants'; the rest are model-derived."""

from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retention import terms
from retention.terms import DAY, YearEnd

# kind, year end, months of extension, years, counted from, last day, basis
CASES = """
company 2021-03-31 0 7 2021-06-01 2028-05-31 published
company 2027-03-31 0 7 2027-06-01 2034-05-31 published
company 2025-02-28 0 7 2025-05-01 2032-04-30 published
sole 2016-12-31 0 7 2017-03-16 2024-03-15 published
company 2024-03-31 0 10 2024-06-01 2034-05-31 model-derived
company 2024-03-31 1 7 2024-07-01 2031-06-30 model-derived
company 2024-03-31 4 7 2024-10-01 2031-09-30 model-derived
company 2024-03-31 1 10 2024-07-01 2034-06-30 model-derived
company 2023-12-31 0 7 2024-03-01 2031-02-28 model-derived
company 2024-12-31 0 7 2025-03-01 2032-02-29 model-derived
company 2024-12-31 1 7 2025-04-01 2032-03-31 model-derived
company 2024-02-29 0 7 2024-05-01 2031-04-30 model-derived
company 2024-02-28 0 7 2024-04-29 2031-04-28 model-derived
company 2024-03-20 0 7 2024-05-21 2031-05-20 model-derived
company 2023-12-28 0 7 2024-02-29 2031-02-28 model-derived
company 2024-10-31 0 7 2025-01-01 2031-12-31 model-derived
company 2024-09-30 0 7 2024-12-01 2031-11-30 model-derived
sole 2023-12-31 0 7 2024-03-16 2031-03-15 model-derived
sole 2023-12-31 0 10 2024-03-16 2034-03-15 model-derived
"""


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_the_worked_cases_come_out_as_given(case):
    kind, end, extension, years, counted_from, last_day, _basis = case.split()
    first = terms.counted_from(date.fromisoformat(end), int(extension), sole=kind == "sole")
    assert (str(first), str(terms.last_day(first, int(years)))) == (counted_from, last_day)


def test_a_term_ends_at_midnight_in_tokyo_after_the_margin():
    assert terms.expiry(date(2031, 5, 31), 31) == datetime(2031, 7, 1, 15, tzinfo=UTC)


@settings(derandomize=True, deadline=None, database=None)
@given(st.dates(date(1990, 1, 1), date(2040, 1, 1)), st.integers(0, 23), st.booleans())
def test_a_later_year_end_or_a_longer_extension_never_starts_the_count_earlier(end, months, sole):
    first = terms.counted_from(end, months, sole=sole)
    assert end < first <= terms.counted_from(end + DAY, months, sole=sole)
    assert first < terms.counted_from(end, months + 1, sole=sole)


def test_the_end_of_february_follows_leap_years():
    assert YearEnd.of(2, 28).around(date(2024, 2, 29)) == (date(2023, 3, 1), date(2024, 2, 29))
