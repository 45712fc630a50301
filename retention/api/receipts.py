"""Storing, reading, searching and downloading receipts."""

from datetime import date
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from uuid import UUID

from django.core.files.uploadedfile import TemporaryUploadedFile
from django.db.models import Q, QuerySet
from django.http import FileResponse
from django.utils.translation import gettext as _
from ninja import File, Form, Query, Router, Status, UploadedFile

from retention import originals, search, serving
from retention.api import errors, inputs, middleware, outputs
from retention.api.auth import Caller, Request, Slug, caller
from retention.errors import Refused
from retention.intake import files, matching, values
from retention.intake.documents import Details, Document, Outcome, Result
from retention.intake.storing import Intake
from retention.models import FINAL, DeletionEvent, Receipt
from retention.storage.errors import ObjectMissing, StoreError
from retention.tenants.calendar import Calendar

router = Router(tags=["Receipts"], by_alias=True)
Shown = outputs.Status | outputs.Withheld | outputs.Disposal
_HIDDEN = "withheld"
_DOCUMENT = {"description": "The document", "content": {"*/*": {}}}


class _Sent:
    """An upload as intake wants it: a file that can be opened again and again."""

    def __init__(self, upload: UploadedFile) -> None:
        self._upload = upload

    def open(self, name: str) -> BinaryIO:
        if isinstance(self._upload, TemporaryUploadedFile):
            return Path(self._upload.temporary_file_path()).open("rb")
        return BytesIO(b"".join(self._upload.chunks()))


@router.post("/receipts", response={200: Shown, 201: Shown, **errors.responses(409, 410)})
def store_receipt(
    request: Request, tenant: Slug, sent: Form[inputs.NewReceipt], file: File[UploadedFile]
) -> Status[Shown]:
    """201 once it is locked in the store, and 200 if it already was. Safe to repeat."""
    who = caller(request, tenant)
    sent.refuse_others(request.POST)
    if sum(len(each) for _name, each in request.FILES.lists()) > 1:
        raise errors.invalid("file", _("Send one file a request."))
    with errors.conflicting("TENANT_NOT_ACTIVE"):
        matching.require_open(who.tenant)
    [result] = Intake(who.tenant, who.actor).add([_document(sent, file)], _Sent(file).open)
    _require_stored(result)
    shown = _show(who, "id", result.receipt_id)
    if result.outcome == Outcome.DIFFERS and isinstance(shown, outputs.Status):
        shown.notice = result.message
    return Status(201 if result.outcome == Outcome.NEW else 200, shown)


def _document(sent: inputs.NewReceipt, file: UploadedFile) -> Document:
    if (file.size or 0) > middleware.MAX_FILE_BYTES:
        raise middleware.too_large()
    with errors.blaming("file"):
        name = values.name(file.name or "", values.LONGEST["file_name"])
        content = files.measure(_Sent(file), name)
    typed = dict(sent)
    return Document(typed.pop("reference"), Details(file_name=name, **typed), content, name)


def _require_stored(result: Result) -> None:
    if result.outcome == Outcome.FAILED:
        raise StoreError(result.message)
    if result.outcome == Outcome.DESTROYED:
        raise errors.Problem(410, "RECEIPT_DESTROYED", result.message, "reference")
    if result.outcome == Outcome.REFUSED:
        message = _("This reference already stands for another document.")
        raise errors.Problem(409, "REFERENCE_TAKEN", message, "reference")


@router.get("/receipts", response={200: outputs.Receipts, **errors.responses()})
def search_receipts(request: Request, tenant: Slug, query: Query[inputs.Search]) -> Any:
    """Newest transaction first. Ranges include both ends, and earlier versions match too."""
    who = caller(request, tenant)
    query.refuse_others(request.GET)
    given = {name: value for name, value in query if value is not None}
    cursor, limit = given.pop("cursor"), given.pop("limit")
    backwards = query.date_from and query.date_to and query.date_from > query.date_to
    with errors.blaming("dateTo" if backwards else "amountTo"):
        criteria = search.Criteria(tenant=who.tenant, **given)
    with errors.blaming("counterparty"):
        matches = search.search(who.rows(Receipt), criteria).not_gone()  # type: ignore[attr-defined]
    found: list[Receipt] = []
    for part in _after(matches, cursor):
        # The ids first, so that a sparse search reads the index and not every row on the way.
        found += part.filter(id__in=part.values("id")[: limit + 1 - len(found)])
    last = found[limit - 1] if len(found) > limit else None
    return outputs.Receipts(
        items=[
            outputs.withheld(each) or outputs.Kept.model_validate(each) for each in found[:limit]
        ],
        next_cursor=_cursor(last) if last else None,
    )


def _cursor(last: Receipt) -> str:
    return f"{last.id}_{_HIDDEN if last.withheld else last.transaction_date or ''}"


def _position(cursor: str) -> tuple[UUID, date | None]:
    try:
        typed_id, day = cursor.split("_")
        return UUID(typed_id), None if day in ("", _HIDDEN) else date.fromisoformat(day)
    except ValueError as error:
        raise errors.bad_cursor() from error


def _after(rows: QuerySet[Receipt], cursor: str) -> list[QuerySet[Receipt]]:
    """The dated, the undated, then the withheld: asked apart, each is one range of an index."""
    shown, withheld = rows.filter(withheld=False), rows.filter(withheld=True).order_by("-id")
    if not cursor:
        return [shown, withheld]
    key, day = _position(cursor)
    earlier, undated = Q(id__lt=key), shown.filter(transaction_date=None)
    if cursor.endswith(_HIDDEN):
        return [withheld.filter(earlier)]
    if not day:
        return [undated.filter(earlier), withheld]
    dated = shown.filter(Q(transaction_date__lt=day) | earlier, transaction_date__lte=day)
    return [dated, undated, withheld]


@router.get("/receipts/lookup", response={200: Shown, **errors.responses()})
def find_receipt(request: Request, tenant: Slug, query: Query[inputs.Lookup]) -> Shown:
    """By your reference: its status, or its disposal evidence."""
    query.refuse_others(request.GET)
    return _show(caller(request, tenant), "reference", query.reference)


@router.get("/receipts/{uuid:receipt}", response={200: Shown, **errors.responses()})
def read_receipt(request: Request, tenant: Slug, receipt: UUID) -> Shown:
    """By id: its status, or its disposal evidence."""
    return _show(caller(request, tenant), "id", receipt)


@router.get(
    "/receipts/{uuid:receipt}/document",
    response=errors.responses(403, 409, 410),
    openapi_extra={"responses": {200: _DOCUMENT}},
)
def download_document(request: Request, tenant: Slug, receipt: UUID) -> FileResponse:
    """Checked against its checksum before the first byte is sent, and logged."""
    who = caller(request, tenant, "open_document")
    found = _find(who, "id", receipt)
    if isinstance(found, DeletionEvent):
        raise errors.Problem(410, "RECEIPT_DESTROYED", _("Only its disposal evidence is left."))
    if hidden := outputs.withheld(found):
        raise errors.Problem(403, "RECEIPT_WITHHELD", hidden.reason)
    try:
        return serving.attachment(originals.download(found, who.actor))
    except Refused as error:
        cause = error.__cause__
        if isinstance(cause, StoreError) and not isinstance(cause, ObjectMissing):
            raise cause from None
        raise errors.Problem(409, "DOCUMENT_UNAVAILABLE", str(error)) from error


def _find(who: Caller, column: str, value: object) -> Receipt | DeletionEvent:
    # In this order, a sweep that commits between the two can't hide it from both.
    receipt = who.rows(Receipt).filter(**{column: value}).first()
    named = {"receipt_id" if column == "id" else column: value}
    if found := who.rows(DeletionEvent).filter(FINAL, **named).first() or receipt:
        return found
    raise errors.not_found("receipt" if column == "id" else column)


def _show(who: Caller, column: str, value: object) -> Shown:
    found = _find(who, column, value)
    if isinstance(found, DeletionEvent):
        return outputs.disposal(found)
    return outputs.withheld(found) or _status(who, found)


def _status(who: Caller, receipt: Receipt) -> outputs.Status:
    status, calendar = outputs.Status.model_validate(receipt), Calendar(who.tenant)
    status.held = Receipt.objects.filter(id=receipt.id).held().exists()
    try:
        term = calendar.term_of(receipt)
    except Refused as error:
        status.derivation = [str(error)]
    else:
        status.due_at, status.derivation = term.due_at, term.explain().splitlines()
    return status
