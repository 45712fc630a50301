"""How a sweep looks on a terminal: its progress, its summary and its preview."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from django.utils import timezone
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.table import Table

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
    columns = ("Sweeping", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as progress:
        bar = progress.add_task("", total=None)

        def show(sweeps: Sequence[TenantSweep]) -> None:
            done, total = sum(each.done for each in sweeps), sum(each.total for each in sweeps)
            progress.update(bar, completed=done, total=total or None)

        yield show


def summary(console: Console, report: Report) -> None:
    counts = ("deleted", "skipped", "failed")
    table = Table(box=box.SIMPLE, show_edge=False, show_footer=len(report.tenants) > 1)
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
