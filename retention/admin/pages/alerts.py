"""Alerts, their deliveries and the drills. No address or confirmation link is shown here."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html_join
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention import checkups
from retention.admin import display, progress
from retention.admin.actions import Action, Data
from retention.admin.base import RecordAdmin
from retention.admin.site import site
from retention.alerts import causes
from retention.models import Alert, AlertDelivery, AlertKind, DeliveryStatus, Drill, Job
from retention.outbox import queue

_TONES = {DeliveryStatus.DELIVERED: "good", DeliveryStatus.FAILED: "bad"}


def _standing(delivery: AlertDelivery) -> str:
    if delivery.confirmed_at:
        return display.badge(_("Confirmed"), "good")
    tone = _TONES.get(DeliveryStatus(delivery.status), "warn")
    return display.badge(delivery.get_status_display(), tone)


def _deliveries(alert: Alert | None) -> str:
    each = sorted(alert.deliveries.all() if alert else [], key=lambda d: d.channel, reverse=True)
    rows = ((display.link(display.url_of(d), d.get_channel_display()), _standing(d)) for d in each)
    return format_html_join("", '<div class="rc-row">{} {}</div>', rows) or display.BLANK


class RunDrill(Action):
    name = permission = "run_drill"
    label, icon = gettext_lazy("Run a drill"), "notifications_active"

    def effect(self, data: Data) -> list[str]:
        return [
            _("A made-up failure raises an alert on both channels. Confirm each through its link."),
            _("A small test object is locked in the store, to see that it can't be deleted early."),
            _("No receipt is touched."),
        ]

    def run(self, data: Data) -> str:
        checkups.request_drill(self.actor)
        return _("The drill is queued.")

    def back(self) -> str:
        return display.list_url(Drill)


@admin.register(Alert, site=site)
class AlertAdmin(RecordAdmin):
    section, icon, position = "attention", "notifications", 30
    list_display = ("raised_at", "kind", "about", "sent")
    list_filter = ("kind",)
    ordering = ("-raised_at",)
    fields = (*list_display, "letter")

    def get_queryset(self, request: HttpRequest) -> Any:
        alerts = super().get_queryset(request)
        return alerts.select_related("tenant", "letter").prefetch_related("deliveries")

    @admin.display(description=gettext_lazy("about"))
    def about(self, alert: Alert) -> str:
        if alert.letter:
            return str(causes.of_letter(alert.letter.cause).what)
        if alert.kind == AlertKind.ORPHANS:
            return str(causes.of_orphan(alert.topic).what)
        return str(alert.tenant or display.BLANK)

    @admin.display(description=gettext_lazy("deliveries"))
    def sent(self, alert: Alert) -> str:
        return _deliveries(alert)


@admin.register(AlertDelivery, site=site)
class DeliveryAdmin(RecordAdmin):
    section, icon, position = "attention", "outgoing_mail", 40
    named_actions = (RunDrill,)
    list_display = ("alert", "channel", "standing", "attempts", "attempted_at", "error")
    list_filter = ("status", "channel")
    list_select_related = ("alert",)
    ordering = ("-alert__raised_at", "-channel")
    fields = (
        ("alert", "standing"),
        ("channel", "user"),
        ("attempts", "attempted_at"),
        ("delivered_at", "confirmed_at"),
        "error",
    )

    @admin.display(description=gettext_lazy("status"), ordering="status")
    def standing(self, delivery: AlertDelivery) -> str:
        return _standing(delivery)


@admin.register(Drill, site=site)
class DrillAdmin(RecordAdmin):
    section, icon, position = "attention", "notifications_active", 50
    named_actions = (RunDrill,)
    list_before_template = "console/incidents/queued.html"
    list_display = ("started_at", "sent", "canary")
    ordering = ("-started_at",)
    fields = (("started_at", "finished_at"), ("letter", "alert"), "sent", "canary", "canary_error")

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("alert__deliveries")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        queued = Job.objects.filter(kind=queue.REQUESTED_DRILL).exists()
        return super().changelist_view(request, progress.awaiting_worker() if queued else {})

    @admin.display(description=gettext_lazy("deliveries"))
    def sent(self, drill: Drill) -> str:
        return _deliveries(drill.alert)

    @admin.display(description=gettext_lazy("test of the store's locks"))
    def canary(self, drill: Drill) -> str:
        if drill.canary_error:
            return display.badge(_("Failed"), "bad")
        if drill.canary_deleted_at:
            return display.badge(_("Passed"), "good")
        return display.badge(_("Not finished"), "warn")
