"""What a sweep did, for the command that ran it."""

from dataclasses import dataclass
from typing import Self

from retention.models import SweepRun
from retention.sweep.tenant import Ending, TenantSweep


@dataclass(frozen=True)
class TenantReport:
    slug: str
    status: Ending
    deleted: int
    recovered: int  # of the deleted, those that an interrupted run had already destroyed
    skipped: int
    failed: int
    stale_checkpoint: bool
    error: str

    @classmethod
    def of(cls, sweep: TenantSweep) -> Self:
        # There are several when a lost connection made it start again. Each sees the same stayers.
        runs = list(SweepRun.objects.filter(id__in=sweep.runs).order_by("started_at"))
        return cls(
            slug=sweep.tenant.slug,
            status=sweep.ending,
            deleted=sum(run.deleted for run in runs),
            recovered=sum(run.recovered for run in runs),
            skipped=runs[-1].skipped if runs else 0,
            failed=runs[-1].failed if runs else 0,
            stale_checkpoint=sweep.stale,
            error=sweep.error,
        )

    @property
    def clean(self) -> bool:
        return self.status == Ending.COMPLETED and not self.failed and not self.stale_checkpoint


@dataclass(frozen=True)
class Report:
    tenants: list[TenantReport]
    failed_jobs: int = 0

    def total(self, count: str) -> int:
        return sum(getattr(tenant, count) for tenant in self.tenants)

    @property
    def clean(self) -> bool:
        return all(tenant.clean for tenant in self.tenants) and not self.failed_jobs

    def problems(self) -> list[str]:
        found = list(dict.fromkeys(tenant.error for tenant in self.tenants if tenant.error))
        if failed := self.total("failed"):
            found.append(f"Receipts that failed: {failed:,}. See the dead letters and orphans.")
        if self.failed_jobs:
            found.append(f"Owed jobs that failed, and will be tried again: {self.failed_jobs:,}.")
        return found
