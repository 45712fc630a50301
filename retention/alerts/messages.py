"""What an alert says: what happened, to which tenant, what to do, and where."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from retention import terms
from retention.alerts import causes, links
from retention.models import (
    Alert,
    AlertDelivery,
    AlertKind,
    Channel,
    DeadLetter,
    DeadLetterHit,
    Orphan,
    OrphanStatus,
    Tenant,
)
from retention.models.alerts import REPAIR_WITHIN

TENANTS_NAMED = 5
LONGEST_NAME = 60


class Message(NamedTuple):
    what: str
    whose: str
    facts: list[str]
    to_do: str
    link: str

    @property
    def subject(self) -> str:
        return f"[Retention Console] {self.what}" + (f": {self.whose}" if self.whose else "")


def compose(delivery: AlertDelivery) -> Message:
    """In the active language, and as things stand now: a fault may have spread since its alert."""
    if delivery.alert.kind == AlertKind.DRILL:
        return _drill(delivery)
    return _WRITERS[delivery.alert.kind](delivery.alert)


def _names(tenant_ids: "QuerySet[Any, Any] | list[Any]") -> str:
    tenants = list(Tenant.objects.filter(id__in=tenant_ids).order_by("slug"))
    names = ", ".join(
        f"{Truncator(' '.join(tenant.name.split())).chars(LONGEST_NAME)} ({tenant.slug})"
        for tenant in tenants[:TENANTS_NAMED]
    )
    if (more := len(tenants) - TENANTS_NAMED) > 0:
        return _("%(names)s and %(count)d more") % {"names": names, "count": more}
    return names


def _explained(why: causes.Explanation, whose: str, facts: list[str], link: str) -> Message:
    return Message(str(why.what), whose, facts, str(why.to_do), link)


def _dead_letter(alert: Alert) -> Message:
    letter = DeadLetter.objects.get(alerts=alert)
    hits = DeadLetterHit.objects.filter(letter=letter)
    if not letter.closed_at:
        hits = hits.filter(cleared_at=None)
    # The error's own text stays in the console: it may quote a receipt.
    facts = [
        _("Cause: %(cause)s") % {"cause": letter.cause},
        _("Receipts or jobs affected: %(count)s") % {"count": f"{hits.count():,}"},
        _("First seen: %(time)s") % {"time": terms.shown(letter.first_seen_at)},
    ]
    if letter.closed_at:
        facts.append(_("It has been closed since this alert was raised."))
    link = links.console(f"deadletter/{letter.id}/change/")
    return _explained(causes.of_letter(letter.cause), _names(hits.values("tenant")), facts, link)


def _orphans(alert: Alert) -> Message:
    of_kind = Orphan.objects.filter(kind=alert.topic)
    standing = of_kind.filter(status=OrphanStatus.OPEN)
    concerned = standing | of_kind.filter(closed_at__gte=alert.raised_at)
    facts = [_("Open orphans of this kind: %(count)s") % {"count": f"{standing.count():,}"}]
    link = links.console(f"orphan/?kind__exact={alert.topic}")
    return _explained(
        causes.of_orphan(alert.topic), _names(concerned.values("tenant")), facts, link
    )


def _no_sweep(alert: Alert) -> Message:
    return Message(
        _("No sweep has finished for a day"),
        _names(alert.details["tenants"]),
        [_("Receipts that are due are not being destroyed.")],
        _("Check that the worker is running, and look at the dead letters. Then run the sweep."),
        links.console("sweeprun/"),
    )


def _channel_failing(alert: Alert) -> Message:
    return Message(
        _("Alerts are not getting through"),
        _names(alert.details["tenants"]),
        [
            _("Channel: %(channel)s") % {"channel": Channel(alert.topic).label},
            _("Last error: %(error)s") % {"error": alert.details["error"]},
        ],
        _("Check that channel's address, and its mail server or webhook. Then run the drill."),
        links.console("alertdelivery/"),
    )


def _drill(delivery: AlertDelivery) -> Message:
    alert = delivery.alert
    facts = [
        _("Channel: %(channel)s") % {"channel": delivery.get_channel_display()},
        _("Confirm by: %(day)s") % {"day": alert.day + REPAIR_WITHIN},
    ]
    why = causes.of_letter(DeadLetter.objects.get(alerts=alert).cause)
    return _explained(why, "", facts, links.confirmation(delivery))


def _falling_due(alert: Alert) -> Message:
    notice = alert.details
    return Message(
        _("Receipts are about to fall due")
        if notice["due"]
        else _("Receipts are ending their term"),
        _names([alert.tenant_id]),
        list(_outlook(notice)),
        " ".join(_chores(notice)),
        links.console(f"tenant/{alert.tenant_id}/change/"),
    )


def _outlook(notice: dict[str, Any]) -> Iterator[str]:
    if notice["due"]:
        yield _("Receipts falling due: %(count)s") % {"count": f"{notice['due']:,}"}
        yield _("First due: %(first)s. Last due: %(last)s.") % notice
    if notice["held"]:
        yield _("Of those, kept by a hold: %(count)s") % {"count": f"{notice['held']:,}"}
    if notice["waiting"]:
        count = f"{notice['waiting']:,}"
        yield _("Receipts whose lock ends, but that are not yet due: %(count)s") % {"count": count}
    if notice["suspended"]:
        yield _("Nothing is destroyed while the tenant is suspended.")


def _chores(notice: dict[str, Any]) -> Iterator[str]:
    if notice["loss_unknown"]:
        yield _(
            "Record whether there was a loss in the fiscal years ending %(days)s."
            " Until then their receipts are kept for 10 years."
        ) % {"days": ", ".join(notice["loss_unknown"])}
    if notice["unapproved"]:
        yield _("Approve the disposal. Receipts that wait for it: %(count)s.") % {
            "count": f"{notice['unapproved']:,}"
        }
    yield _("Disposal can't be undone. Place a hold on anything that must be kept.")


_WRITERS: dict[str, Callable[[Alert], Message]] = {
    AlertKind.DEAD_LETTER: _dead_letter,
    AlertKind.ORPHANS: _orphans,
    AlertKind.NO_SWEEP: _no_sweep,
    AlertKind.CHANNEL_FAILING: _channel_failing,
    AlertKind.FALLING_DUE: _falling_due,
}
