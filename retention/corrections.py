"""Changing what is said about a stored receipt. Each change is a new version, with a reason.

Nothing here shortens a term. Triggers keep a receipt's former dates, and with them its old term and
holds. The outbox moves the lock and puts up the fences, unless a disposal has already begun.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Max, Q
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from retention import db, objects, slices, terms
from retention.audit import log
from retention.classifier import Classifier
from retention.errors import Refused
from retention.holds import fences
from retention.intake import values
from retention.models import Clock, LegalHold, Receipt, ReceiptVersion, User
from retention.outbox import queue
from retention.storage.errors import StoreError
from retention.tenants import extending
from retention.tenants.calendar import Calendar
from retention.text import required

DATES = ("transaction_date", "received_on")
CORRECTABLE = (*DATES, "amount", "counterparty", "document_type", "note")
LONGEST_WAIT_SECONDS = 20


class Effect(NamedTuple):
    changes: dict[str, tuple[Any, Any]]  # by field, before and after
    longer_lock: datetime | None
    new_holds: int


def latest_version(receipt: Receipt) -> int:
    return int(receipt.versions.aggregate(last=Max("number", default=0))["last"])


def correct(
    receipt: Receipt,
    details: Mapping[str, Any],
    reason: str,
    *,
    version: int,
    actor: User | None = None,
) -> Effect:
    """`version` is the one that the person was looking at. Details left out stay as they are."""
    reason = required(reason, _("A correction needs a reason."))
    _notice_if_deleted(receipt)
    with _editing(receipt) as row:
        effect = _apply(row, details, version)
        record_versions([row], "receipt.corrected", reason, actor, fields=list(effect.changes))
    if row.disposal_intent_at and effect.longer_lock:
        _overtake_disposal(row, actor)
    return effect


def preview(receipt: Receipt, details: Mapping[str, Any], *, version: int) -> Effect:
    """Makes the correction and rolls it back, so that a preview can't differ from the act."""
    with transaction.atomic(), _editing(receipt) as row:
        effect = _apply(row, details, version)
        transaction.set_rollback(True)
    return effect


def keep(receipt: Receipt, until: date, reason: str, actor: User | None = None) -> datetime:
    """Keep it through that day, and return when its lock will end."""
    reason = required(reason, _("Keeping a receipt longer needs a reason."))
    _notice_if_deleted(receipt)
    with _editing(receipt) as row:
        ends = kept_until(row, until)
        row.keep_until = until
        row.save(update_fields=["keep_until"])  # a trigger does the rest
        record_versions([row], "receipt.kept", reason, actor, until=until)
    if row.disposal_intent_at:
        _overtake_disposal(row, actor)
    return ends


def _notice_if_deleted(receipt: Receipt) -> None:
    """Record a dead sweeper's delete first, so that its evidence names the approval it had."""
    if begun := list(Receipt.objects.filter(id=receipt.id).exclude(disposal_intent_at=None)):
        objects.failures(receipt.tenant_id, objects.look_up(begun, Classifier()))


def _overtake_disposal(row: Receipt, actor: User | None) -> None:
    """A delete may be on the wire, so nothing is promised until the store has the longer lock."""
    # What fails stays in the outbox, and may be another receipt's trouble: the row tells.
    with suppress(slices.Deferred, StoreError, Refused), slices.limited_to(LONGEST_WAIT_SECONDS):
        extending.extend_and_wait(row.tenant, actor)
    left = Receipt.objects.filter(id=row.id).not_gone().first()
    if left is None:
        raise _gone()
    if left.disposal_intent_at:
        raise Refused(
            _(
                "The change is recorded, but this receipt's disposal had begun and the store has "
                "not confirmed the longer lock. The worker keeps trying. Check its page later."
            )
        )


def _gone() -> Refused:
    return Refused(_("This receipt is gone: it was destroyed or lost."))


def kept_until(receipt: Receipt, day: date) -> datetime:
    """When its lock would end. Refused unless that is later than now, and believable."""
    today = terms.day_of(db.now())
    if day < today:
        raise Refused(_("%(day)s is in the past.") % {"day": day})
    if day > terms.last_day(today, terms.LONGEST_KEEP_YEARS):
        raise Refused(
            _("%(day)s is more than %(years)d years ahead, and a lock can never be shortened.")
            % {"day": day, "years": terms.LONGEST_KEEP_YEARS}
        )
    ends, present = terms.expiry(day, 0), _lock_end(receipt)
    if ends <= present:
        raise Refused(
            _("It is already kept until %(moment)s, and a term is never shortened.")
            % {"moment": terms.shown(present)}
        )
    return ends


def void(
    receipt: Receipt, reason: str, *, withhold: bool = False, actor: User | None = None
) -> None:
    """A void receipt can be voided again to withhold it. Only `restore` shows it again."""
    reason = required(reason, _("Voiding needs a reason."))
    with _editing(receipt) as row:
        if row.withheld or (row.voided and not withhold):
            raise Refused(_("This receipt is already void."))
        set_void([row], reason, actor, voided=True, withheld=withhold, void_reason=reason)
        if withhold:
            queue.enqueue(queue.SEAL, row.tenant_id)  # or a restore would show it again


def restore(receipt: Receipt, reason: str, actor: User | None = None) -> None:
    reason = required(reason, _("Undoing a void needs a reason."))
    with _editing(receipt) as row:
        if not row.voided:
            raise Refused(_("This receipt is not void."))
        set_void([row], reason, actor, voided=False, withheld=False, void_reason="")


def set_void(rows: Sequence[Receipt], reason: str, actor: User | None, **flags: Any) -> None:
    """For receipts of one tenant, whose rows the caller has locked."""
    flags.setdefault("by_import", "")  # a decision on the receipt itself outlasts its import's
    Receipt.objects.filter(id__in=[row.id for row in rows]).update(**flags)
    for row in rows:
        vars(row).update(flags)
    if rows:
        event = "receipt.voided" if rows[0].voided else "receipt.restored"
        record_versions(rows, event, reason, actor, withheld=rows[0].withheld)


def record_versions(
    rows: Sequence[Receipt], event: str, reason: str, actor: User | None, **facts: object
) -> None:
    earlier = ReceiptVersion.objects.filter(receipt__in=rows)
    last = dict(earlier.values_list("receipt_id").annotate(Max("number")))
    versions, entries = [], []
    for row in rows:
        state = row.details() | row.standing()
        number = last.get(row.id, 0) + 1
        version = ReceiptVersion(
            receipt_id=row.id, number=number, reason=reason, created_by=actor, **state
        )
        versions.append(version)
        details = {"version": number, "digest": version.digest(row.reference), **facts}
        entries.append(log.Entry(event, row.id, details))
    db.copy(versions)
    log.append(rows[0].tenant_id, entries, actor)


@contextmanager
def _editing(receipt: Receipt) -> Iterator[Receipt]:
    """Its row as it is once no sweeper has a chunk in flight."""
    with db.locked("hold", receipt.tenant_id):
        row = Receipt.objects.filter(id=receipt.id).not_gone().select_for_update().first()
        if row is None:
            raise _gone()
        yield row


def _apply(row: Receipt, details: Mapping[str, Any], version: int) -> Effect:
    if row.withheld:
        raise Refused(_("A withheld receipt cannot be corrected. Undo its void first."))
    if latest_version(row) != version:
        raise Refused(
            _("Someone else changed this receipt meanwhile. Open it again to see what they did.")
        )
    before, holds, lock = copy(row), _holds(row), _lock_end(row)
    changed = {name: value for name, value in details.items() if value != _present(row, name)}
    if not changed:
        raise Refused(_("Nothing was changed."))
    vars(row).update({name: _checked(name, value) for name, value in changed.items()})
    redated = any(name in changed for name in DATES)
    if redated:
        _place_in_years(row)
    row.save(update_fields=[*changed, "assumed_received_on"])
    longer = ends if (ends := _lock_end(row)) > max(lock, db.now()) else None
    if ends > lock or (redated and row.disposal_intent_at):
        queue.enqueue(queue.EXTEND_TERMS, row.tenant_id)
    joined = _holds(row) - holds
    _fence(row, joined)
    changes = {name: (getattr(before, name), getattr(row, name)) for name in changed}
    return Effect(changes, longer, len(joined))


def _present(row: Receipt, name: str) -> Any:
    if name not in CORRECTABLE:
        raise Refused(_("%(field)s cannot be corrected.") % {"field": name})
    return getattr(row, name)


def _checked(name: str, value: Any) -> Any:
    """By the rules of intake."""
    field = getattr(Receipt, name).field
    try:
        if name in DATES:
            return value and values.day(str(value), terms.day_of(db.now()))
        if name == "amount":
            return None if value is None else values.amount(f"{Decimal(value):f}")
        return values.text(value, field.max_length)
    except Refused as error:
        facts = {"field": capfirst(field.verbose_name), "cause": error}
        raise Refused(_("%(field)s: %(cause)s") % facts) from error


def _place_in_years(row: Receipt) -> None:
    assumed = terms.assumed_received(row.transaction_date, terms.day_of(row.stored_at))
    row.assumed_received_on = None if row.received_on else assumed
    calendar = Calendar(row.tenant)
    for day in row.term_dates:
        calendar.year_of(day)
    calendar.save()


def _lock_end(receipt: Receipt) -> datetime:
    """Counting an extension that is still owed."""
    found = extending.with_term(Q(id=receipt.id)).values_list("term_ends", flat=True).first()
    return max(receipt.retention_expires_at, found or receipt.retention_expires_at)


def _holds(row: Receipt) -> set[UUID]:
    holds = LegalHold.objects.keeping(row)
    return set(holds.values_list("id", flat=True))


def _fence(row: Receipt, hold_ids: set[UUID]) -> None:
    """A hold that has grown is unconfirmed until its fences are up, as if it had been widened."""
    for hold in LegalHold.objects.filter(id__in=hold_ids):
        if fences.exposed(hold).filter(id=row.id).exists():
            LegalHold.objects.filter(id=hold.id).update(widened_at=Clock())
