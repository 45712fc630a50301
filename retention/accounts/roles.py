"""Giving and taking roles."""

from datetime import date
from typing import NamedTuple

from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from retention import db
from retention.audit import log
from retention.errors import Refused
from retention.models import Membership, Role, Tenant, TenantStatus, User

LONGEST_ADDRESS = 254


class Inspection(NamedTuple):
    """The receipts that an inspector may read, and their last day of access."""

    date_from: date
    date_to: date
    valid_until: date

    def check(self) -> None:
        if self.date_from > self.date_to:
            raise Refused(_("The range of receipts ends before it starts."))
        if self.valid_until < timezone.localdate(db.now()):
            raise Refused(_("The last day of access has already passed."))


def address(typed: str) -> str:
    email = typed.strip().lower()
    try:
        validate_email(email if len(email) <= LONGEST_ADDRESS and email.isprintable() else "")
    except ValidationError:
        raise Refused(_("%(text)r is not an email address.") % {"text": typed[:100]}) from None
    return email


def by_email(typed: str) -> User:
    if user := User.objects.filter(email=address(typed)).first():
        return user
    raise Refused(_("There is no user %(email)s.") % {"email": typed})


def refuse_withdrawn(user: User) -> None:
    if not user.is_active:
        raise Refused(_("That user has withdrawn."))


def add_operator(email: str, language: str, actor: User | None = None) -> User:
    with db.locked("roles", None):
        user = _found_or_made(email, language, actor)
        refuse_withdrawn(user)
        if not user.is_operator:
            _set_operator(user, True, actor)
    return user


def remove_operator(user: User, actor: User | None = None) -> None:
    # Under one lock, two operators can't remove each other at the same moment.
    with db.locked("roles", None):
        operators = User.objects.filter(is_operator=True)
        if not operators.filter(id=user.id).exists():
            raise Refused(_("That user is not an operator."))
        if not operators.filter(deleted_at=None).exclude(id=user.id).exists():
            raise Refused(_("The last operator can't be removed. Add another one first."))
        _set_operator(user, False, actor)


def add_member(
    email: str,
    language: str,
    tenant: Tenant,
    inspection: Inspection | None,
    actor: User | None = None,
) -> Membership:
    """Make someone an inspector, or with no inspection an officer, in place of any role there."""
    with db.locked("roles", None):
        user = _found_or_made(email, language, actor)
        refuse_withdrawn(user)
        return _grant(user, tenant, inspection, actor)


def invite_inspector(
    email: str, language: str, tenant: Tenant, inspection: Inspection, actor: User
) -> Membership:
    """What an officer may do. Nothing in its outcome tells whether the account existed."""
    with db.locked("roles", None):
        user = _found_or_made(email, language, actor)
        if user.memberships.filter(tenant=tenant).exclude(role=Role.INSPECTOR).exists():
            raise Refused(_("That person has another role here. Only an operator can change it."))
        return _grant(user, tenant, inspection, actor)


def change(membership: Membership, inspection: Inspection | None, actor: User) -> None:
    with db.locked("roles", None):
        refuse_withdrawn(membership.user)
        _grant(membership.user, membership.tenant, inspection, actor)


def widen(membership: Membership, inspection: Inspection, actor: User) -> None:
    with db.locked("roles", None):
        first, last, until = inspection
        covered = Membership.objects.filter(
            date_from__gte=first, date_to__lte=last, valid_until__lte=until, role=Role.INSPECTOR
        )
        if not covered.filter(id=membership.id).exists():
            raise Refused(_("This only widens access. To narrow it, end it and invite again."))
        _grant(membership.user, membership.tenant, inspection, actor)


def revoke(membership: Membership, actor: User | None = None) -> None:
    """Takes only the role that the caller saw, so ending an inspection never removes an officer."""
    with db.locked("roles", None):
        if not Membership.objects.filter(id=membership.id, role=membership.role).delete()[0]:
            raise Refused(_("That role has changed in the meantime."))
        tenant_id, user_id = membership.tenant_id, membership.user_id
        log.record(tenant_id, "account.role.revoked", user_id, actor, role=membership.role)


@transaction.atomic
def note(event: str, user: User, actor: User | None) -> None:
    """Log something that happened to an account. It belongs to no tenant."""
    log.record(None, f"account.{event}", user.id, actor)


def _found_or_made(email: str, language: str, actor: User | None) -> User:
    new = {"language": language, "password": make_password(None)}
    # The lock makes a withdrawal wait, or be seen.
    user, created = User.objects.select_for_update(no_key=True).get_or_create(
        email=address(email), defaults=new
    )
    if created:
        note("created", user, actor)
    return user


def _set_operator(user: User, is_operator: bool, actor: User | None) -> None:
    user.is_operator = is_operator
    user.save(update_fields=["is_operator"])
    event = "account.role.granted" if is_operator else "account.role.revoked"
    log.record(None, event, user.id, actor, role="operator")


def _grant(
    user: User, tenant: Tenant, inspection: Inspection | None, actor: User | None
) -> Membership:
    if tenant.status == TenantStatus.CLOSED:
        raise Refused(_("That tenant is closed, so a role in it would open nothing."))
    if inspection:
        inspection.check()
    days = inspection._asdict() if inspection else dict.fromkeys(Inspection._fields)
    fields = {"role": (Role.INSPECTOR if inspection else Role.OFFICER).value, **days}
    if unchanged := user.memberships.filter(tenant=tenant, **fields).first():
        return unchanged
    membership, _new = Membership.objects.update_or_create(fields, user=user, tenant=tenant)
    log.record(tenant.id, "account.role.granted", user.id, actor, **fields)
    return membership
