"""Raising an alert: rows and outbox jobs, written in the transaction that found the fault."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from retention import db
from retention.models import DRILL_CAUSE, Alert, AlertKind, Channel, DeadLetter, User
from retention.outbox import queue

BOTH_CHANNELS = (Channel.PRIMARY, Channel.BACKUP)


@transaction.atomic(savepoint=False)
def alert(
    kind: AlertKind, topic: str, to: Sequence[Channel | User] = BOTH_CHANNELS, **fields: object
) -> None:
    """Does nothing if this topic has had its alert today."""
    raised, new = Alert.objects.get_or_create(
        kind=kind, topic=topic, day=timezone.localdate(db.now()), defaults=fields
    )
    if not new:
        return
    for reader in to:
        channel, user = (Channel.OFFICER, reader) if isinstance(reader, User) else (reader, None)
        delivery = raised.deliveries.create(channel=channel, user=user)
        queue.enqueue(queue.DELIVER_ALERT, subject_id=delivery.id)


def about_letter(letter: DeadLetter) -> None:
    kind = AlertKind.DRILL if letter.cause == DRILL_CAUSE else AlertKind.DEAD_LETTER
    alert(kind, str(letter.id), letter=letter)
