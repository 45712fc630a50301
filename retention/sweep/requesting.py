"""A sweep that a person asks for. The worker runs it."""

from django.db import transaction
from django.db.models import Q

from retention.audit import log
from retention.models import Tenant, User
from retention.outbox import queue


@transaction.atomic
def request(tenant: Tenant, actor: User) -> None:
    if not queue.waiting(Q(kind=queue.SWEEP, tenant=tenant)).exists():
        queue.enqueue(queue.SWEEP, tenant.id)
    log.record(tenant.id, "sweep.requested", tenant.id, actor)
