"""Seals that the outbox owes: one tenant's, or the day's round of all the chains."""

from datetime import datetime
from uuid import UUID

from retention import db, slices, store
from retention.alerts import dead_letters
from retention.audit import log, seals, shelf, survey
from retention.classifier import Classifier, Diverged
from retention.models import Job, Seal, Tenant
from retention.outbox import queue, schedules
from retention.storage.errors import NotSent, PreconditionFailed, StoreError

AT_ONCE = 100


def run_job(job: Job) -> None:
    if job.tenant_id or job.subject_id:  # one chain: a tenant's, or that of a held account
        seals.seal(job.tenant_id)
    else:
        seal_moved()


def seal_moved() -> None:
    """Seal each chain whose head has moved, unless it has had a seal today."""
    began, today = db.now(), schedules.SCHEDULES[queue.SEAL].period()
    store.verified()
    chains, known = survey.every_chain(), {None, *Tenant.objects.values_list("id", flat=True)}
    # No sweep looks at these, so their alarm is raised here.
    for error in survey.disagreements([k for k in chains if not k or k not in known]).values():
        _report(None, error)
    owed = [key for key in chains if key in known and _owed(key, today)]
    for start in range(0, len(owed), AT_ONCE):
        slices.give_way()
        _seal_all(owed[start : start + AT_ONCE])
    dead_letters.clear(queue.SEAL, None, before=began)


def _owed(tenant_id: UUID | None, today: datetime) -> bool:
    last = shelf.recorded(tenant_id).defer("text").first()
    sequence, head = log.head(tenant_id)
    return (last.sealed_at < today and last.hash != head) if last else sequence > 0


def _seal_all(chains: list[UUID | None]) -> None:
    store.claimed()
    drafts = []
    for tenant_id, last in survey.newest(chains).items():
        try:
            if isinstance(last, Diverged):
                raise last
            said = seals.draft(tenant_id, last)
        except Diverged as error:
            _report(tenant_id, error)
        else:
            if isinstance(last, Seal) and said is last.said:
                seals.remember(last)
            else:
                drafts.append((tenant_id, said))
    for written in seals.write(drafts):
        if isinstance(written, NotSent):
            raise slices.Deferred
        if isinstance(written, StoreError) and not isinstance(written, PreconditionFailed):
            raise written


def _report(tenant_id: UUID | None, error: Diverged) -> None:
    """A tenant's is filed under its sweep, so that it closes with the next one that works."""
    work = queue.SWEEP if tenant_id else queue.SEAL
    dead_letters.record(work, tenant_id, {None: Classifier().classify(error)})
