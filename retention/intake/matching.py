"""What the database already knows of some documents. The plan asks, and storing asks again."""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from django.db.models import BooleanField
from django.db.models.expressions import RawSQL
from django.utils.translation import gettext as _

from retention import store
from retention.classifier import Classifier
from retention.errors import Refused
from retention.intake import files, values
from retention.intake.documents import Details, Document, Outcome, Result
from retention.models import (
    FINAL,
    DeletionEvent,
    PendingUpload,
    Receipt,
    ReceiptVersion,
    Tenant,
    TenantStatus,
)

NEW = Result(Outcome.NEW)
_COMPARED = [name for name in Details._fields if name != "file_name"]
_IDENTITY = ("reference", "object_name", "generation", "checksum", "checksum_algorithm")


def among(column: str, texts: Iterable[str]) -> RawSQL:
    """`__in` as one parameter: the ORM takes longer over a thousand than Postgres does."""
    return RawSQL(f"{column} = ANY(%s::text[])", [list(texts)], BooleanField())  # noqa: S611


def require_open(tenant: Tenant) -> None:
    if tenant.status != TenantStatus.ACTIVE:
        facts = {"tenant": tenant.slug, "status": tenant.get_status_display().lower()}
        raise Refused(_("%(tenant)s is %(status)s, and takes no new receipts.") % facts)


def judge(tenant_id: UUID, documents: Sequence[Document]) -> list[Result]:
    references = among("reference", (document.reference for document in documents))
    receipts = Receipt.objects.filter(references, tenant=tenant_id)
    kept = {r.reference: r for r in receipts.values_list("id", *_IDENTITY, *_COMPARED, named=True)}
    events = DeletionEvent.objects.filter(FINAL, references, tenant=tenant_id)
    gone = {e.reference: e for e in events.values_list("receipt_id", *_IDENTITY, named=True)}
    rivals = _rivals(tenant_id, documents)
    owned = _owned(tenant_id, [d.place.name for d in documents if d.place])

    def one(document: Document) -> Result:
        reference = document.reference
        if event := gone.get(reference):
            same = _same_content(document, event)
            return destroyed(event.receipt_id) if same else _taken(reference)
        if receipt := kept.get(reference):
            same = _same_content(document, receipt)
            return _compare(document.details, receipt) if same else _taken(reference)
        if document.place and document.place.name in owned:
            message = _("The object %(name)s belongs to another receipt.")
            return Result(
                Outcome.REFUSED, None, message % {"name": values.quoted(document.place.name)}
            )
        return _taken(reference) if reference in rivals else NEW

    return [one(document) for document in documents]


def destroyed(receipt_id: UUID) -> Result:
    return Result(Outcome.DESTROYED, receipt_id, _("It was destroyed, and is not stored again."))


def is_for(pending: PendingUpload, document: Document) -> bool:
    """Whether an interrupted intake was of this very document."""
    if document.place:
        return pending.object_name == document.place.name
    return pending.reference == document.reference and pending.checksum == document.content.sha256


def _rivals(tenant_id: UUID, documents: Sequence[Document]) -> set[str]:
    """References under which an interrupted intake got another document into the store."""
    by_reference = {document.reference: document for document in documents}
    pending = PendingUpload.objects.filter(among("reference", by_reference), tenant=tenant_id)
    others = {
        p.object_name: p.reference for p in pending if not is_for(p, by_reference[p.reference])
    }
    if not others:
        return set()
    return {others[n] for n in files.live_objects(store.configured(), list(others), Classifier())}


def _owned(tenant_id: UUID, names: list[str]) -> set[str]:
    if not names:
        return set()
    named = among("object_name", names)
    receipts = Receipt.objects.filter(named).values_list("object_name", flat=True)
    pending = PendingUpload.objects.filter(named).exclude(tenant=tenant_id)
    return {*receipts, *pending.values_list("object_name", flat=True)}


def _same_content(document: Document, known: Any) -> bool:
    if place := document.place:
        return (place.name, place.generation) == (known.object_name, known.generation)
    return bool(getattr(document.content, known.checksum_algorithm) == known.checksum)


def _taken(reference: str) -> Result:
    message = _(
        "The reference %(reference)s already stands for another document."
        " If your numbers restart, give this import a --reference-prefix."
    )
    return Result(Outcome.REFUSED, None, message % {"reference": values.quoted(reference)})


def _compare(details: Details, receipt: Any) -> Result:
    typed = {name: getattr(details, name) for name in _COMPARED}
    changed = [name for name, value in typed.items() if value != getattr(receipt, name)]
    # A receipt that was corrected since still matches the index that brought it.
    if not changed or ReceiptVersion.objects.filter(receipt=receipt.id, **typed).exists():
        return Result(Outcome.SAME, receipt.id)
    labels = (str(getattr(Receipt, name).field.verbose_name) for name in changed)
    message = _("It is already stored with other details (%(fields)s), which stay as they are.")
    return Result(Outcome.DIFFERS, receipt.id, message % {"fields": ", ".join(labels)})
