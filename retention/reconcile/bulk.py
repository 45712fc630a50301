"""Resolving many orphans in one way. Each one asks the store, so the worker does it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from django.db.models import Exists, OuterRef, QuerySet
from django.utils.translation import gettext as _

from retention import slices
from retention.errors import Refused
from retention.models import Job, Orphan, Receipt, User
from retention.outbox import queue
from retention.reconcile import findings, offers, prefixes, resolving
from retention.reconcile.findings import Resolution

MOST = 1000


def chosen(rows: QuerySet[Orphan]) -> list[Orphan]:
    kept = Exists(Receipt.objects.filter(id=OuterRef("receipt_id")))
    orphans = list(rows.annotate(kept=kept).order_by("id")[: MOST + 1])
    if len(orphans) > MOST:
        raise Refused(_("Choose at most %(most)s orphans at a time.") % {"most": f"{MOST:,}"})
    return list(orphans)


def effects(orphans: Sequence[Orphan], action: Resolution) -> Counter[str]:
    """Each distinct effect on what `chosen` gave, with its count. All must offer the action."""
    alike: dict[object, list[Orphan]] = {}
    for each in orphans:
        lock = [each.details.get(name) for name in ("expected", "found", "locked")]
        key = (
            each.kind,
            each.status,
            vars(each)["kept"],
            *(lock if "locked" in each.details else ()),
        )
        alike.setdefault(key, []).append(each)
    found = Counter[str]()
    for group in alike.values():
        found[dict(offers.offers(group[0])).get(action, "")] += len(group)
    if unfit := found[""]:
        problem = _("This does not fit %(unfit)d of the %(all)d chosen. Filter by kind and status.")
        raise Refused(problem % {"unfit": unfit, "all": len(orphans)})
    return found


def request(orphans: Sequence[Orphan], action: Resolution, actor: User, note: str) -> None:
    effects(orphans, action)
    payload = {
        "action": action.value,
        "actor": str(actor.id),
        "note": prefixes.required_note(note),
        "seen": {str(orphan.id): orphan.details for orphan in orphans},
    }
    Job.objects.create(kind=queue.RESOLVE_ORPHANS, payload=payload)


def run_job(job: Job) -> None:
    """One that has changed since the person saw it stays open, to be looked at again."""
    asked = job.payload
    resolve, actor = resolving.ACTIONS[asked["action"]], User.objects.get(id=asked["actor"])
    left = findings.still_open().filter(id__in=asked["seen"]).order_by("id")
    for orphan in left.filter(id__gt=asked["after"]) if "after" in asked else left:
        if orphan.details == asked["seen"][str(orphan.id)]:
            with suppress(Refused):
                resolve(orphan, actor=actor, note=asked["note"])
        if slices.over():
            Job.objects.filter(id=job.id).update(payload=asked | {"after": str(orphan.id)})
            raise slices.Deferred
