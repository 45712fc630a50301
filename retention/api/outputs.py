"""What callers get."""

from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer
from pydantic.alias_generators import to_camel

from retention.models import DeleteStatus, DeletionEvent, Receipt

Amount = Annotated[Decimal, PlainSerializer(lambda value: f"{value.normalize():f}", str)]


class Output(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, from_attributes=True)


class Withheld(Output):
    """A document that should never have been stored."""

    state: Literal["withheld"] = "withheld"
    id: UUID
    reason: str


class Identity(Output):
    reference: str
    transaction_date: date | None
    received_on: date | None
    checksum: str
    checksum_algorithm: str
    retention_expires_at: datetime = Field(description="When the object's lock ends.")


class Kept(Identity):
    state: Literal["kept"] = "kept"
    id: UUID
    amount: Amount | None
    currency: str
    counterparty: str
    document_type: str
    note: str
    file_name: str
    content_type: str
    size: int
    stored_at: datetime
    voided: bool
    void_reason: str
    keep_until: date | None


class Status(Kept):
    held: bool = False
    due_at: datetime | None = Field(None, description="It is not destroyed before this.")
    derivation: list[str] = Field([], description="How its term came about, step by step.")
    notice: str | None = Field(None, description="Why the details that you sent were not stored.")


class Disposal(Identity):
    """All that is left of a receipt."""

    state: Literal["destroyed", "lost"]
    id: UUID
    event_id: UUID
    occurred_at: datetime
    reason: str
    gcs_delete_status: str
    sweep_triggered_reason: str | None
    fiscal_year_starts_on: date | None
    fiscal_year_ends_on: date | None
    last_day: date | None = Field(description="The statutory last day.")
    unrecoverable_at: datetime | None
    digest: str = Field(description="As the audit log has it.")


class Receipts(Output):
    items: list[Kept | Withheld]
    next_cursor: str | None


class Disposals(Output):
    items: list[Disposal]
    next_cursor: str = Field(description="Keep it, even when there are no items.")
    has_more: bool


class Hold(Output):
    id: UUID
    state: Literal["active", "releasing", "released"] = "active"
    scope: str
    reason: str
    date_from: date | None
    date_to: date | None
    placed_at: datetime
    confirmed_at: datetime | None = Field(description="Null until the objects are fenced.")
    found_gone: int = Field(description="Covered receipts whose objects were already gone.")
    released_at: datetime | None = Field(description="Until then, a release can be cancelled.")
    release_reason: str


class HoldDetail(Hold):
    receipt_ids: list[UUID] = Field([], description="The receipts that it lists.")


class PlacedHold(HoldDetail):
    already_gone: list[str] = Field([], description="References that it came too late for.")


class Holds(Output):
    items: list[Hold]
    next_cursor: str | None


def withheld(receipt: Receipt) -> Withheld | None:
    return Withheld(id=receipt.id, reason=receipt.void_reason) if receipt.withheld else None


def disposal(event: DeletionEvent) -> Disposal:
    state = "lost" if event.gcs_delete_status == DeleteStatus.LOST else "destroyed"
    own = {"state": state, "id": event.receipt_id, "event_id": event.id, "digest": event.digest()}
    return Disposal.model_validate(vars(event) | own)
