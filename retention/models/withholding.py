"""What may be shown of a withheld receipt: the one rule behind `ReceiptQuerySet.shown`.

It lists what stays, so that a column added later is hidden until someone decides otherwise.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NoReturn

from django.apps import apps
from django.db.models import Case, Field, Model, QuerySet, TextField, Value, When
from django.db.models.functions import Cast
from django.db.models.query import ModelIterable

SHOWN = frozenset(
    {"id", "tenant", "batch", "stored_at", "voided", "withheld", "void_reason"}
    # How long it is kept, which says nothing of what it is.
    | {"retention_expires_at", "never_locked", "not_due_before", "keep_until"}
    | {"approval", "disposal_intent_at", "fenced_by"}
)
_BLANKS = {"CharField": str, "TextField": str, "ArrayField": list}


def hidden(model: type[Model]) -> dict[str, "Field[Any, Any]"]:
    return {field.name: field for field in model._meta.fields if field.name not in SHOWN}


def _blank(field: "Field[Any, Any]") -> Any:
    return _BLANKS.get(field.get_internal_type(), lambda: None)()


def column(field: "Field[Any, Any]") -> Case:
    """A hidden column, as SQL. The id stands in for the reference."""
    blank = Cast("id", TextField()) if field.name == "reference" else Value(_blank(field), field)
    return Case(When(withheld=True, then=blank), default=field.name, output_field=field)


def unless_withheld(name: str) -> Case:
    """A column to sort by. Even its place in the order would tell something of a withheld one."""
    return Case(When(withheld=False, then=name))


def last(rows: "QuerySet[Any]") -> "QuerySet[Any]":
    """Receipts newest first, and then the withheld by id. No index holds this order."""
    day = unless_withheld("transaction_date").desc(nulls_last=True)
    return rows.order_by("withheld", day, "-id")


def apart(rows: "QuerySet[Any]") -> "list[QuerySet[Any]]":
    """Receipts that are newest first, in the order of `last`, as parts that indexes do hold."""
    withheld = rows.filter(withheld=True).order_by("-id")
    if not withheld.exists():
        return [rows]
    parts = [rows.filter(withheld=False), withheld]
    return parts if rows.query.standard_ordering else parts[::-1]


def _never_saved(*_args: object, **_kwargs: object) -> NoReturn:
    raise TypeError("This is a withheld receipt as it is shown. Read its row again to change it.")


def _mask(row: Model, fields: dict[str, "Field[Any, Any]"], receipt_id: object) -> None:
    blanks = {name: _blank(field) for name, field in fields.items()}
    vars(row).update(blanks, reference=str(receipt_id), save=_never_saved)


class Masked(ModelIterable):  # type: ignore[type-arg]
    def __iter__(self) -> Iterator[Any]:
        for receipt in super().__iter__():
            if receipt.withheld:
                _mask(receipt, hidden(type(receipt)), receipt.id)
            yield receipt


class MaskedEvents(ModelIterable):  # type: ignore[type-arg]
    """A sweep that passes over a receipt copies some of it. Final events are evidence, and stay."""

    def __iter__(self) -> Iterator[Any]:
        events, receipts = super().__iter__(), apps.get_model("retention", "Receipt")
        while chunk := list(islice(events, 2000)):
            skips = [event for event in chunk if event.gcs_delete_status == "not_attempted"]
            theirs = receipts.objects.filter(id__in=[event.receipt_id for event in skips])
            withheld = set(theirs.filter(withheld=True).values_list("id", flat=True))
            for event in skips:
                if event.receipt_id in withheld:
                    copied = hidden(receipts).keys() & vars(event).keys()
                    _mask(event, {n: hidden(receipts)[n] for n in copied}, event.receipt_id)
            yield from chunk
