"""The live chains against their seals, and the tables against the chains."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain as joined
from uuid import UUID

from django.db.models import TextField
from django.db.models.expressions import RawSQL

from retention import chain, db, proof, store
from retention.audit import keeps, seals, shelf, survey
from retention.classifier import Diverged
from retention.models import AuditEntry, Seal
from retention.sealing import digests

# The text's keys are sorted, so the columns spell all of it but the details in the middle.
_COLUMNS_MATCH = f"""(
    format = {chain.FORMAT}
    AND starts_with(text, concat(
        '{{"actor":', COALESCE('"' || actor_id || '"', 'null'), ',"at":"',
        to_char(occurred_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US'), 'Z","details":'
    ))
    AND text LIKE concat(
        '%%,"event":', replace(replace(to_json(event)::text, '_', '\\_'), '%%', '\\%%'),
        ',"id":"', id, '","subject":"', subject_id, '","tenant":',
        COALESCE('"' || tenant_id || '"', 'null'), '}}'
    )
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
    sealed = shelf.read_all(tenant_id)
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
    # Postgres compares the columns while we hash. Where they differ, it spoils the entry's leaf.
    entries = AuditEntry.objects.filter(tenant=tenant_id).order_by("tenant_id", "sequence")
    leaf = RawSQL(f"CASE WHEN {_COLUMNS_MATCH} THEN leaf ELSE '' END", [], TextField())  # noqa: S611
    rows = entries.annotate(checked=leaf).values_list("sequence", "text", "checked", "hash")
    with closing(digests.batches(*rows.query.sql_with_params())) as batches:
        finding = proof.check(joined.from_iterable(batches), [seal.said for seal in sealed])
    if finding.fault and rows.filter(sequence=finding.fault.sequence, checked="").exists():
        message = f"Entry {finding.fault.sequence} was edited: its columns do not match its text."
        return replace(finding, fault=finding.fault._replace(message=message))
    return finding
