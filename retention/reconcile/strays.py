"""Objects that no receipt accounts for, counted by prefix however many there are."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import TypedDict
from uuid import UUID
from zlib import crc32

from django.db.models import Q

from retention import db
from retention.intake.documents import UPLOADS
from retention.intake.matching import among
from retention.intake.storing import ABANDONED_AFTER
from retention.models import (
    FINAL,
    DeletionEvent,
    Import,
    Orphan,
    OrphanKind,
    PendingUpload,
    Receipt,
    Tenant,
)
from retention.reconcile import findings, receipts
from retention.storage.protocol import Ref, StoredObject

MOST_PREFIXES = 50  # besides each tenant's own
EXAMPLES = 5
ELSEWHERE = "*"  # the group of what lies beyond those prefixes
IMPORT_AT_WORK = timedelta(minutes=10)  # since it last stored a receipt


class Group(TypedDict):
    prefix: str  # "" for the top level
    tenant: str | None
    reappeared: bool  # these have a final event
    count: int
    examples: list[str]
    fingerprint: int  # tells other objects from the same number of them


def uploads_of(tenant_id: UUID) -> str:
    return f"{UPLOADS}{tenant_id}/"


def _unclaimed(names: Sequence[str]) -> set[str]:
    # In this order, because a pending upload turns into a receipt.
    named = among("object_name", names)
    pending = PendingUpload.objects.filter(named, created_at__gt=db.now() - ABANDONED_AFTER)
    claimed = set(pending.values_list("object_name", flat=True))
    claimed.update(Receipt.objects.filter(named).not_gone().values_list("object_name", flat=True))
    return set(names) - claimed


def _existing(names: Sequence[str]) -> set[str]:
    return {obj.name for obj in receipts.look([Ref(name) for name in names]) if obj}


def tally(groups: dict[str, Group], suspects: Sequence[StoredObject]) -> None:
    """Count those that the database, asked again, still knows nothing of."""
    if not suspects:
        return
    unclaimed = _unclaimed([obj.name for obj in suspects])
    finals = DeletionEvent.objects.filter(FINAL, among("object_name", unclaimed))
    ended = dict(finals.order_by("occurred_at").values_list("object_name", "tenant_id"))
    unclaimed -= ended.keys() - _existing(list(ended))  # swept since they were listed
    owners = {uploads_of(key): key for key in Tenant.objects.values_list("id", flat=True)}
    for obj in suspects:
        if obj.name in unclaimed:
            group = _group(groups, obj.name, owners, ended.get(obj.name))
            group["count"] += 1
            group["fingerprint"] ^= crc32(f"{obj.name}#{obj.generation}".encode())
            if len(group["examples"]) < EXAMPLES:
                group["examples"].append(obj.name)


def _group(
    groups: dict[str, Group], name: str, owners: dict[str, UUID], ended_for: UUID | None
) -> Group:
    def subject() -> str:
        return f"{prefix}#{ended_for}" if ended_for else prefix

    prefix = name[: name.find("/", len(UPLOADS)) + 1]
    if prefix not in owners:
        prefix = name[: name.find("/") + 1]
        if subject() not in groups and _full(groups, owners):
            prefix = ELSEWHERE
    if subject() not in groups:
        tenant = ended_for or owners.get(prefix)
        groups[subject()] = Group(
            prefix=prefix,
            tenant=str(tenant) if tenant else None,
            reappeared=bool(ended_for),
            count=0,
            examples=[],
            fingerprint=0,
        )
    return groups[subject()]


def _full(groups: dict[str, Group], owners: dict[str, UUID]) -> bool:
    others = (group["prefix"] not in owners for group in groups.values())
    return ELSEWHERE in groups or sum(others) >= MOST_PREFIXES


def settle(
    groups: dict[str, Group], seen_whole: Callable[[str, bool], bool], began: datetime
) -> int:
    """Record a finished listing's groups, and return how many earlier ones have healed."""
    strays, found = Orphan.objects.filter(kind=OrphanKind.STRAY_OBJECT), []
    for subject, group in groups.items():
        # Part of a group is no reason to correct the count of all of it.
        partial = not seen_whole(group["prefix"], group["reappeared"])
        known = strays.filter(
            Q(closed_at=None) | Q(resolution=findings.Resolution.ACKNOWLEDGE), subject=subject
        )
        if not (partial and known.exists()) and (orphan := _confirmed(subject, group, began)):
            found.append(orphan)
    findings.record(found, began)
    empty = [
        orphan.id
        for orphan in strays.filter(closed_at=None).exclude(subject__in=groups)
        if seen_whole(orphan.details.get("prefix", ""), orphan.details.get("reappeared", False))
    ]
    return findings.heal(Q(id__in=empty), began)


def _confirmed(subject: str, group: Group, began: datetime) -> Orphan | None:
    if not group["tenant"] and _being_adopted(group["prefix"], began):
        return None
    examples = sorted(_existing(list(_unclaimed(group["examples"]))))
    count = group["count"] - len(group["examples"]) + len(examples)
    details = {**group, "count": count, "examples": examples}
    del details["tenant"]
    tenant_id = UUID(group["tenant"]) if group["tenant"] else None
    kind = OrphanKind.STRAY_OBJECT
    orphan = Orphan(kind=kind, tenant_id=tenant_id, subject=subject, details=details)
    return orphan if count else None


def _being_adopted(prefix: str, began: datetime) -> bool:
    """An import takes a prefix over chunk by chunk, and the rest of it is not stray meanwhile."""
    imports = Import.objects.filter(Q(finished_at=None) | Q(finished_at__gte=began))
    under = Q(object_name__startswith=prefix.removesuffix(ELSEWHERE))
    theirs = under & Q(batch__in=imports) & ~Q(object_name__regex=f"^{UPLOADS}[0-9a-f-]{{36}}/")
    lately = began - IMPORT_AT_WORK
    return (
        PendingUpload.objects.filter(theirs, created_at__gte=lately).exists()
        or Receipt.objects.filter(theirs, stored_at__gte=lately).exists()
    )
