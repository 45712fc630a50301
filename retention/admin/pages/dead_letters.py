"""Dead letters. Tenants share a letter, so an officer sees and retries only their own part."""

from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention.access import Access
from retention.admin import counts, display, progress
from retention.admin.actions import Action, Data, RowAction, SelectionAction
from retention.admin.forms import NoteForm
from retention.admin.requests import access
from retention.admin.site import site
from retention.alerts import causes, dead_letters
from retention.errors import Refused
from retention.models import DeadLetter, DeadLetterHit, LetterStatus, Receipt, Tenant
from retention.outbox import queue

MOST_LISTED = 20
MOST_AT_ONCE = 100
_TONES = {LetterStatus.OPEN: "bad", LetterStatus.RETRIED: "good", LetterStatus.DISMISSED: "plain"}
_WORK = {
    queue.SWEEP: gettext_lazy("Sweep"),
    queue.RELEASE_SWEEP: gettext_lazy("Sweep after a release"),
    queue.CONFIRM_HOLD: gettext_lazy("Confirming a hold"),
    queue.EXTEND_TERMS: gettext_lazy("Extending locks"),
    queue.FINISH_UPLOADS: gettext_lazy("Finishing uploads"),
    queue.RECONCILE: gettext_lazy("Reconciliation"),
    queue.DRILL: gettext_lazy("Drill"),
}


def _what(letter: DeadLetter) -> str:
    return str(causes.of_letter(letter.cause).what)


def _of_others(letter: DeadLetter, reach: Access) -> QuerySet[DeadLetterHit]:
    return (
        letter.hits.none() if reach.operator else letter.hits.exclude(tenant__in=reach.officer_of)
    )


class LetterAction(Action):
    def letters(self) -> Sequence[DeadLetter]:
        raise NotImplementedError

    def apply(self, letter: DeadLetter, data: Data) -> None:
        raise NotImplementedError

    def tenants(self) -> Collection[UUID] | None:
        return None if self.access.operator else self.access.officer_of

    def apply_to_each(self, data: Data) -> int:
        """One that is refused does not stop the others. Returns how many were done."""
        letters, problems = self.letters(), []
        for letter in letters:
            try:
                self.apply(letter, data)
            except Refused as error:
                problems.append(f"{_what(letter)}: {error}")
        if len(problems) == len(letters):
            raise Refused("\n".join(problems) or _("None of these is open."))
        for problem in problems:
            messages.warning(self.request, problem)
        return len(letters) - len(problems)


class Retrying(LetterAction):
    permission, label, icon = "retry_dead_letter", gettext_lazy("Retry"), "replay"

    def effect(self, data: Data) -> list[str]:
        hits = self.access.visible(DeadLetterHit).filter(letter__in=self.letters(), cleared_at=None)
        return [
            _("Failed work that will be queued again: %(count)s.") % {"count": counts.capped(hits)},
            _("A sweep that is retried destroys whatever is due and under no hold."),
            _("A dead letter closes by itself once all its work has succeeded."),
        ]

    def apply(self, letter: DeadLetter, data: Data) -> None:
        dead_letters.retry(letter, self.actor, self.tenants())

    def run(self, data: Data) -> str:
        return _("Dead letters queued for a retry: %(count)d.") % {
            "count": self.apply_to_each(data)
        }


class Dismissing(LetterAction):
    permission, label, icon = "dismiss_dead_letter", gettext_lazy("Dismiss"), "cancel"
    form_class = NoteForm

    def effect(self, data: Data) -> list[str]:
        letters = self.letters()
        shared = sum(_of_others(x, self.access).filter(cleared_at=None).exists() for x in letters)
        closing = _("Dead letters that will be closed unsolved: %(count)d.")
        staying = _("Left open for the operator, as they also hit others: %(count)d.")
        return [
            closing % {"count": len(letters) - shared},
            *([staying % {"count": shared}] if shared else []),
            _("Nothing is repaired. If the work fails again, a new dead letter opens."),
        ]

    def apply(self, letter: DeadLetter, data: Data) -> None:
        dead_letters.dismiss(letter, data["note"], self.actor, self.tenants())

    def run(self, data: Data) -> str:
        return _("Dead letters dismissed: %(count)d.") % {"count": self.apply_to_each(data)}


class OnOne(RowAction[DeadLetter]):
    @classmethod
    def offered(cls, obj: DeadLetter) -> bool:
        return obj.status == LetterStatus.OPEN

    def letters(self) -> Sequence[DeadLetter]:
        return [self.obj]

    def subject(self) -> str:
        return _what(self.obj)


class OnChosen(SelectionAction[DeadLetter]):
    def letters(self) -> Sequence[DeadLetter]:
        letters = list(self.rows.filter(status=LetterStatus.OPEN)[: MOST_AT_ONCE + 1])
        if len(letters) > MOST_AT_ONCE:
            raise Refused(_("Choose at most %(most)d at a time.") % {"most": MOST_AT_ONCE})
        return letters


class Retry(OnOne, Retrying):
    name = "retry"


class Dismiss(OnOne, Dismissing):
    name = "dismiss"


class RetryChosen(OnChosen, Retrying):
    name = "retry_chosen"


class DismissChosen(OnChosen, Dismissing):
    name = "dismiss_chosen"


@admin.register(DeadLetter, site=site)
class DeadLetterAdmin(progress.LiveAdmin):
    section, icon, position = "attention", "report", 10
    panel = "console/incidents/dead_letter.html"
    named_actions = (Retry, Dismiss, RetryChosen, DismissChosen)
    list_display = ("what", "standing", "error_class", "first_seen_at", "last_seen_at")
    list_filter = ("status", "error_class")
    ordering = ("-closed_at", "-last_seen_at")  # the open ones first

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        fields: list[Any] = [("cause", "error_class"), ("first_seen_at", "last_seen_at")]
        if not _of_others(obj, access(request)).exists():
            fields += ["attempts", *([("closed_at", "closed_by"), "note"] if obj.closed_at else [])]
        return fields

    @admin.display(description=gettext_lazy("cause"))
    def what(self, letter: DeadLetter) -> str:
        return _what(letter)

    @admin.display(description=gettext_lazy("status"), ordering="status")
    def standing(self, letter: DeadLetter) -> str:
        if letter.status == LetterStatus.OPEN and letter.retry_requested_at:
            return display.badge(_("Retrying"), "info")
        return display.badge(letter.get_status_display(), _TONES[LetterStatus(letter.status)])

    def page_context(self, request: HttpRequest, obj: Any) -> dict[str, Any]:
        reach, is_open = access(request), obj.status == LetterStatus.OPEN
        hits = reach.visible(DeadLetterHit).filter(letter=obj)
        hits = hits.filter(cleared_at=None) if is_open else hits
        listed = list(hits.select_related("tenant").order_by("tenant", "work")[:MOST_LISTED])
        receipts = reach.visible(Receipt).in_bulk([hit.subject_id for hit in listed])
        tenants = reach.visible(Tenant).filter(Exists(hits.filter(tenant=OuterRef("id"))))
        return {
            "subtitle": None,
            "explanation": causes.of_letter(obj.cause),
            "standing": self.standing(obj),
            "operator": reach.operator,
            "tenants": tenants.order_by("name")[:MOST_LISTED],
            "tenant_count": tenants.count(),
            "hits": [(h, _WORK.get(h.work, h.work), receipts.get(h.subject_id)) for h in listed],
            "hit_count": counts.capped(hits),
            **(progress.awaiting_worker() if is_open and obj.retry_requested_at else {}),
        }
