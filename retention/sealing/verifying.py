"""The live chains against their seals, and the tables against the chains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain as joined
from typing import Any
from uuid import UUID

from retention import chain, db, proof, store
from retention.audit import keeps, seals, shelf, survey
from retention.classifier import Diverged
from retention.models import AuditEntry, Seal
from retention.sealing import digests

# The text's keys are sorted, so the columns spell all of it but the details in the middle.
_FIRST_MISQUOTED = """
    SELECT min(sequence) FROM audit_log WHERE {chain} AND NOT (
        format = {format}
        AND starts_with(text, '{{"actor":' || COALESCE('"' || actor_id || '"', 'null') || ',"at":"'
            || to_char(occurred_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US')
            || 'Z","details":')
        AND text LIKE '%%,"event":"' || replace(replace(event, '_', '\\_'), '%%', '\\%%')
            || '","id":"' || id || '","subject":"' || subject_id || '","tenant":'
            || COALESCE('"' || tenant_id || '"', 'null') || '}}'
    )"""


@dataclass(frozen=True)
class Verified:
    name: str
    finding: proof.Finding
    newest: Seal | None = None
    records: int = 0  # versions of receipts and final events, whose digests were checked
    problems: Sequence[str] = ()  # the first of each kind, the chain's own first


def verify(chains: Sequence[UUID | None]) -> Iterator[Verified]:
    """Each chain with its tenant's rows from one snapshot, taken after its seals were read."""
    store.verified()
    for tenant_id in chains:
        name = seals.label(tenant_id) if tenant_id else "(system)"
        try:
            if survey.is_lost(tenant_id):
                raise survey.lost_tenant(tenant_id)
            yield _verify(name, tenant_id)
        except Diverged as error:
            yield Verified(name, proof.Finding(0, 0, [], None), problems=[str(error)])


def _verify(name: str, tenant_id: UUID | None) -> Verified:
    copied = shelf.recorded(tenant_id).values_list("number", flat=True).first() or 0
    sealed = seals.read_all(tenant_id)
    newest = sealed[-1] if sealed else None
    with db.snapshot():
        finding = check_chain(tenant_id, sealed)
        records, fault = digests.check(tenant_id) if tenant_id else (0, None)
        lost = keeps.lost(newest) if newest else None
    problems = [each.message for each in (finding.fault, fault) if each]
    if newest and lost and replace(lost, history=False):
        problems.append(f"The database lacks a hold or a term that seal {newest.number} records.")
    numbers = {seal.number for seal in sealed}
    if missing := set(range(1, max([copied, *numbers]) + 1)) - numbers:
        problems.append(f"Seal {min(missing)} is missing from the store.")
    return Verified(name, replace(finding, fault=finding.fault or fault), newest, records, problems)


def check_chain(tenant_id: UUID | None, sealed: Sequence[Seal]) -> proof.Finding:
    where = f"tenant_id = '{tenant_id}'" if tenant_id else "tenant_id IS NULL"
    finding = proof.check(joined.from_iterable(_batches(tenant_id)), [s.said for s in sealed])
    misquoted = db.scalar(_FIRST_MISQUOTED.format(chain=where, format=chain.FORMAT))
    if misquoted is None or (finding.fault and finding.fault.sequence <= misquoted):
        return finding
    message = f"Entry {misquoted} was edited: its columns do not match its text."
    return replace(finding, fault=proof.Fault(misquoted, message))


def _batches(tenant_id: UUID | None) -> Iterator[list[Any]]:
    entries = AuditEntry.objects.filter(tenant=tenant_id).order_by("tenant_id", "sequence")
    query = entries.values_list("sequence", "text", "leaf", "hash").query
    return digests.batches(*query.sql_with_params())
