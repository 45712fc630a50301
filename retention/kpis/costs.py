"""The monthly cost, which only the bill knows."""

from datetime import date

from django.utils.translation import gettext as _

from retention import db
from retention.audit import log
from retention.errors import Refused
from retention.models import MonthlyCost, User
from retention.terms import day_of

MOST_YEN = 1_000_000_000


def record(month: date, yen: int, *, actor: User | None = None) -> int | None:
    """Enter or correct a month's figure. Returns the one that it replaces."""
    month = month.replace(day=1)
    if month > day_of(db.now()):
        raise Refused(_("%(month)s has not begun yet.") % {"month": f"{month:%Y-%m}"})
    if not 0 <= yen <= MOST_YEN:
        raise Refused(_("A cost is from ¥0 to ¥%(most)s.") % {"most": f"{MOST_YEN:,}"})
    with db.locked("costs", None):
        before = MonthlyCost.objects.filter(month=month).values_list("yen", flat=True).first()
        cost, _created = MonthlyCost.objects.update_or_create(month=month, defaults={"yen": yen})
        log.record(
            None, "system.cost_recorded", cost.id, actor, month=month, yen=yen, before=before
        )
    return before
