"""Passwords and second factors. A link that sets a password is signed, and stored nowhere."""

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext as _

from retention.accounts import roles
from retention.errors import Refused
from retention.models import User

LINK_PATH = "accounts/password/set"


def link(user: User) -> str:
    """It signs the password's hash, so it dies as soon as any password is set or voided."""
    who = urlsafe_base64_encode(str(user.id).encode())
    token = default_token_generator.make_token(user)
    return f"{settings.RETENTION_BASE_URL}/{LINK_PATH}/{who}/{token}/"


@transaction.atomic
def set_password(user: User, password: str) -> None:
    user.set_password(password)
    user.save(update_fields=["password"])
    roles.note("password.set", user, user)


@transaction.atomic
def renew_invitation(user: User, actor: User | None = None) -> None:
    """Void the links sent so far."""
    _void_password(user, unless_set=True)
    roles.note("invitation.renewed", user, actor)


@transaction.atomic
def reset_second_factor(user: User, actor: User | None = None) -> None:
    """The password goes too, and so every session: or whoever knew it could enrol first."""
    _void_password(user)
    Authenticator.objects.filter(user=user).delete()
    roles.note("second_factor.reset", user, actor)


def _void_password(user: User, *, unless_set: bool = False) -> None:
    user.refresh_from_db(from_queryset=User.objects.select_for_update(no_key=True))
    roles.refuse_withdrawn(user)
    if unless_set and user.has_usable_password():
        raise Refused(_("That user has already accepted their invitation."))
    user.set_unusable_password()
    user.save(update_fields=["password"])
