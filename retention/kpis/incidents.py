"""The KPIs that come from dead letters, holds and orphans: 3, 8 and 9."""

from datetime import timedelta

from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _

from retention.kpis.base import Kpi, View, judge, show
from retention.models import (
    DeadLetter,
    DeadLetterHit,
    LegalHold,
    Orphan,
    OrphanKind,
    OrphanStatus,
    Reconciliation,
)
from retention.models.alerts import DRILL_CAUSE
from retention.terms import day_of

MOST_LETTERS = 3
RELEASE_WITHIN = timedelta(minutes=60)


def real_letters() -> QuerySet[DeadLetter]:
    return DeadLetter.objects.exclude(cause=DRILL_CAUSE)


def dead_letters(view: View) -> Kpi:
    letters = real_letters().filter(last_seen_at__gte=view.since)
    if view.tenant_ids is not None:
        hits = DeadLetterHit.objects.filter(view.only(), last_seen_at__gte=view.since)
        letters = letters.filter(Exists(hits.filter(letter=OuterRef("id"))))
    count = letters.count()
    value = count if count or view.runs().exists() else None
    return Kpi(
        number=3,
        key="dead_letters",
        name=_("Dead letters in 30 days"),
        target=f"≤ {MOST_LETTERS}",
        state=judge(value, most=MOST_LETTERS),
        value=value,
        unit="count",
        numerator=count,
        denominator=None,
        explanation=_("No sweep ran in 30 days.")
        if value is None
        else _("One for each cause, open or closed. Drills are left out."),
        rows=letters,
    )


def release_delay(view: View) -> Kpi:
    """A cancelled release has no request. One that is unswept counts once its hour is over."""
    ended = Coalesce("release_sweep__finished_at", Value(view.now))
    late = Q(took__gt=RELEASE_WITHIN)
    releases = (
        LegalHold.objects.filter(view.only(), tenant__isnull=False)
        .annotate(ended=ended, took=ended - F("release_requested_at"))
        .filter(Q(release_sweep__isnull=False) | late, ended__gte=view.since)
    )
    found = releases.aggregate(all=Count("id"), late=Count("id", filter=late), worst=Max("took"))
    value = found["worst"].total_seconds() if found["all"] else None
    in_time = found["all"] - found["late"]
    explanation = _("The slowest in 30 days. Releases swept in time: %(in_time)d of %(all)d.")
    return Kpi(
        number=8,
        key="release_to_sweep",
        name=_("From a hold's release to the end of its sweep"),
        target="≤ " + show(RELEASE_WITHIN.total_seconds(), "seconds"),
        state=judge(value, most=RELEASE_WITHIN.total_seconds()),
        value=value,
        unit="seconds",
        numerator=in_time,
        denominator=found["all"],
        explanation=explanation % {"in_time": in_time, "all": found["all"]}
        if found["all"]
        else _("No release was swept or overdue in 30 days."),
        rows=releases.filter(late) if found["late"] else releases,
    )


def orphan_rows(view: View) -> Kpi:
    """A row that was found always counts. None is believed only of a recent, whole search."""
    orphans = Orphan.objects.filter(
        view.only(), kind=OrphanKind.ORPHAN_AUDIT_ROW, status=OrphanStatus.OPEN
    )
    count = orphans.count()
    recent = Reconciliation.objects.filter(whole=True, finished_at__gte=view.since)
    checked_at = recent.aggregate(at=Max("finished_at"))["at"]
    value = count if count or checked_at else None
    return Kpi(
        number=9,
        key="orphan_audit_rows",
        name=_("Orphan audit rows"),
        target="0",
        state=judge(value, most=0),
        value=value,
        unit="count",
        numerator=count,
        denominator=None,
        explanation=_("Last reconciled on %(day)s.") % {"day": day_of(checked_at)}
        if checked_at
        else _("No full reconciliation finished in 30 days."),
        rows=orphans,
    )
