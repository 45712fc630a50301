"""Statutory dates, as pure functions. docs/terms.md gives the rules and their sources."""

from calendar import monthrange
from datetime import date, datetime, time, timedelta, timezone
from typing import NamedTuple, Self

JST = timezone(timedelta(hours=9), "JST")
DAY = timedelta(days=1)
FILING_MONTHS = 2
LOSS_YEARS = 10
LONGEST_KEEP_YEARS = 60  # a building is written off over 50, and its last year is kept for 10
ASSUMED_DELIVERY = timedelta(days=60)


class YearEnd(NamedTuple):
    month: int
    day: int

    @classmethod
    def of(cls, month: int, day: int) -> Self:
        """02-28 and 02-29 both mean the end of February."""
        return cls(month, 29 if (month, day) == (2, 28) else day)

    def in_year(self, year: int) -> date:
        return date(year, self.month, min(self.day, monthrange(year, self.month)[1]))

    def on_or_after(self, day: date) -> date:
        end = self.in_year(day.year)
        return end if end >= day else self.in_year(day.year + 1)

    def around(self, day: date) -> tuple[date, date]:
        """The first and last day of the full year that a day falls in."""
        end = self.on_or_after(day)
        return self.in_year(end.year - 1) + DAY, end

    def __str__(self) -> str:
        return f"{self.month:02}-{self.day:02}"


CALENDAR_YEAR = YearEnd(12, 31)


def period_end(first_day: date, months: int) -> date:
    """The day before the same-numbered day, or the month's last if it has none (民法143条)."""
    year, month = divmod(first_day.year * 12 + first_day.month - 1 + months, 12)
    length = monthrange(year, month + 1)[1]
    if first_day.day > length:
        return date(year, month + 1, length)
    return date(year, month + 1, first_day.day) - DAY


def counted_from(ends_on: date, extension_months: int, *, sole: bool) -> date:
    """起算日: the day after the return for a fiscal year was due."""
    if sole:
        return period_end(date(ends_on.year + 1, 3, 16), extension_months) + DAY
    return period_end(ends_on + DAY, FILING_MONTHS + extension_months) + DAY


def last_day(first_day: date, years: int) -> date:
    return period_end(first_day, 12 * years)


def expiry(last: date, margin_days: int) -> datetime:
    return datetime.combine(last + (1 + margin_days) * DAY, time(), JST)


def day_of(moment: datetime) -> date:
    return moment.astimezone(JST).date()


def shown(moment: datetime) -> str:
    return f"{moment.astimezone(JST):%Y-%m-%d %H:%M} JST"


def shown_exactly(moment: datetime) -> str:
    return f"{moment.astimezone(JST):%Y-%m-%d %H:%M:%S} JST"


def rounded_up(moment: datetime) -> datetime:
    """To a whole second."""
    return moment + timedelta(microseconds=-moment.microsecond % 1_000_000)


def assumed_received(transaction_date: date | None, intake: date) -> date:
    return min(transaction_date + ASSUMED_DELIVERY, intake) if transaction_date else intake
