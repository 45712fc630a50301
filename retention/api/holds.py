"""Placing, reading and releasing holds."""

from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Q, QuerySet
from ninja import Query, Router, Status

from retention import db, slices
from retention.api import errors, inputs, outputs
from retention.api.auth import Caller, Request, Slug, caller
from retention.holds import fences, lookup, placing, releasing
from retention.models import LegalHold
from retention.storage.errors import StoreError

router = Router(tags=["Holds"], by_alias=True)
H = TypeVar("H", bound=outputs.Hold)
FENCED_INLINE = 200
_CHANGED = {200: outputs.HoldDetail, **errors.responses(409)}


@router.post("/holds", response={201: outputs.PlacedHold, **errors.responses()})
def place_hold(request: Request, tenant: Slug, sent: inputs.NewHold) -> Status[outputs.PlacedHold]:
    """In force at once. If `confirmedAt` is null, the worker confirms it: read it again."""
    who = caller(request, tenant, "place_hold")
    with errors.blaming("receipts"):
        listed = lookup.receipts(who.tenant, sent.receipts or [])
    with errors.blaming("dateTo"):
        hold = placing.place(
            who.tenant,
            sent.reason,
            date_from=sent.date_from,
            date_to=sent.date_to,
            receipt_ids=list(listed) or None,
            actor=who.actor,
        )
    _confirm_if_quick(hold)
    shown = _detail(outputs.PlacedHold, hold)
    gone = {listed[key] for key in listed.keys() - set(shown.receipt_ids)}
    gone.update(placing.already_gone(hold).values_list("reference", flat=True))
    shown.already_gone = sorted(gone)
    return Status(201, shown)


def _confirm_if_quick(hold: LegalHold) -> None:
    """The outbox owes the confirmation anyway, so a failure here loses nothing."""
    if not fences.exposed(hold)[FENCED_INLINE:].exists():
        with suppress(slices.Deferred, StoreError), slices.limited_to(2):
            placing.confirm(hold.id)
    hold.refresh_from_db()


@router.get("/holds", response={200: outputs.Holds, **errors.responses()})
def list_holds(request: Request, tenant: Slug, query: Query[inputs.HoldSearch]) -> outputs.Holds:
    """Newest first."""
    every: Any = caller(request, tenant).rows(LegalHold)
    query.refuse_others(request.GET)
    holds = {None: every, True: every.active(), False: every.released()}[query.active]
    holds = holds.filter(_after(every, query.cursor)).order_by("-placed_at", "-id")
    found, now = list(holds[: query.limit + 1]), db.now()
    return outputs.Holds(
        items=[_shown(outputs.Hold, hold, now) for hold in found[: query.limit]],
        next_cursor=str(found[query.limit - 1].id) if len(found) > query.limit else None,
    )


def _after(holds: QuerySet[LegalHold], cursor: str) -> Q:
    if not cursor:
        return Q()
    try:
        last = holds.get(id=UUID(cursor))
    except (ValueError, LegalHold.DoesNotExist) as error:
        raise errors.bad_cursor() from error
    return Q(placed_at__lt=last.placed_at) | Q(placed_at=last.placed_at, id__lt=last.id)


@router.get("/holds/{uuid:hold}", response={200: outputs.HoldDetail, **errors.responses()})
def read_hold(request: Request, tenant: Slug, hold: UUID) -> outputs.HoldDetail:
    return _detail(outputs.HoldDetail, _find(caller(request, tenant), hold))


@router.post("/holds/{uuid:hold}/release", response=_CHANGED)
def release_hold(
    request: Request, tenant: Slug, hold: UUID, sent: inputs.Release
) -> outputs.HoldDetail:
    """What it kept past its term is destroyed, after a delay in which you can still cancel."""
    who = caller(request, tenant, "release_hold")
    found = _find(who, hold)
    with errors.conflicting("HOLD_ALREADY_RELEASED"):
        releasing.release(found, sent.reason, actor=who.actor)
    return _detail(outputs.HoldDetail, found)


@router.post("/holds/{uuid:hold}/cancel-release", response=_CHANGED)
def cancel_release(request: Request, tenant: Slug, hold: UUID) -> outputs.HoldDetail:
    who = caller(request, tenant, "cancel_release")
    found = _find(who, hold)
    with errors.conflicting("NO_RELEASE_TO_CANCEL"):
        releasing.cancel(found, actor=who.actor)
    return _detail(outputs.HoldDetail, found)


def _find(who: Caller, hold_id: UUID) -> LegalHold:
    if hold := who.rows(LegalHold).filter(id=hold_id).first():
        return hold
    raise errors.not_found("hold")


def _shown(form: type[H], hold: LegalHold, now: datetime) -> H:
    shown = form.model_validate(hold)
    if hold.released_at:
        shown.state = "releasing" if hold.released_at > now else "released"
    return shown


def _detail(form: type[H], hold: LegalHold) -> H:
    listed = list(hold.placements.values_list("receipt_id", flat=True))
    return _shown(form, hold, db.now()).model_copy(update={"receipt_ids": listed})
