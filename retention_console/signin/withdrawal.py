"""The pages on which people withdraw their own account, and come back to it."""

import time
from contextlib import suppress
from typing import Any

from allauth.account.decorators import reauthentication_required
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_required
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache

from retention import tasks
from retention.accounts import returning, roles, withdrawing
from retention.admin.requests import actor
from retention.errors import Refused
from retention.models import Erasure, User
from retention.outbox import queue
from retention_console.signin.events import PROVED
from retention_console.signin.views import AskByAddress

PROOF_SECONDS = 600
_PROOF = "returning"


@never_cache
@login_required
@reauthentication_required  # type: ignore[untyped-decorator]
def withdraw(request: HttpRequest) -> HttpResponse:
    user = actor(request)
    try:
        context: dict[str, object] = {"effect": withdrawing.effect(user)}
        if request.POST.get("choice") == "withdraw":
            withdrawing.withdraw(user, user)
            auth.logout(request)
            said = _("Your account is withdrawn. You can restore it until %(day)s.")
            return _to_sign_in(request, said % {"day": withdrawing.erasure_day(user)})
    except Refused as refusal:
        context = {"problem": str(refusal)}
    return render(request, "account/withdraw.html", context)


class AskForLink(AskByAddress):
    job_kind = queue.REQUEST_RETURN_LINK
    template_name = "account/return_ask.html"
    success_url = reverse_lazy("return_sent")

    def mail(self, email: str) -> None:
        with suppress(Refused):
            if job := returning.request_link(email):
                tasks.relay(Q(id=job.id))


def offer_choice(request: HttpRequest, user: User) -> HttpResponse:
    """For a withdrawn user who has just given their password and, outside the demo, their code."""
    if not settings.RETENTION_DEMO and request.session.get(PROVED) != str(user.id):
        return redirect(settings.LOGIN_URL)
    request.session.cycle_key()
    request.session[_PROOF] = {"user": str(user.id), "until": time.time() + PROOF_SECONDS}
    return redirect("return_choice")


@never_cache
def choose_after_sign_in(request: HttpRequest) -> HttpResponse:
    proof = request.session.get(_PROOF, {})
    fresh = proof.get("until", 0) > time.time()
    user = Erasure.queue.pending().filter(id=proof["user"]).first() if fresh else None
    return _choose(request, user, signs_in=True) if user else redirect(settings.LOGIN_URL)


@never_cache
def choose_after_link(request: HttpRequest, token: str) -> HttpResponse:
    """A mailbox is no way past the second factor, so this signs nobody in."""
    if user := returning.behind_link(token):
        return _choose(request, user, signs_in=False)
    return render(request, "account/return_expired.html", status=410)


def _choose(request: HttpRequest, user: User, *, signs_in: bool) -> HttpResponse:
    context: dict[str, Any] = {"email": user.email, "day": withdrawing.erasure_day(user)}
    choice = request.POST.get("choice")
    try:
        if choice == "restore":
            return _restored(request, returning.restore(user), signs_in=signs_in)
        if choice == "erase":
            returning.start_anew(user)
            auth.logout(request)
            said = _("Your old account is erased. Your new one has no role until you are invited.")
            return _to_sign_in(request, said)
    except Refused as refusal:
        context["problem"] = str(refusal)
    page = "return_anew" if choice == "anew" else "return_choice"
    return render(request, f"account/{page}.html", context)


def _restored(request: HttpRequest, user: User, *, signs_in: bool) -> HttpResponse:
    auth.logout(request)
    if not signs_in:
        return _to_sign_in(request, _("Your account is restored. Sign in as you did before."))
    auth.login(request, user)
    request.session[PROVED] = str(user.id)
    roles.note("signed_in", user, user)
    messages.success(request, _("Your account is restored."))
    return redirect(settings.LOGIN_REDIRECT_URL)


def _to_sign_in(request: HttpRequest, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect(settings.LOGIN_URL)
