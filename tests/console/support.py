"""People to look at the console as, and a way to fill in its actions."""

from datetime import date, timedelta
from uuid import uuid4

from django.test import Client

from retention.models import Membership, User
from retention_console.signin.events import PROVED


def make_user(**fields):
    return User.objects.create(**{"email": f"{uuid4().hex[:8]}@example.com", **fields})


def operator():
    return make_user(is_operator=True)


def officer(*tenants):
    user = make_user()
    for tenant in tenants:
        Membership.objects.create(user=user, tenant=tenant, role="officer")
    return user


def inspector(tenant, date_from=date(2012, 4, 1), date_to=date(2013, 3, 31), user=None):
    user = user or make_user()
    Membership.objects.create(
        user=user,
        tenant=tenant,
        role="inspector",
        date_from=date_from,
        date_to=date_to,
        valid_until=date.today() + timedelta(days=30),  # noqa: DTZ011
    )
    return user


def signed_in(user):
    """A client past both the password and the second factor."""
    client = Client()
    client.force_login(user)
    session = client.session
    session[PROVED] = str(user.id)
    session.save()
    return client


def confirm(client, url, **fields):
    """Send an action's form, and again if that only showed its effect."""
    response = client.post(url, {"_step": "confirm", **fields})
    if response.status_code == 200 and response.context["step"] not in ("preview", "confirm"):
        response = client.post(url, {"_step": response.context["step"], **fields})
    return response
