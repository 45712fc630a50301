"""What withdrawal needs beside the user's own row."""

from datetime import datetime, timedelta
from typing import ClassVar, Self

from django.conf import settings
from django.db import models
from django.db.models import Exists, OuterRef
from django.utils.translation import gettext_lazy as _

from retention.models.base import Clock, Record
from retention.models.holds import LegalHold
from retention.models.users import User

OVERDUE_AFTER = timedelta(hours=25)  # the daily run has had its turn by then


def grace() -> timedelta:
    return timedelta(days=settings.RETENTION_WITHDRAWAL_GRACE_DAYS)


def erasure_date(user: User) -> datetime | None:
    return user.deleted_at + grace() if user.deleted_at else None


def held() -> Exists:
    return Exists(LegalHold.objects.active().filter(account=OuterRef("pk")))


class ErasureQuerySet(models.QuerySet["Erasure"]):
    def pending(self) -> Self:
        return self.filter(deleted_at__isnull=False, tombstoned_at=None)

    def due(self, since: timedelta = timedelta()) -> Self:
        return self.pending().filter(~held(), deleted_at__lte=Clock() - (grace() + since))

    def overdue(self) -> Self:
        return self.due(OVERDUE_AFTER)


class Erasure(User):
    """A user, seen on the way from withdrawal to tombstone."""

    queue: ClassVar = ErasureQuerySet.as_manager()

    class Meta:
        proxy = True
        verbose_name = _("erasure")
        verbose_name_plural = _("erasures")


class UserSession(Record):
    """Whose a session is. Django's own table has that only inside its encoded data."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    session_key = models.CharField(max_length=40)

    class Meta:
        db_table = "user_sessions"
        constraints = (
            models.UniqueConstraint(name="user_sessions_once", fields=["user", "session_key"]),
        )


class ReturnLink(Record):
    """A link mailed to a withdrawn user: this id, signed, so the table alone opens nothing."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(db_default=Clock())

    class Meta:
        db_table = "return_links"
