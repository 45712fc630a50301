"""The host service's users, with the ids that their erasure will need."""

from collections.abc import Mapping, Sequence

from django.contrib.auth.hashers import make_password
from django.utils.translation import gettext as _

from retention import db
from retention.accounts import errands, roles, withdrawing
from retention.audit import log
from retention.errors import Refused
from retention.models import Membership, Role, Tenant, User

Details = Mapping[str, str | None]  # by the name of a user's field


class AddressTaken(Refused):
    pass


class IdentityUnavailable(Refused):
    pass


def require_bindable(uid: str, user: User | None = None) -> None:
    """Call under the "roles" lock. A uid moves from row to job, so they are read in that order."""
    holder = User.objects.filter(firebase_uid=uid).first()
    if holder and holder != user:
        raise IdentityUnavailable(_("That Firebase identity belongs to another account."))
    if errands.is_doomed(uid):
        raise being_deleted()


def being_deleted() -> IdentityUnavailable:
    return IdentityUnavailable(
        _("That Firebase identity is being deleted. Sign in to Firebase afresh once it is gone.")
    )


def register(
    email: str, details: Details, tenants: Sequence[Tenant] = (), actor: User | None = None
) -> tuple[User, bool]:
    """The user, and whether they are new. Repeating it with the same Firebase uid is harmless."""
    email, uid = roles.address(email), details.get("firebase_uid")
    with db.locked("roles", None):
        if known := User.objects.filter(email=email).first():
            if known.is_active and uid and known.firebase_uid == uid:
                return known, False
            raise AddressTaken(_("That address has an account."))  # withdrawn or not, alike
        if uid:
            require_bindable(uid)
        user = User.objects.create(email=email, password=make_password(None), **details)
        for tenant in sorted(set(tenants), key=lambda tenant: tenant.id):
            Membership.objects.create(user=user, tenant=tenant, role=Role.MEMBER)
            log.record(tenant.id, "account.role.granted", user.id, actor, role=Role.MEMBER.value)
        roles.note("created", user, actor)
    return user, True


def change(user: User, details: Details, actor: User | None = None) -> None:
    with db.locked("roles", None):
        user.refresh_from_db(from_queryset=withdrawing.locked_row())
        roles.refuse_withdrawn(user)
        changed = {name: value for name, value in details.items() if getattr(user, name) != value}
        if uid := changed.get("firebase_uid"):
            require_bindable(uid)
        if changed:
            User.objects.filter(id=user.id).update(**changed)
            user.refresh_from_db()
            log.record(None, "account.changed", user.id, actor, fields=sorted(changed))
