"""Terms and holds as docs/terms.md and docs/holds.md give them. It imports none of the product."""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, timezone

JST = timezone(timedelta(hours=9))
DAY = timedelta(days=1)
GRACE, MARGIN, RELEASE_DELAY = 30 * DAY, 31 * DAY, timedelta(minutes=15)


@dataclass
class Year:
    loss: str
    due_at: datetime


@dataclass(eq=False)
class Company:
    slug: str
    last_month: int  # March or December
    term: int
    years: dict[date, Year] = field(default_factory=dict)

    def year_end(self, day):
        return date(day.year + (day.month > self.last_month), self.last_month, 31)

    def term_ends(self, end, length):
        """The return is due two months after the year's end, and the count starts the day after."""
        years, month = divmod(end.month + 2, 12)
        first_day_over = date(end.year + years + length, month + 1, 1)
        return datetime.combine(first_day_over + MARGIN, time(), JST)

    def year(self, day):
        end = self.year_end(day)
        return self.years.setdefault(end, Year("unknown", self.term_ends(end, 10)))

    def lock_ends(self, day):
        length = 10 if self.year(day).loss == "yes" else self.term
        return self.term_ends(self.year_end(day), length)

    def record(self, end, loss, now):
        """What an edit makes due gets the grace. What was due already stays so."""
        before = self.years[end].due_at if end in self.years else now + GRACE
        ends = self.term_ends(end, self.term if loss == "no" else 10)
        self.years[end] = Year(loss, max(ends, min(before, now + GRACE)))


@dataclass(eq=False)
class Paper:
    """A receipt."""

    company: Company
    reference: str
    dated: date | None
    received: date | None
    stored_at: datetime
    former: set[date] = field(default_factory=set)
    fate: str = "stored"  # or "destroyed", "vanished", "lost"
    crash_met_it: bool = False  # while it was free to go, so it may have an intent

    def __post_init__(self):
        self.locked_until = self.stored_at + GRACE
        self.extend()

    def days(self):
        intake = self.stored_at.date()
        arrived = self.received or (min(self.dated + 60 * DAY, intake) if self.dated else intake)
        return {self.dated or arrived, arrived} | self.former

    def extend(self):
        self.locked_until = max(self.locked_until, *map(self.company.lock_ends, self.days()))

    def due_at(self):
        return max(self.locked_until, *(self.company.year(day).due_at for day in self.days()))


@dataclass(eq=False)
class Hold:
    company: Company
    whole: bool = False
    span: tuple[date, date] | None = None
    listed: set[Paper] = field(default_factory=set)
    ends_at: datetime | None = None

    def covers(self, paper):
        if paper.company is not self.company:
            return False
        if self.whole or paper in self.listed:
            return True
        if not self.span:
            return False
        days = {paper.dated, paper.received, *paper.former} - {None}
        return not paper.dated or any(self.span[0] <= day <= self.span[1] for day in days)


@dataclass
class World:
    now: datetime
    papers: list[Paper] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)

    def active(self):
        return [hold for hold in self.holds if not hold.ends_at or hold.ends_at > self.now]

    def keepers(self, paper):
        return [hold for hold in self.active() if hold.covers(paper)]

    def due(self, paper):
        return paper.due_at() <= self.now

    def free(self, paper):
        return self.due(paper) and not self.keepers(paper)

    def having(self, *fates):
        return [paper for paper in self.papers if paper.fate in fates]

    def correct(self, paper, **dates):
        """No correction shortens a term, or takes a receipt out of a hold."""
        for hold in self.keepers(paper) if not paper.dated else ():
            hold.listed.add(paper)
        paper.former = paper.days()
        vars(paper).update(dates)
        paper.extend()
