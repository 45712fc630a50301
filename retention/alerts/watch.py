"""Looks for what raises no error of its own. Safe to run at any time, and from anywhere at once."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from retention import db
from retention.alerts import notices, orphans, raising
from retention.models import (
    DRILL_CAUSE,
    Alert,
    AlertKind,
    Clock,
    DeadLetter,
    LetterStatus,
    Orphan,
    OrphanStatus,
    Receipt,
    Tenant,
)
from retention.models.sweeps import unswept

DAY = timedelta(days=1)
UNSWEPT_AFTER = timedelta(hours=26)  # one night's sweep may end later than the last one did
STILL_RUNNING_WITHIN = timedelta(hours=1)


def watch() -> None:
    orphans.record(orphans.stale_checkpoints())
    _alert_on_unswept()
    _remind()
    notices.send_owed()


def long_unswept() -> Q:
    return unswept(db.now() - UNSWEPT_AFTER, STILL_RUNNING_WITHIN)


def _alert_on_unswept() -> None:
    owed_a_sweep = Receipt.objects.filter(stored_at__lt=Clock() - UNSWEPT_AFTER)
    late = [
        str(tenant.id)
        for tenant in Tenant.objects.filter(long_unswept())
        if owed_a_sweep.filter(tenant=tenant).exists()
    ]
    if late and not _recent().filter(kind=AlertKind.NO_SWEEP).exists():
        raising.alert(AlertKind.NO_SWEEP, "", details={"tenants": late})


def _remind() -> None:
    """What is still open a day after its last alert gets another."""
    letters = DeadLetter.objects.filter(status=LetterStatus.OPEN).exclude(cause=DRILL_CAUSE)
    for letter in letters.filter(~Exists(_recent().filter(letter=OuterRef("id")))):
        raising.about_letter(letter)
    told = _recent().filter(kind=AlertKind.ORPHANS).values("topic")
    untold = Orphan.objects.filter(status=OrphanStatus.OPEN).exclude(kind__in=told)
    for kind in untold.values_list("kind", flat=True).distinct():
        raising.alert(AlertKind.ORPHANS, kind)


def _recent() -> QuerySet[Alert]:
    return Alert.objects.filter(raised_at__gt=Clock() - DAY)
