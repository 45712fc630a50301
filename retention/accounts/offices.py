"""What becomes of a tenant when its officers withdraw. Call these under the "roles" lock.

The mark is the tenant's, not one officer's: of several who withdrew, any can revive it, and only
the last tombstone closes it. Any other change of status clears the mark, by trigger, so an
operator's own decision is never undone.
"""

from collections.abc import Collection, Iterator
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from retention import db
from retention.models import Membership, Role, Tenant, TenantStatus, User
from retention.tenants import editing

_OFFICERS = Membership.objects.filter(tenant=OuterRef("id"), role=Role.OFFICER)


def _run_by(user_ids: Collection[UUID]) -> QuerySet[Tenant]:
    return Tenant.objects.filter(Exists(_OFFICERS.filter(user__in=user_ids))).order_by("id")


def _each_locked(tenants: QuerySet[Tenant]) -> Iterator[Tenant]:
    """Those that still qualify once nobody else can change them."""
    for tenant in tenants:
        with db.locked("hold", tenant.id):
            qualifies = tenants.filter(id=tenant.id).exists()
        if qualifies:  # the lock lasts as long as the caller's transaction
            yield tenant


def left_without_officer(user: User) -> QuerySet[Tenant]:
    others = _OFFICERS.filter(user__deleted_at=None).exclude(user=user)
    return _run_by([user.id]).filter(~Exists(others), status=TenantStatus.ACTIVE)


def suspend(user: User, actor: User | None) -> None:
    for tenant in _each_locked(left_without_officer(user)):
        editing.set_tenant(tenant, status=TenantStatus.SUSPENDED, actor=actor)
        Tenant.objects.filter(id=tenant.id).update(suspended_by_withdrawal=True)


def waiting_for(user_ids: Collection[UUID]) -> QuerySet[Tenant]:
    return _run_by(user_ids).filter(suspended_by_withdrawal=True)


def revive(user: User, actor: User | None) -> None:
    for tenant in _each_locked(waiting_for([user.id])):
        editing.set_tenant(tenant, status=TenantStatus.ACTIVE, actor=actor)


def close(user_ids: Collection[UUID], actor: User | None) -> None:
    others = _OFFICERS.exclude(user__in=user_ids)
    for tenant in _each_locked(waiting_for(user_ids).filter(~Exists(others))):
        editing.set_tenant(tenant, status=TenantStatus.CLOSED, actor=actor)
