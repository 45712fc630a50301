"""Delivering an alert to one reader, at least once, and recording how that went."""

from uuid import UUID

import structlog
from django.conf import settings
from django.utils import translation

from retention import db, slices
from retention.alerts import channels, messages, raising
from retention.models import AlertDelivery, AlertKind, Channel, DeliveryStatus, Job
from retention.outbox import queue

FIRST_RETRY_SECONDS = 30
LONGEST_WAIT_SECONDS = 3600
MOST_ATTEMPTS = 30  # about a day, by when a standing fault has its next alert
FAILING_AFTER = 3
log = structlog.get_logger(__name__)


def deliver(job: Job) -> None:
    if wait := attempt(UUID(str(job.subject_id))):
        raise slices.Deferred(wait)


def attempt(delivery_id: UUID) -> int:
    """Send it unless that is settled. Returns the seconds until the next attempt, or 0 for none."""
    with db.locked("delivery", delivery_id):
        delivery = AlertDelivery.objects.select_related("alert", "user").get(id=delivery_id)
        if delivery.status != DeliveryStatus.PENDING:
            return 0
        with translation.override(getattr(delivery.user, "language", "") or settings.LANGUAGE_CODE):
            outcome = channels.send(delivery, messages.compose(delivery))
        _record(delivery, outcome)
    if delivery.status != DeliveryStatus.PENDING:
        return 0
    job = Job.objects.filter(kind=queue.DELIVER_ALERT, subject_id=delivery_id)
    job.update(payload={queue.TOLD_TO_WAIT: bool(outcome.retry_after)})
    backoff: int = FIRST_RETRY_SECONDS * 2 ** (delivery.attempts - 1)
    return min(outcome.retry_after or backoff, LONGEST_WAIT_SECONDS)


def _record(delivery: AlertDelivery, outcome: channels.Outcome) -> None:
    delivery.status, delivery.error = outcome.status, outcome.error
    delivery.attempts += 1
    delivery.attempted_at = db.now()
    if delivery.status == DeliveryStatus.DELIVERED:
        delivery.delivered_at = delivery.attempted_at
    elif delivery.status == DeliveryStatus.PENDING and delivery.attempts >= MOST_ATTEMPTS:
        delivery.status = DeliveryStatus.FAILED
    delivery.save()
    context = {"kind": delivery.alert.kind, "channel": delivery.channel, "id": str(delivery.id)}
    if delivery.delivered_at:
        log.info("alert delivered", **context)
    else:
        log.warning("alert not delivered", status=delivery.status, error=delivery.error, **context)
    if delivery.status == DeliveryStatus.FAILED or (
        delivery.error and delivery.attempts >= FAILING_AFTER
    ):
        _report_failing(delivery)


def _report_failing(delivery: AlertDelivery) -> None:
    alert = delivery.alert
    if alert.kind == AlertKind.CHANNEL_FAILING:  # or two broken channels would report each other
        return
    others = [channel for channel in raising.BOTH_CHANNELS if channel != delivery.channel]
    tenants = [str(alert.tenant_id)] if delivery.user else []
    details = {"error": delivery.error, "tenants": tenants}
    raising.alert(AlertKind.CHANNEL_FAILING, delivery.channel, others, details=details)


def latest() -> dict[Channel, AlertDelivery | None]:
    """Each of the operator's channels, with the last delivery that was attempted on it."""
    attempted = AlertDelivery.objects.exclude(attempted_at=None).order_by("attempted_at")
    return {channel: attempted.filter(channel=channel).last() for channel in raising.BOTH_CHANNELS}
