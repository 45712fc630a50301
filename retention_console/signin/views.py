"""The views that allauth's own would not do for: those copy the address into a second table."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from allauth.account.forms import ResetPasswordForm
from allauth.account.views import PasswordResetView
from allauth.mfa.base.views import AuthenticateView
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.views import PasswordResetConfirmView
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views import i18n

from retention.accounts import credentials, invitations
from retention.models import User
from retention.outbox import queue
from retention_console.signin.events import save_language


class _AddressForm(ResetPasswordForm):  # type: ignore[misc]
    def save(self, request: HttpRequest, **_options: Any) -> None:
        """`AskByAddress` sends the link."""


class _ThenMail(HttpResponseRedirect):
    """Mails once the answer has left, so that its timing doesn't tell who has an account."""

    def __init__(self, url: str, mail: Callable[[], None]) -> None:
        super().__init__(url)
        self.mail = mail

    def close(self) -> None:
        try:
            self.mail()
        finally:
            super().close()


class AskByAddress(PasswordResetView):  # type: ignore[misc]
    """Mails a link to an address, and answers alike whether or not it has an account."""

    form_class = _AddressForm
    job_kind: ClassVar[str]  # does what `mail` does, for the user who is its subject

    def form_valid(self, form: Any) -> HttpResponse:
        response: HttpResponse = super().form_valid(form)
        if not isinstance(response, HttpResponseRedirect):
            return response
        email = form.cleaned_data["email"]
        if settings.RETENTION_TASKS_QUEUES:  # Cloud Run takes the CPU away once an answer has left
            invitations.owe_link(self.job_kind, email)
            return response
        return _ThenMail(response.url, partial(self.mail, email))

    def mail(self, email: str) -> None:
        raise NotImplementedError


class ResetPassword(AskByAddress):
    job_kind = queue.SEND_PASSWORD_LINK

    def mail(self, email: str) -> None:
        invitations.send_password_link(email)


class SetPassword(PasswordResetConfirmView):
    """Where a mailed link leads. It signs nobody in, so it is no way past the second factor."""

    template_name = "account/password_set.html"

    def get_user(self, uidb64: str) -> Any:
        user = super().get_user(uidb64)
        return user if user and user.is_active else None

    def form_valid(self, form: Any) -> HttpResponse:
        credentials.set_password(form.user, form.cleaned_data["new_password1"])
        logout(self.request)
        messages.success(self.request, _("Your password is set. Sign in with it."))
        return redirect(settings.LOGIN_URL)


class GiveCode(AuthenticateView):  # type: ignore[misc]
    def dispatch(self, request: HttpRequest) -> Any:
        # allauth takes a form without a code for a security key's, even when keys are off.
        if request.method == "POST" and "code" not in request.POST:
            return redirect(request.path)
        return super().dispatch(request)


def set_language(request: HttpRequest) -> HttpResponse:
    if isinstance(request.user, User):
        save_language(request.user, request.POST.get("language"))
    return i18n.set_language(request)
