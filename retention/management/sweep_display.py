"""How a sweep looks on a terminal: its progress, its summary and its preview."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from django.utils import timezone
from rich.console import Console

from retention.management import display
from retention.management.base import printable
from retention.sweep import preview
from retention.sweep.report import Report, TenantReport
from retention.sweep.tenant import Ending, TenantSweep

LISTED = 10
_ENDINGS = {
    Ending.BUSY: "busy: another sweep has it, and one more is queued",
    Ending.STOPPED: "stopped: the next run resumes",
}


@contextmanager
def progress_bar(console: Console) -> Iterator[Callable[[Sequence[TenantSweep]], None]]:
    with display.progress_bar(console, "Sweeping") as update:

        def show(sweeps: Sequence[TenantSweep]) -> None:
            done, total = sum(each.done for each in sweeps), sum(each.total for each in sweeps)
            update(completed=done, total=total or None)

        yield show


def summary(console: Console, report: Report) -> None:
    counts = ("deleted", "skipped", "failed")
    table = display.plain_table(show_footer=len(report.tenants) > 1)
    table.add_column("Tenant", "Total", overflow="fold")
    for count in counts:
        table.add_column(count.title(), f"{report.total(count):,}", justify="right")
    table.add_column("Result")
    for tenant in report.tenants:
        numbers = (f"{getattr(tenant, count):,}" for count in counts)
        table.add_row(tenant.slug, *numbers, _result(tenant))
    console.print(table, soft_wrap=False)
    if recovered := report.total("recovered"):
        console.print(f"{recovered:,} of the deleted were destroyed by a run that was interrupted.")
    if report.total("skipped"):
        console.print("Skipped receipts are due, but a hold or a lock keeps them.")


def _result(tenant: TenantReport) -> str:
    text = _ENDINGS.get(tenant.status, tenant.status.value)
    return text + (", after a stale checkpoint" if tenant.stale_checkpoint else "")


def foresight(console: Console, seen: preview.Preview, *, list_all: bool) -> None:
    count = seen.count(preview.Fate.DESTROY)
    total = sum(seen.counts.values())
    console.print(f"{seen.tenant.slug}: {count:,} of {total:,} would be destroyed", style="bold")
    doomed = preview.doomed(seen.tenant).order_by("retention_expires_at", "reference")
    for receipt in (doomed if list_all else doomed[:LISTED]).iterator() if count else ():
        expiry = timezone.localdate(receipt.retention_expires_at)
        dated = receipt.transaction_date or "no date"
        console.print(f"    {printable(receipt.reference)}  {dated}  expired {expiry}")
    if count > LISTED and not list_all:
        console.print(f"    and {count - LISTED:,} more, which --list shows")
    for fate, kept in seen.counts.items():
        if fate != preview.Fate.DESTROY:
            first = seen.next_expiry if fate == preview.Fate.TERM else None
            until = f" (the first ends {timezone.localdate(first)})" if first else ""
            console.print(f"  {kept:,} kept: {fate.label}{until}")
