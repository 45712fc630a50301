"""Where allauth meets our users and our log."""

import time
from base64 import urlsafe_b64encode
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.adapter import DefaultMFAAdapter
from cryptography.fernet import Fernet, InvalidToken
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from retention.accounts import credentials, roles
from retention.models import User
from retention_console.signin.events import SIGNED_IN_AT
from retention_console.signin.withdrawal import offer_choice

_RECENT_SECONDS = 300
_UNSAID = {"account/messages/logged_in.txt", "account/messages/logged_out.txt"}


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_reauthentication_required(self, **purpose: Any) -> bool:
        """Someone who has only just signed in is not asked for their password again."""
        age = time.time() - self.request.session.get(SIGNED_IN_AT, 0)
        return bool(age > _RECENT_SECONDS and super().is_reauthentication_required(**purpose))

    def pre_login(self, request: HttpRequest, user: User, **_more: Any) -> None:
        """A withdrawn user goes on to the code like anyone else: a password is no proof."""

    def login(self, request: HttpRequest, user: User) -> None:
        if not user.is_active:
            raise ImmediateHttpResponse(offer_choice(request, user))
        super().login(request, user)

    def set_password(self, user: User, password: str) -> None:
        credentials.set_password(user, password)

    def authentication_failed(self, request: HttpRequest, **typed: str) -> None:
        if user := User.objects.filter(email=typed.get("email", "").lower()).first():
            roles.note("sign_in.failed", user, None)

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **more: Any
    ) -> None:
        if message_template not in _UNSAID:
            super().add_message(request, level, message_template, *args, **more)


class SecondFactorAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    """A copy of the database alone gives nobody a code."""

    def encrypt(self, text: str) -> str:
        return _cipher().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return _cipher().decrypt(encrypted_text).decode()
        except InvalidToken:
            raise ValidationError(
                _("The server's secret key has changed. Ask an operator to reset your sign-in.")
            ) from None


def _cipher() -> Fernet:
    return Fernet(urlsafe_b64encode(salted_hmac("second factor", "", algorithm="sha256").digest()))
