"""The drill: a made-up failure takes the path of a real one, and a canary tests the store."""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from retention import db, slices
from retention.alerts import causes, dead_letters, delivering
from retention.alerts.canary import Canary, LockNotEnforced
from retention.audit import log
from retention.classifier import Classifier, Verdict
from retention.errors import Refused
from retention.models import (
    DRILL_CAUSE,
    AlertDelivery,
    Clock,
    DeadLetter,
    DeliveryStatus,
    Drill,
    ErrorClass,
    Job,
    LetterStatus,
    User,
)
from retention.outbox import queue
from retention.storage.errors import StoreError

DRILL, CANARY = "drill", "canary"  # the work that their dead letters name
RESUME_WITHIN = timedelta(hours=1)
LONGEST_INLINE_WAIT_SECONDS = 5
BUSY_SECONDS = 60


class DrillError(Exception):
    """The classifier has no rule for this."""


class Step(NamedTuple):
    name: str
    passed: bool
    detail: str


def run(actor: User | None = None) -> Iterator[Step]:
    """A new drill, a step at a time. It needs no worker."""
    with db.alone("drill", None) as won:
        if not won:
            raise Refused(_("Another drill is running."))
        yield from _steps(Drill.objects.create(), actor)


def run_scheduled() -> None:
    """This month's drill, unless there has been one. It carries on where it gave way."""
    with db.alone("drill", None) as won:
        if not won:
            raise slices.Deferred(BUSY_SECONDS)
        now = timezone.localtime(db.now())
        this_month = Drill.objects.filter(started_at__date__gte=now.date().replace(day=1))
        if this_month.exclude(finished_at=None).exists():
            return
        begun = this_month.filter(started_at__gt=now - RESUME_WITHIN).order_by("started_at").last()
        list(_steps(begun or Drill.objects.create(), None))


def _steps(drill: Drill, actor: User | None) -> Iterator[Step]:
    if not drill.letter_id:
        yield from _fail_on_purpose(drill)
    for delivery in AlertDelivery.objects.filter(alert=drill.alert_id).order_by("-channel"):
        if not delivery.attempts:
            _send_now(delivery)
            slices.give_way()
        yield _judge(delivery)
    yield from _test_the_store(drill)
    _send_what_it_found(drill)
    with transaction.atomic():
        drill.finished_at = db.now()
        drill.save()
        log.record(None, "system.drill.finished", drill.id, actor, canary=not drill.canary_error)


def _fail_on_purpose(drill: Drill) -> Iterator[Step]:
    try:
        raise DrillError("This is a drill: nothing is wrong.")
    except DrillError as error:
        verdict = Classifier(drill=str(drill.id)).classify(error)
    yield Step(_("Classifier"), verdict.error_class == ErrorClass.UNKNOWN, verdict.cause)
    # Opened and closed in one commit, so that no crash leaves it among the real ones.
    with transaction.atomic():
        dead_letters.record(DRILL, None, {drill.id: verdict._replace(cause=DRILL_CAUSE)})
        drill.letter = letter = DeadLetter.objects.get(cause=DRILL_CAUSE, status=LetterStatus.OPEN)
        drill.alert = letter.alerts.first()
        drill.save()
        dead_letters.clear(DRILL, None, before=db.now())
    letter.refresh_from_db()
    yield Step(_("Dead letter"), letter.closed_at is not None, str(letter.id))
    yield Step(_("Alert"), drill.alert is not None, str(drill.alert_id or ""))


def _send_now(delivery: AlertDelivery) -> None:
    """What does not get through now is left to the outbox."""
    wait = delivering.attempt(delivery.id)
    if 0 < wait <= LONGEST_INLINE_WAIT_SECONDS and not slices.stopping.wait(wait):
        wait = delivering.attempt(delivery.id)
    jobs = Job.objects.filter(kind=queue.DELIVER_ALERT, subject_id=delivery.id)
    if wait:
        jobs.update(run_after=Clock() + timedelta(seconds=wait))
    else:
        jobs.delete()
    delivery.refresh_from_db()


def _judge(delivery: AlertDelivery) -> Step:
    name = _("%(channel)s channel") % {"channel": delivery.get_channel_display()}
    detail = delivery.get_status_display() + (f" ({delivery.error})" if delivery.error else "")
    return Step(name, delivery.status == DeliveryStatus.DELIVERED, detail)


def _test_the_store(drill: Drill) -> Iterator[Step]:
    name, began = _("Canary kept while locked"), db.now()
    try:
        canary = Canary()
        if not drill.canary_refused_at:
            canary.see_deletion_refused()
            drill.canary_refused_at = db.now()
            drill.save()
        yield Step(name, True, _("The store refused to delete it"))
        name = _("Canary deleted afterwards")
        canary.delete_all()
    except (LockNotEnforced, StoreError) as error:
        if slices.stopping.is_set():
            raise slices.Deferred from error
        drill.canary_error = _report(error).message
        yield Step(name, False, drill.canary_error)
    else:
        drill.canary_deleted_at = db.now()
        dead_letters.clear(CANARY, None, before=began)
        yield Step(name, True, _("It is gone"))


def _report(error: Exception) -> Verdict:
    """This one is no exercise."""
    if isinstance(error, LockNotEnforced):
        verdict = Verdict(ErrorClass.PERMANENT, causes.LOCK_NOT_ENFORCED, str(error))
    else:
        verdict = Classifier(work=CANARY).classify(error)
    dead_letters.record(CANARY, None, {None: verdict})
    return verdict


def _send_what_it_found(drill: Drill) -> None:
    raised = AlertDelivery.objects.filter(alert__raised_at__gte=drill.started_at, user=None)
    for delivery in raised.filter(attempts=0):
        _send_now(delivery)
