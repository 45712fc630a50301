"""Carrying out a plan, as one import."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from django.db import transaction
from django.utils.translation import gettext as _

from retention import slices, store
from retention.audit import log
from retention.errors import Refused
from retention.intake import holds
from retention.intake.documents import Document, Outcome, Result
from retention.intake.planning import Entry, Plan
from retention.intake.storing import Intake, finish_pending
from retention.models import Clock, Import, Receipt, User

CHUNK_BYTES = 256 * 1024**2  # other intakes of the tenant may have to wait for a chunk
CHUNK_ROWS = 3000  # of objects that are locked already, and so cost the store nothing


@dataclass
class Report:
    batch: Import
    counts: Counter[Outcome] = field(default_factory=Counter)
    left: int = 0  # new rows that failed, were refused or were not reached
    recovered: int = 0  # left behind by other, interrupted intakes


def require_sound(plan: Plan) -> None:
    if count := plan.entries.problem_count:
        raise Refused(_("Problems found: %(count)s. Nothing was stored.") % {"count": f"{count:,}"})


def run(
    plan: Plan,
    actor: User | None = None,
    watch: Callable[[Entry, Result], None] = lambda entry, result: None,
    batch: Import | None = None,
) -> Report:
    """Store the plan's new rows, telling `watch` what became of each.

    Given a `batch`, it raises Deferred when its slice is over, and a later call adds to that batch.
    """
    require_sound(plan)
    holds.place(plan.tenant, plan.holds, actor)
    report = Report(batch or Import(tenant=plan.tenant, started_by=actor), plan.counts.copy())
    report.left = report.counts.pop(Outcome.NEW, 0)
    intake = Intake(plan.tenant, actor, report.batch) if report.left else None
    for chunk in _chunks(plan):
        if intake is None or slices.over():
            break
        results = intake.add([document for _entry, document in chunk], plan.files.open)
        for (entry, _document), result in zip(chunk, results, strict=True):
            report.counts[result.outcome] += 1
            report.left -= result.outcome not in (Outcome.FAILED, Outcome.REFUSED)
            watch(entry, result)
        if len(results) > 1 and all(result.outcome == Outcome.FAILED for result in results):
            break  # the store is down, and the rest would only say so again
    if batch and report.left:
        slices.give_way()
    _close(report, actor)
    if not report.left and not slices.over():
        report.recovered = finish_pending(plan.tenant)
    return report


def _chunks(plan: Plan) -> Iterator[list[tuple[Entry, Document]]]:
    chunk, size, writes, most = [], 0, 0, store.chunk_size()
    for entry in plan.entries:
        if document := entry.document:
            chunk.append((entry, document))
            size += 0 if document.place else document.content.size
            writes += bool(entry.lock or not document.place)
            if writes >= most or len(chunk) >= CHUNK_ROWS or size >= CHUNK_BYTES:
                yield chunk
                chunk, size, writes = [], 0, 0
    if chunk:
        yield chunk


@transaction.atomic
def _close(report: Report, actor: User | None) -> None:
    batch = report.batch
    if Import.objects.filter(id=batch.id).update(finished_at=Clock()):
        stored = Receipt.objects.filter(batch=batch).count()
        log.record(
            batch.tenant_id, "import.finished", batch.id, actor, stored=stored, left=report.left
        )
