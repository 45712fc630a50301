from datetime import timedelta

from django.db.models import F

from retention import slices
from retention.alerts import dead_letters, delivering, mail
from retention.classifier import Verdict
from retention.models import Alert, AlertDelivery, DeadLetter, ErrorClass, Job
from retention.outbox import queue

DENIED = Verdict(ErrorClass.PERMANENT, "access_denied", "403")


def fail_sweep(*tenants):
    for tenant in tenants:
        dead_letters.record(queue.SWEEP, tenant.id, {None: DENIED})
    return DeadLetter.objects.get(status="open")


def deliver_all():
    """One turn for every delivery that is owed, due or not. Returns the waits asked for."""
    waits = []
    for job in Job.objects.filter(kind=queue.DELIVER_ALERT):
        try:
            delivering.deliver(job)
        except slices.Deferred as deferred:
            waits.append(deferred.seconds)
        else:
            job.delete()
    return waits


def statuses(kind="dead_letter"):
    return dict(AlertDelivery.objects.filter(alert__kind=kind).values_list("channel", "status"))


def kinds():
    return sorted(Alert.objects.values_list("kind", flat=True))


def age_alerts(days):
    for alert in Alert.objects.order_by("day"):
        earlier = {name: F(name) - timedelta(days=days) for name in ("day", "raised_at")}
        Alert.objects.filter(id=alert.id).update(**earlier)


def kept_for(address):
    """The mail to this address that was kept as files, oldest first."""
    return sorted(mail._folder(address).glob("*.eml"))
