"""Orphans, each with exactly the ways of resolving it that it offers."""

from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from typing import Any, ClassVar

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.enums import ActionVariant

from retention import checkups
from retention.admin import display, progress
from retention.admin.actions import Action, Data, RowAction, SelectionAction
from retention.admin.base import TenantFilter
from retention.admin.forms import NoteForm
from retention.admin.requests import access
from retention.admin.site import site
from retention.alerts import causes
from retention.errors import Refused
from retention.models import Job, Orphan, OrphanStatus, Receipt, Reconciliation
from retention.outbox import queue
from retention.reconcile import bulk, offers, resolving
from retention.reconcile.findings import Resolution

MOST_EFFECTS = 10
_REVERSIBLE = (Resolution.ACKNOWLEDGE, Resolution.IGNORE_PREFIX)


class PrefixForm(NoteForm):
    prefix = forms.CharField(label=gettext_lazy("Prefix"), max_length=1024, strip=False)  # type: ignore[assignment]
    field_order = ("prefix",)


class Resolving(Action):
    permission, icon, form_class = "resolve_orphan", "build", NoteForm
    resolution: ClassVar[Resolution]

    def shown(self) -> Sequence[Orphan]:
        raise NotImplementedError

    def digest(self) -> str:
        return sha256(repr([(o.id, o.details) for o in self.shown()]).encode()).hexdigest()

    def require_unchanged(self) -> None:
        """A lock's date comes from the details, which a reconciliation may have replaced."""
        if self.request.POST.get("seen") != self.digest():
            raise Refused(_("Things have changed since this was shown. Go back and look again."))


class ResolveOne(Resolving, RowAction[Orphan]):
    @classmethod
    def offered(cls, obj: Orphan) -> bool:
        return cls.resolution in dict(offers.offers(obj))

    def shown(self) -> Sequence[Orphan]:
        return [self.obj]

    def subject(self) -> str:
        return offers.describe(self.obj)

    def initial(self) -> Data:
        return {"prefix": self.obj.subject} if self.obj.subject.endswith("/") else {}

    def carried(self) -> list[tuple[str, str]]:
        return [("seen", self.digest())]

    def effect(self, data: Data) -> list[str]:
        return [resolving.offered(self.obj, self.resolution).effect]

    def run(self, data: Data) -> str:
        self.require_unchanged()
        after = resolving.ACTIONS[self.resolution](self.obj, actor=self.actor, **data)
        if after.status == OrphanStatus.OPEN:
            return _("Saved. It covers only a part of this orphan, which stays open.")
        if after.resolution == Resolution.HEALED:
            return _("Nothing was wrong any more, so the orphan is closed as healed.")
        return _("The orphan is resolved.")


class ResolveChosen(Resolving, SelectionAction[Orphan]):
    @cached_property
    def orphans(self) -> list[Orphan]:
        return bulk.chosen(self.rows)

    def shown(self) -> Sequence[Orphan]:
        return self.orphans

    def carried(self) -> list[tuple[str, str]]:
        try:
            return [*super().carried(), ("seen", self.digest())]
        except Refused:  # too many, as the page says
            return super().carried()

    def effect(self, data: Data) -> list[str]:
        effects = bulk.effects(self.orphans, self.resolution)
        line = _("For %(count)d of them: %(effect)s")
        lines = [line % {"count": n, "effect": effect} for effect, n in sorted(effects.items())]
        if len(lines) > MOST_EFFECTS:  # they differ only in their dates, so the last is the latest
            lines[MOST_EFFECTS - 1 : -1] = ["…"]
        chosen = _("Orphans chosen: %(count)d, of at most %(most)s at a time.")
        return [
            chosen % {"count": len(self.orphans), "most": f"{bulk.MOST:,}"},
            *lines,
            _("The worker checks each against the store first. Any that has changed stays open."),
        ]

    def run(self, data: Data) -> str:
        self.require_unchanged()
        bulk.request(self.orphans, self.resolution, self.actor, data["note"])
        return _("Orphans queued to be resolved: %(count)d.") % {"count": len(self.orphans)}


def _action(base: type[Resolving], resolution: Resolution, suffix: str = "") -> type[Action]:
    particulars = {
        "name": resolution.name.lower() + suffix,
        "label": resolution.label,
        "resolution": resolution,
        "variant": ActionVariant.DEFAULT if resolution in _REVERSIBLE else ActionVariant.DANGER,
        "form_class": PrefixForm if resolution == Resolution.IGNORE_PREFIX else NoteForm,
    }
    return type(base.__name__, (base,), particulars)


class ReconcileNow(Action):
    name = permission = "run_reconcile"
    label, icon = gettext_lazy("Reconcile now"), "sync"

    def effect(self, data: Data) -> list[str]:
        return [
            _("The worker compares the database, the store and the audit log, for every tenant."),
            _("It opens an orphan for each disagreement, closes the healed, and deletes nothing."),
        ]

    def run(self, data: Data) -> str:
        checkups.request_reconcile(self.actor)
        return _("The reconciliation is queued.")


@admin.register(Orphan, site=site)
class OrphanAdmin(progress.LiveAdmin):
    section, icon, position = "attention", "link_off", 20
    panel = "console/incidents/orphan.html"
    list_before_template = "console/incidents/reconciled.html"
    named_actions = (
        ReconcileNow,
        *(_action(ResolveOne, each) for each in resolving.ACTIONS),
        *(
            _action(ResolveChosen, each, "_chosen")
            for each in resolving.ACTIONS
            if each != Resolution.IGNORE_PREFIX
        ),
    )
    list_display = ("kind", "found", "tenant", "standing", "last_seen_at")
    list_filter = (TenantFilter, "status", "kind")
    link_filters = ("receipt_id",)
    list_select_related = ("tenant",)
    ordering = ("-closed_at", "-last_seen_at")  # the open ones first

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        closing = [("closed_at", "closed_by"), "note"] if obj.closed_at else []
        return [("kind", "tenant"), ("first_seen_at", "last_seen_at"), *closing]

    @admin.display(description=gettext_lazy("what was found"))
    def found(self, orphan: Orphan) -> str:
        return Truncator(offers.describe(orphan)).chars(140)

    @admin.display(description=gettext_lazy("status"), ordering="status")
    def standing(self, orphan: Orphan) -> str:
        is_open = orphan.status == OrphanStatus.OPEN
        return display.badge(orphan.get_status_display(), "bad" if is_open else "good")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        jobs = Job.objects.filter(kind__in=[queue.RECONCILE, queue.RESOLVE_ORPHANS])
        if not access(request).operator:
            jobs = jobs.filter(payload__actor=str(request.user.pk))
        finished = (
            access(request).visible(Reconciliation).filter(whole=True).exclude(finished_at=None)
        )
        context = {"reconciled": finished.order_by("finished_at").last()}
        waiting = progress.awaiting_worker() if jobs.exists() else {}
        return super().changelist_view(request, context | waiting)

    def page_context(self, request: HttpRequest, obj: Any) -> dict[str, Any]:
        return {
            "explanation": causes.of_orphan(obj.kind),
            "description": offers.describe(obj),
            "standing": self.standing(obj),
            "resolution": dict(Resolution.choices).get(obj.resolution),
            "receipt": access(request).visible(Receipt).filter(id=obj.receipt_id).first(),
            "offers": [
                (offer, self.url(offer.action.name.lower(), obj.pk)) for offer in offers.offers(obj)
            ],
        }
