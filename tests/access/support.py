import re
import time
from base64 import b32decode
from email import message_from_bytes, policy

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.test import Client

from retention.models import AuditEntry
from tests.alerts.support import kept_for
from tests.console.support import operator

PASSWORD = "a long enough phrase"


def with_password(user=None):
    user = user or operator()
    user.set_password(PASSWORD)
    user.save()
    return user


def code(secret, seconds_ahead=0):
    return TOTP(b32decode(secret), 6, SHA1(), 30).generate(time.time() + seconds_ahead).decode()


def sign_in(email, password=PASSWORD):
    return Client().post("/accounts/login/", {"login": email, "password": password}, follow=True)


def enrol(user):
    """The secret, and the page of recovery codes."""
    page = sign_in(user.email)
    secret = page.context["form"].secret
    return secret, page.client.post("/accounts/enrol/", {"code": code(secret)}, follow=True)


def at(response):
    return response.request["PATH_INFO"]


def mails(address):
    kept = (path.read_bytes() for path in kept_for(address))
    return [message_from_bytes(each, policy=policy.default).get_content() for each in kept]


def link_in(text):
    return re.search(r"/accounts/password/set/\S+", text)[0]


def set_password(link, password=PASSWORD):
    page = Client().get(link, follow=True)
    fields = {"new_password1": password, "new_password2": password}
    return at(page.client.post(at(page), fields, follow=True)) == "/accounts/login/"


def events(user):
    entries = AuditEntry.objects.filter(subject_id=user.id).order_by("occurred_at")
    return [entry.event.removeprefix("account.") for entry in entries]
