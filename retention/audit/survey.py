"""Many chains against their newest seals at once. Only reads."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

from django.utils.translation import gettext as _

from retention.audit import seals, shelf
from retention.classifier import Diverged
from retention.models import Seal, Tenant

LISTERS = 16


def every_chain() -> list[UUID | None]:
    """The system's, each tenant's, and those that only the seals know."""
    sealed = shelf.sealed_tenants()  # first, or a tenant added meanwhile would look lost
    known = list(Tenant.objects.order_by("slug").values_list("id", flat=True))
    return [None, *known, *sorted(sealed.difference(known))]


def newest(chains: Sequence[UUID | None]) -> dict[UUID | None, Seal | Diverged | None]:
    copies = [shelf.recorded(tenant_id).first() for tenant_id in chains]
    with ThreadPoolExecutor(LISTERS) as pool:
        return dict(zip(chains, pool.map(_newest, chains, copies), strict=True))


def _newest(tenant_id: UUID | None, copy: Seal | None) -> Seal | Diverged | None:
    try:
        return shelf.newest(tenant_id, copy)
    except Diverged as unreadable:
        return unreadable


def is_lost(tenant_id: UUID | None) -> bool:
    return tenant_id is not None and not Tenant.objects.filter(id=tenant_id).exists()


def lost_tenant(tenant_id: UUID | None) -> Diverged:
    message = _("The seals know a tenant, %(id)s, that the database doesn't. Run review_restore.")
    return Diverged(message % {"id": tenant_id})


def disagreements(chains: Sequence[UUID | None]) -> dict[UUID | None, Diverged]:
    found = {}
    for tenant_id, last in newest(chains).items():
        try:
            if isinstance(last, Diverged):
                raise last
            if last and is_lost(tenant_id):
                raise lost_tenant(tenant_id)
            seals.require_agreement(last)
        except Diverged as error:
            found[tenant_id] = error
    return found
