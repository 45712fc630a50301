"""Receipts: the search, and the page that says why one is kept."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext_lazy as _

from retention import originals, search, serving, terms
from retention.access import Access
from retention.admin import display
from retention.admin.base import View
from retention.admin.events import event_name
from retention.admin.exporting import ExportCorrections, ExportCsv
from retention.admin.pages import corrections
from retention.admin.pages.holds import PlaceHoldOnReceipt, PlaceHoldOnSelected
from retention.admin.receipt_search import ReceiptSearchForm
from retention.admin.requests import access, actor
from retention.admin.searching import SearchAdmin, SearchList, facts
from retention.admin.site import site
from retention.errors import Refused
from retention.models import FINAL, AuditEntry, DeletionEvent, LegalHold, Receipt, ReceiptVersion
from retention.models.receipts import NEWEST_FIRST
from retention.sweep.preview import Fate, fate_of
from retention.tenants.calendar import explain

HISTORY_SHOWN = 12
LARGEST_PREVIEW = 30 * 1024 * 1024
_TONES = {Fate.TERM: "good", Fate.DESTROY: "warn", Fate.INCIDENT: "bad", Fate.GONE: "bad"}


@admin.register(Receipt, site=site)
class ReceiptAdmin(SearchAdmin):
    section, icon, position = "records", "receipt_long", 10
    named_actions = (
        PlaceHoldOnSelected,
        PlaceHoldOnReceipt,
        *corrections.ACTIONS,
        ExportCsv,
        ExportCorrections,
    )
    search_form = ReceiptSearchForm
    list_display = (
        "reference",
        "transaction_date",
        "party",
        "total",
        "document_type",
        "tenant",
        "status",
    )
    sortable_by = ("transaction_date",)
    ordering = NEWEST_FIRST
    change_list_template = "console/records/receipts.html"
    change_form_template = "console/records/receipt.html"

    @admin.display(description=_("counterparty"))
    def party(self, receipt: Receipt) -> str:
        if receipt.withheld:
            reason = Truncator(receipt.void_reason).chars(60)
            return format_html("{} {}", display.badge(_("Withheld"), "warn"), reason)
        name = Truncator(receipt.counterparty).chars(60) or display.BLANK
        if receipt.voided:
            name = format_html("{} {}", display.badge(_("Void"), "warn"), name)
        if not getattr(receipt, "found_by_former", False):
            return name
        return format_html("{} {}", name, display.badge(_("Found by an earlier version"), "info"))

    @admin.display(description=_("amount"))
    def total(self, receipt: Receipt) -> str:
        amount = display.amount(receipt.amount, receipt.currency)
        return format_html('<div class="rc-number">{}</div>', amount)

    @admin.display(description=_("locked until"))
    def status(self, receipt: Any) -> str:
        day = terms.day_of(receipt.retention_expires_at)
        held = display.badge(_("Held"), "info") if receipt.is_held else ""
        due = display.badge(_("Due"), "warn") if receipt.is_due else ""
        return format_html('<span class="rc-nowrap">{} {} {}</span>', day, held, due)

    def annotate_page(self, request: HttpRequest, page: SearchList) -> None:
        rows = Receipt.objects.filter(id__in=[receipt.id for receipt in page.result_list])
        held, due = (set(each.values_list("id", flat=True)) for each in (rows.held(), rows.due()))
        for receipt in page.result_list:
            receipt.is_held, receipt.is_due = receipt.id in held, receipt.id in due
        if page.form.is_valid():
            events = search.evidence(access(request).visible(DeletionEvent), page.form.criteria())
            page.evidence = events.select_related("tenant")

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> Any:
        try:
            return super().change_view(request, object_id, form_url, extra_context)
        except Http404:
            return _to_evidence(access(request), object_id)

    def page_context(self, request: HttpRequest, obj: Receipt) -> dict[str, Any]:
        reach = access(request)
        history = reach.visible(AuditEntry).filter(subject_id=obj.id).select_related("actor")
        versions = reach.visible(ReceiptVersion).filter(receipt=obj).select_related("created_by")
        return {
            **_keeping(reach, obj),
            "facts": _facts(obj),
            "storage": [
                (_("size"), filesizeformat(obj.size)),
                *facts(obj, "stored_at", "object_name", "checksum_algorithm", "checksum", "id"),
                (_("generation"), str(obj.generation)),
            ],
            "versions": [
                (each, display.amount(each.amount, each.currency))
                for each in versions.order_by("-number")
            ],
            "history": [
                (entry, event_name(entry.event))
                for entry in history.order_by("-sequence")[:HISTORY_SHOWN]
            ],
            "history_url": display.list_url(AuditEntry, subject=obj.id),
            "events_url": display.list_url(DeletionEvent, reference=obj.id),
            "is_image": obj.content_type in originals.IMAGES,
            "too_large": (obj.size or 0) > LARGEST_PREVIEW,
        }

    def extra_views(self) -> dict[str, tuple[str, View]]:
        return {
            "preview": ("<str:object_id>/preview/", self.preview),
            "download": ("<str:object_id>/download/", self.download),
        }

    def preview(self, request: HttpRequest, object_id: str) -> HttpResponseBase:
        return self._serve(request, object_id, inline=True)

    def download(self, request: HttpRequest, object_id: str) -> HttpResponseBase:
        return self._serve(request, object_id, inline=False)

    def _serve(self, request: HttpRequest, object_id: str, *, inline: bool) -> HttpResponseBase:
        reach = access(request).permitting("open_document")
        try:
            receipt = self.find(reach, object_id)
        except Http404:
            return _to_evidence(reach, object_id)
        try:
            if inline:
                return serving.inline(originals.preview(receipt, actor(request)))
            return serving.attachment(originals.download(receipt, actor(request)))
        except Refused as error:
            if inline:
                return serving.notice(str(error))
            self.message_user(request, str(error), "error")
            return HttpResponseRedirect(display.url_of(receipt))


def _to_evidence(reach: Access, receipt_id: str) -> HttpResponseRedirect:
    """A link to a receipt outlives it."""
    try:
        event = reach.visible(DeletionEvent).get(FINAL, receipt_id=receipt_id)
    except (DeletionEvent.DoesNotExist, ValidationError) as error:
        raise Http404 from error
    return HttpResponseRedirect(display.url_of(event))


def _facts(receipt: Receipt) -> list[tuple[Any, Any]]:
    return [
        *facts(receipt, "tenant", "transaction_date", "received_on", "counterparty"),
        (_("amount"), display.amount(receipt.amount, receipt.currency)),
        *facts(receipt, "document_type", "note", "file_name"),
    ]


def _keeping(reach: Access, receipt: Receipt) -> dict[str, Any]:
    row = Receipt.objects.filter(id=receipt.id)
    # A sweep may have taken the row since it was read.
    fate = Fate(row.values_list(fate_of(receipt.tenant), flat=True).first() or Fate.GONE)
    try:
        derivation = explain(receipt)
    except Refused as error:
        derivation = str(error)
    holds = reach.visible(LegalHold).filter(id__in=LegalHold.objects.keeping(receipt))
    return {
        "fate": capfirst(fate.label),
        "tone": _TONES.get(fate, "info"),
        "derivation": [] if fate == Fate.GONE else derivation.splitlines(),
        "held": row.held().exists(),
        "holds": holds.order_by("placed_at"),
    }
