"""Django's database sessions, with an index of whose each one is."""

from collections.abc import Collection
from uuid import UUID

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends import db as backend
from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.db.models import Exists, OuterRef

from retention.models import UserSession

# allauth writes the address into a session as soon as the password is right, before the code.
_OWNER_KEYS = (SESSION_KEY, "account_authentication_methods_user")


class SessionStore(backend.SessionStore):
    @transaction.atomic
    def save(self, must_create: bool = False) -> None:
        super().save(must_create)
        owners = {self[key] for key in _OWNER_KEYS if key in self}
        rows = [UserSession(user_id=key, session_key=str(self.session_key)) for key in owners]
        UserSession.objects.bulk_create(rows, ignore_conflicts=True)


def end(user_ids: Collection[UUID]) -> None:
    theirs = UserSession.objects.filter(user__in=user_ids)
    Session.objects.filter(session_key__in=theirs.values("session_key")).delete()
    theirs.delete()


def purge_expired() -> None:
    """Sessions, and the counts behind the sign-in limits."""
    SessionStore.clear_expired()
    UserSession.objects.exclude(Exists(Session.objects.filter(pk=OuterRef("session_key")))).delete()
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM sign_in_limits WHERE expires < now()")
