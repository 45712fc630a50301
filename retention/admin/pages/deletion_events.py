"""Deletion events: what is left of a destroyed receipt, and why a due one was passed over."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from retention import search
from retention.admin import display
from retention.admin.events import link_within
from retention.admin.exporting import ExportCsv
from retention.admin.requests import access
from retention.admin.searching import ANY, EvidenceForm, SearchAdmin, facts
from retention.admin.site import site
from retention.models import (
    AuditEntry,
    DeleteStatus,
    DeletionEvent,
    LegalHold,
    Reason,
    Receipt,
    SweepRun,
)

_OUTCOMES: dict[str, tuple[str, Any]] = {
    DeleteStatus.SUCCESS: (
        "good",
        _("This receipt was destroyed after its term ended. This record is the evidence."),
    ),
    DeleteStatus.RECOVERED: (
        "good",
        _("This receipt was destroyed by a sweep that was interrupted, and recorded afterwards."),
    ),
    DeleteStatus.LOST: (
        "bad",
        _("This receipt's document went missing from the store. No sweep destroyed it."),
    ),
    DeleteStatus.NOT_ATTEMPTED: ("info", _("A sweep passed over this receipt and kept it.")),
}


class DeletionEventForm(EvidenceForm):
    reference = forms.CharField(label=_("Reference"), max_length=200)
    reason = forms.ChoiceField(label=_("Reason"), choices=[ANY, *Reason.choices])
    gcs_delete_status = forms.ChoiceField(label=_("Outcome"), choices=[ANY, *DeleteStatus.choices])
    run = forms.UUIDField(label=_("Only one sweep run"), widget=forms.HiddenInput)
    hold = forms.UUIDField(label=_("Only one hold"), widget=forms.HiddenInput)

    def narrow(self, rows: QuerySet[DeletionEvent]) -> QuerySet[DeletionEvent]:
        if reference := self.cleaned_data["reference"]:
            rows = rows.filter(search.named(reference, "receipt_id"))
        exact = self.equal("tenant", "reason", "gcs_delete_status", "run", "hold")
        return rows.filter(self.period(), exact)


@admin.register(DeletionEvent, site=site)
class DeletionEventAdmin(SearchAdmin):
    section, icon, position = "evidence", "delete_history", 10
    named_actions = (ExportCsv,)
    search_form = DeletionEventForm
    list_display = ("reference", "occurred_at", "outcome", "reason", "transaction_date", "tenant")
    sortable_by = ("occurred_at",)
    ordering = ("-occurred_at", "-id")

    @admin.display(description=_("outcome"))
    def outcome(self, event: DeletionEvent) -> str:
        tone, _summary = _OUTCOMES[event.gcs_delete_status]
        return display.badge(event.get_gcs_delete_status_display(), tone)

    def page_context(self, request: HttpRequest, obj: DeletionEvent) -> dict[str, Any]:
        reach = access(request)
        tone, summary = _OUTCOMES[obj.gcs_delete_status]
        history = display.list_url(AuditEntry, subject=obj.receipt_id)
        related = [
            (_("receipt"), link_within(reach, Receipt, obj.receipt_id)),
            (_("sweep run"), link_within(reach, SweepRun, obj.run_id)),
            (_("hold"), link_within(reach, LegalHold, obj.hold_id)),
            (_("approved by"), obj.approval and obj.approval.approved_by),
            *facts(obj, "sweep_triggered_reason", "lock_until", "unrecoverable_at"),
            (_("audit log"), display.link(history, _("This receipt's history"))),
        ]
        what = facts(obj, "tenant", "gcs_delete_status", "reason", "occurred_at")
        years = ("fiscal_year_starts_on", "fiscal_year_ends_on", "last_day", "retention_expires_at")
        stored = facts(obj, "object_name", "checksum_algorithm", "checksum", "receipt_id")
        return {
            "heading": obj.reference,
            "tone": tone,
            "summary": summary,
            "sections": [
                (_("What happened"), what + [fact for fact in related if fact[1]]),
                (_("Its term"), facts(obj, "transaction_date", "received_on", *years)),
                (_("The document"), [*stored, (_("generation"), str(obj.generation))]),
            ],
        }
