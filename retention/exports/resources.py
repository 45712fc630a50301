"""The columns of each CSV, wherever it is exported from. The tenant always comes first."""

from typing import Any, ClassVar

from django.db.models import Exists, Field, Model, OuterRef, Q
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from import_export.resources import ModelResource

from retention.models import AuditEntry, DeletionEvent, LegalHold, Receipt, ReceiptVersion

_DETAILS = (
    "transaction_date",
    "received_on",
    "amount",
    "currency",
    "counterparty",
    "document_type",
    "note",
    "file_name",
)
_STANDING = ("voided", "withheld", "void_reason", "keep_until")
_OBJECT = ("object_name", "generation", "checksum_algorithm", "checksum")


class Table(ModelResource):  # type: ignore[misc]
    name: ClassVar[str]  # of its file
    labels: ClassVar[dict[str, Any]] = {}  # where the model's own would be unclear
    # Stricter than `models.withholding`: a file travels, so even the lock's date stays behind.
    withheld: ClassVar[Q | None] = None  # rows that are blank but for the columns below
    despite_withholding: ClassVar[set[str]] = set()

    def columns(self) -> dict[str, "Field[Any, Any]"]:
        """By lookup, the model field behind each column."""
        paths = [field.attribute for field in self.get_export_fields()]
        return {path: self._follow(path) for path in paths}

    def _follow(self, path: str) -> Any:
        model = self._meta.model
        for name in path.split("__"):
            field = model._meta.get_field(name)
            model = field.related_model
        return field

    def get_export_headers(self, selected_fields: object = None) -> list[str]:
        return [
            str(capfirst(_("tenant") if n == 0 else self.labels.get(path, field.verbose_name)))
            for n, (path, field) in enumerate(self.columns().items())
        ]


class Receipts(Table):
    name = "receipts"
    labels = {"id": _("receipt id")}
    withheld = Q(withheld=True)
    despite_withholding = {"tenant__slug", "id", "voided", "withheld", "void_reason"}

    class Meta:
        model = Receipt
        fields = (
            *("tenant__slug", "reference", *_DETAILS, *_STANDING),
            *("stored_at", "retention_expires_at", "size", *_OBJECT, "id"),
        )


class Corrections(Table):
    name = "corrections"
    labels = {"receipt_id": _("receipt id"), "created_by__email": _("by")}

    class Meta:
        model = ReceiptVersion
        fields = (
            *("receipt__tenant__slug", "receipt__reference", "number", "created_at"),
            *("created_by__email", "reason", *_DETAILS, *_STANDING, "receipt"),
        )


class DeletionEvents(Table):
    name = "deletion_events"
    labels = {
        "receipt_id": _("receipt id"),
        "run_id": pgettext_lazy("column of ids", "sweep run"),
        "approval_id": pgettext_lazy("column of ids", "approval"),
        "hold_id": pgettext_lazy("column of ids", "hold"),
    }
    withheld = Q(Exists(Receipt.objects.filter(withheld=True, id=OuterRef("receipt_id"))))
    despite_withholding = {"tenant__slug", "id", "receipt_id", "occurred_at", "gcs_delete_status"}

    class Meta:
        model = DeletionEvent
        fields = (
            *("tenant__slug", "reference", "occurred_at", "gcs_delete_status", "reason"),
            *("transaction_date", "received_on", "fiscal_year_starts_on", "fiscal_year_ends_on"),
            *("last_day", "retention_expires_at", "unrecoverable_at", "sweep_triggered_reason"),
            *("run", "approval", "hold", "lock_until", *_OBJECT, "receipt_id", "id"),
        )


class Holds(Table):
    name = "holds"
    labels = {
        "date_from": pgettext_lazy("dates that a hold covers", "from"),
        "date_to": pgettext_lazy("dates that a hold covers", "to"),
        "placed_by__email": _("placed by"),
        "released_by__email": _("released by"),
    }

    class Meta:
        model = LegalHold
        fields = (
            *("tenant__slug", "scope", "date_from", "date_to", "reason", "placed_at"),
            *("placed_by__email", "confirmed_at", "release_requested_at", "released_at"),
            *("released_by__email", "release_reason", "account", "id"),
        )


class AuditLog(Table):
    name = "audit_log"
    labels = {"actor_id": _("actor id"), "actor__email": _("actor")}

    class Meta:
        model = AuditEntry
        fields = (
            *("tenant__slug", "sequence", "occurred_at", "event", "actor__email", "actor"),
            *("subject_id", "details", "hash"),
        )


TABLES: dict[type[Model], type[Table]] = {
    table.Meta.model: table for table in (Receipts, Corrections, DeletionEvents, Holds, AuditLog)
}
