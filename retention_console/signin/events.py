"""What follows from signing in and enrolling."""

import time
from typing import Any

from allauth.account.signals import user_logged_in
from allauth.mfa import signals
from allauth.mfa.models import Authenticator
from django.conf import settings
from django.dispatch import receiver
from django.http import HttpRequest

from retention.accounts import roles
from retention.models import User

# In the session: the id of the user who gave a code in it.
PROVED = "second_factor_of"
SIGNED_IN_AT = "signed_in_at"


def save_language(user: User, language: str | None) -> None:
    if language in dict(settings.LANGUAGES):
        User.objects.filter(id=user.id).update(language=language)


@receiver(user_logged_in)
def _signed_in(request: HttpRequest, user: User, **_more: Any) -> None:
    save_language(user, request.COOKIES.get(settings.LANGUAGE_COOKIE_NAME))
    request.session[SIGNED_IN_AT] = time.time()
    roles.note("signed_in", user, user)


@receiver(signals.authenticator_added)
def _enrolled(request: HttpRequest, user: User, authenticator: Any, **_more: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        request.session[PROVED] = str(user.id)
        roles.note("second_factor.enrolled", user, user)


@receiver(signals.authenticator_used)
def _gave_a_code(request: HttpRequest, user: User, authenticator: Any, **_more: Any) -> None:
    request.session[PROVED] = str(user.id)
    if authenticator.type == Authenticator.Type.RECOVERY_CODES:
        roles.note("recovery_code.used", user, user)


@receiver(signals.authenticator_reset)
def _renewed_codes(user: User, **_more: Any) -> None:
    roles.note("recovery_codes.renewed", user, user)


@receiver(signals.authentication_failed)
def _gave_a_wrong_code(user: User, **_more: Any) -> None:
    roles.note("second_factor.failed", user, None)
