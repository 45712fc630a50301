"""A reconciliation, as steps that can stop after any page and carry on from there."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import islice
from uuid import UUID

from django.db.models import Count, Q, QuerySet

from retention import db, slices, store
from retention.models import (
    OWN_PREFIX,
    Job,
    Orphan,
    OrphanKind,
    Receipt,
    Reconciliation,
    SweepStatus,
    Tenant,
)
from retention.reconcile import entries, findings, hashing, merging, prefixes, receipts, strays
from retention.storage.errors import NotSent
from retention.sweep import checkpoint

BATCH = 1000
DEEP_BATCH = 200

Step = Callable[[str], Iterator[str]]  # from a cursor, to the cursor after each page


@dataclass
class Progress:
    """All that a run knows between two pages. A job keeps it in its payload."""

    run: str
    step: str = ""
    cursor: str = ""
    receipts: int = 0
    listed: int = 0
    hashed: int = 0
    healed: int = 0
    groups: dict[str, strays.Group] = field(default_factory=dict)


def open_orphans(tenants: Sequence[Tenant] = ()) -> QuerySet[Orphan]:
    return findings.still_open().filter(Q(tenant__in=tenants) if tenants else Q())


def run(
    tenants: Sequence[Tenant] = (),
    *,
    deep: bool = False,
    ignore: Sequence[str] = (),
    watch: Callable[[Progress], object] = lambda progress: None,
) -> Reconciliation:
    """With no tenants, the whole installation. `ignore` adds prefixes for this run alone."""
    ignore = [prefixes.checked(prefix) for prefix in ignore]
    store.verified()
    record = Reconciliation.objects.create(whole=not tenants, deep=deep)
    return _Run(record, Progress(str(record.id)), tenants, ignore).carry_on(watch)


def run_job(job: Job) -> None:
    """The daily run over the whole installation. Raises Deferred until it has finished."""

    def save(progress: Progress) -> None:
        job.payload = {**job.payload, "progress": asdict(progress)}
        Job.objects.filter(id=job.id).update(payload=job.payload)

    store.verified()
    if "progress" not in job.payload:
        save(Progress(str(Reconciliation.objects.create().id)))
    progress = Progress(**job.payload["progress"])
    record = Reconciliation.objects.get(id=progress.run)
    if not record.finished_at:
        _Run(record, progress, (), ()).carry_on(save)


class _Run:
    def __init__(
        self,
        record: Reconciliation,
        progress: Progress,
        tenants: Sequence[Tenant],
        ignore: Sequence[str],
    ) -> None:
        self.record, self.progress, self.tenants, self.ignore = record, progress, tenants, ignore
        self.skipped = (OWN_PREFIX, *ignore, *prefixes.ignored())

    def carry_on(self, watch: Callable[[Progress], object]) -> Reconciliation:
        progress = self.progress
        try:
            for name, step in sorted(self._steps().items()):
                if name >= progress.step:
                    for cursor in step(progress.cursor if name == progress.step else ""):
                        progress.step, progress.cursor = name, cursor
                        watch(progress)
                        slices.give_way()
                    progress.step, progress.cursor = f"{name} done", ""
                    watch(progress)
                    slices.give_way()
            return self._finish()
        except NotSent as stopping:
            raise slices.Deferred from stopping

    def _steps(self) -> dict[str, Step]:
        """Run in the order of their names, which a tenant added between slices can't upset."""
        steps: dict[str, Step] = {}
        if not self.tenants:
            steps["1 store"] = partial(self._compare, Q(), "")
        for tenant in self.tenants:
            own = strays.uploads_of(tenant.id)
            steps[f"1 store {tenant.id}"] = partial(self._compare, Q(tenant=tenant), own)
        checks = entries.checks()
        for tenant in self.tenants or Tenant.objects.all():
            for number, check in enumerate(checks):
                steps[f"2 log {tenant.id} {number}"] = partial(entries.scan, check, tenant.id)
            steps[f"3 orphans {tenant.id}"] = partial(self._revisit, tenant)
        return steps

    def _compare(self, among: Q, prefix: str, after: str) -> Iterator[str]:
        listing = merging.Listing(store.verified(), prefix, self.skipped, after)
        pairs = merging.pairs(among, iter(listing), after)
        while batch := list(islice(pairs, DEEP_BATCH if self.record.deep else BATCH)):
            self._compare_batch(batch, prefix)
            yield batch[-1].name

    def _compare_batch(self, batch: list[merging.Pair], prefix: str) -> None:
        self.progress.listed += sum(pair.obj is not None for pair in batch)
        self.progress.receipts += sum(pair.receipt is not None for pair in batch)
        batch = self._with_unlisted(batch, prefix)
        kept = [(p.receipt, p.obj) for p in batch if p.receipt and not p.gone]
        sound: list[Receipt] = []
        suspects: defaultdict[UUID, list[UUID]] = defaultdict(list)
        for receipt, obj in kept:
            if receipts.agrees(receipt, obj):
                sound.append(receipt)
            else:
                suspects[receipt.tenant_id].append(receipt.id)
        for receipt in self._rehash(sound) if self.record.deep else ():
            suspects[receipt.tenant_id].append(receipt.id)
        for tenant_id, ids in suspects.items():
            self.progress.healed += receipts.examine(tenant_id, ids, deep=self.record.deep)
        unowned = [p.obj for p in batch if p.obj and (p.gone or not p.receipt)]
        strays.tally(self.progress.groups, unowned)

    def _with_unlisted(self, batch: list[merging.Pair], prefix: str) -> list[merging.Pair]:
        """Receipts that lie where this run does not list are asked for by name."""
        unlisted = [
            pair.receipt
            for pair in batch
            if pair.receipt
            and (pair.name.startswith(self.skipped) or not pair.name.startswith(prefix))
        ]
        if not (found := receipts.objects_of(unlisted, live=True)):
            return batch
        return [p._replace(obj=found.get(p.receipt.id, p.obj)) if p.receipt else p for p in batch]

    def _rehash(self, sound: list[Receipt]) -> list[Receipt]:
        checksums = hashing.checksums(sound)
        self.progress.hashed += sum(checksum is not None for checksum in checksums.values())
        return [receipt for receipt in sound if checksums[receipt.id] != receipt.checksum]

    def _revisit(self, tenant: Tenant, after: str) -> Iterator[str]:
        """Look again at the open orphans that this run has not met: they may have healed."""
        self._check_checkpoint(tenant)
        unmet = open_orphans([tenant]).filter(last_seen_at__lt=self.record.started_at)
        unmet = unmet.exclude(receipt_id=None).order_by("id")
        while page := list((unmet.filter(id__gt=after) if after else unmet)[:DEEP_BATCH]):
            self.progress.healed += look_again(tenant.id, page, deep=self.record.deep)
            yield (after := str(page[-1].id))

    def _check_checkpoint(self, tenant: Tenant) -> None:
        if checkpoint.report_stale(tenant):
            return
        completed = tenant.sweep_runs.filter(status=SweepStatus.COMPLETED).order_by("-started_at")
        if (sweep := completed.first()) and sweep.finished_at:
            stale = Q(kind=OrphanKind.STALE_CHECKPOINT, tenant=tenant)
            self.progress.healed += findings.heal(stale, sweep.finished_at)

    def _seen_whole(self, prefix: str, reappeared: bool) -> bool:
        """Whether this run listed all that a group of strays could hold."""
        if self.tenants and prefix not in {strays.uploads_of(t.id) for t in self.tenants}:
            return False
        unseen = self.skipped[1:] if reappeared else self.ignore
        prefix = prefix.removesuffix(strays.ELSEWHERE)
        return not any(other.startswith(prefix) or prefix.startswith(other) for other in unseen)

    def _finish(self) -> Reconciliation:
        store.verified()  # a disk that was unmounted on the way lists nothing
        record, progress = self.record, self.progress
        healed = strays.settle(progress.groups, self._seen_whole, record.started_at)
        record.receipts, record.listed = progress.receipts, progress.listed
        record.hashed, record.healed = progress.hashed, progress.healed + healed
        counts = dict(open_orphans(self.tenants).values_list("kind").annotate(Count("id")))
        record.open_orphans = {kind: counts.get(kind, 0) for kind in OrphanKind.values}
        record.finished_at = db.now()
        record.save()
        return record


def look_again(tenant_id: UUID, orphans: Sequence[Orphan], *, deep: bool) -> int:
    """Bring orphans of one tenant's receipts up to date, and return how many had healed."""
    healed = 0
    named = [(orphan.kind, orphan.receipt_id) for orphan in orphans if orphan.receipt_id]
    if ids := {key for kind, key in named if kind in receipts.KINDS}:
        healed += receipts.examine(tenant_id, ids, deep=deep)
    if ids := {key for kind, key in named if kind == OrphanKind.ORPHAN_AUDIT_ROW}:
        healed += entries.examine(tenant_id, ids)
    return healed
