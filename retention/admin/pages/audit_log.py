"""The audit log, in plain words, with each entry's exact text and hashes beside them."""

import json
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from retention import search
from retention.admin import events
from retention.admin.exporting import ExportCsv
from retention.admin.requests import access
from retention.admin.searching import ANY, EvidenceForm, SearchAdmin, SearchList, facts
from retention.admin.site import site
from retention.models import AuditEntry, DeletionEvent, Receipt, User


def _event_choices() -> list[tuple[str, Any]]:
    return [ANY, *sorted(events.NAMES.items(), key=lambda item: str(item[1]))]


class AuditLogForm(EvidenceForm):
    event = forms.ChoiceField(label=_("Event"), choices=_event_choices)
    actor = forms.CharField(label=_("Actor (email address)"), max_length=254)
    subject = forms.CharField(label=_("Subject (reference or id)"), max_length=200)

    def narrow(self, rows: QuerySet[AuditEntry]) -> QuerySet[AuditEntry]:
        if actor := self.cleaned_data["actor"]:
            users = User.objects.filter(Q(email=actor.lower()) | Q(id__in=_as_ids(actor)))
            rows = _among(rows, "actor", list(users.values_list("id", flat=True)))
        if subject := self.cleaned_data["subject"]:
            rows = _among(rows, "subject_id", self._subjects(subject))
        return rows.filter(self.period(), self.equal("tenant", "event"))

    def _subjects(self, typed: str) -> list[UUID]:
        ids = _as_ids(typed)
        for model, column in ((Receipt, "id"), (DeletionEvent, "receipt_id")):
            named = self.access.visible(model).filter(search.named(typed, column))
            ids += named.values_list(column, flat=True)
        return ids


def _among(rows: QuerySet[AuditEntry], column: str, ids: list[UUID]) -> QuerySet[AuditEntry]:
    return rows.filter(**{f"{column}__in": ids}) if ids else rows.none()


def _as_ids(typed: str) -> list[UUID]:
    with suppress(ValueError):
        return [UUID(typed)]
    return []


def _detail(name: str, value: object) -> tuple[object, object]:
    """Keys are the log's own. One that is also a label elsewhere gets that label's translation."""
    labels = {"digest": _("digest"), "expires_at": _("locked until"), "table": _("table")}
    label = labels.get(name) or _(name.replace("_", " "))
    text = value if isinstance(value, str) else json.dumps(value)
    with suppress(ValueError):
        return label, datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z")
    return label, text


@admin.register(AuditEntry, site=site)
class AuditEntryAdmin(SearchAdmin):
    section, icon, position = "evidence", "history_edu", 20
    named_actions = (ExportCsv,)
    search_form = AuditLogForm
    list_display = ("occurred_at", "what", "subject", "who", "tenant", "sequence")
    list_select_related = ("tenant", "actor")
    sortable_by = ("occurred_at",)
    ordering = ("-occurred_at", "-sequence", "-id")

    @admin.display(description=_("event"))
    def what(self, entry: AuditEntry) -> str:
        return events.event_name(entry.event)

    @admin.display(description=_("subject"))
    def subject(self, entry: Any) -> Any:
        return entry.subject

    @admin.display(description=_("actor"))
    def who(self, entry: AuditEntry) -> str:
        return str(entry.actor or _("System or command line"))

    def annotate_page(self, request: HttpRequest, page: SearchList) -> None:
        subjects = events.subjects(access(request), {e.subject_id for e in page.result_list})
        for entry in page.result_list:
            entry.subject = subjects[entry.subject_id]

    def page_context(self, request: HttpRequest, obj: AuditEntry) -> dict[str, Any]:
        subject = events.subjects(access(request), {obj.subject_id})[obj.subject_id]
        details = [
            _detail(name, value)
            for name, value in sorted((obj.details or {}).items())
            if value not in (None, [])
        ]
        what = [(_("actor"), self.who(obj)), (_("subject"), subject), (_("event"), obj.event)]
        return {
            "heading": self.what(obj),
            "sections": [
                (_("What happened"), facts(obj, "occurred_at", "tenant") + what),
                (_("Details"), details),
                (_("Its place in the chain"), facts(obj, "sequence", "leaf", "hash", "text")),
            ],
        }
