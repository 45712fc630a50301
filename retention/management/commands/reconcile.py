import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.progress import TextColumn

from retention import slices
from retention.errors import Refused
from retention.management import display
from retention.management.base import RetentionCommand, printable
from retention.management.signals import stopping_gracefully
from retention.models import Orphan, OrphanKind, Receipt, Reconciliation, Tenant
from retention.reconcile import offers, runner
from retention.tenants import lookup

SHOWN = 10
MOST_IN_JSON = 1000


class Command(RetentionCommand):
    help = "Compare the database, the store and the log, and record what disagrees."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        self.add_tenants_argument(parser)
        parser.add_argument("--deep", action="store_true", help="also re-hash every object")
        parser.add_argument(
            "--ignore-prefix",
            action="append",
            metavar="PREFIX",
            help="look for no strays under this, in this run; may be repeated",
        )
        self.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        tenants = lookup.several(options["tenant"]) if options["tenant"] else []
        ignore = options["ignore_prefix"] or []
        try:
            with stopping_gracefully(), self.progress_bar(tenants) as watch:
                record = runner.run(tenants, deep=options["deep"], ignore=ignore, watch=watch)
        except slices.Deferred:
            raise Refused("Stopped before the end. What was found so far is recorded.") from None
        found = runner.open_orphans(tenants).select_related("tenant").order_by("kind", "subject")
        if options["json"]:
            self.print_json(_as_json(record, list(found[:MOST_IN_JSON])))
        else:
            self.summary(record, list(found[:SHOWN]))
        if any(record.open_orphans.values()):
            sys.exit(1)

    @contextmanager
    def progress_bar(self, tenants: list[Tenant]) -> Iterator[Callable[[runner.Progress], None]]:
        receipts = Receipt.objects.filter(tenant__in=tenants) if tenants else Receipt.objects
        total = receipts.count() if self.err.is_terminal else None
        doing_what = TextColumn("{task.description}")
        with display.progress_bar(self.err, "Reconciling", total, doing_what) as update:

            def show(progress: runner.Progress) -> None:
                doing = f"{progress.listed:,} listed" if progress.step < "2" else "reading the log"
                update(completed=progress.receipts, description=f"receipts, {doing}")

            yield show

    def summary(self, record: Reconciliation, first: list[Orphan]) -> None:
        hashed = f", {record.hashed:,} re-hashed" if record.deep else ""
        self.out.print(
            f"{record.receipts:,} receipts checked, {record.listed:,} objects listed{hashed}."
        )
        table = display.plain_table("Orphans")
        table.add_column("Open", justify="right")
        for kind in OrphanKind:
            count = record.open_orphans[kind]
            table.add_row(str(kind.label), f"{count:,}", style="red" if count else None)
        self.out.print(table, soft_wrap=False)
        if record.healed:
            self.out.print(f"Healed and closed: {record.healed:,}.")
        for orphan in first:
            self.out.print(printable(offers.line(orphan)))
        if (total := sum(record.open_orphans.values())) > len(first):
            self.out.print(f"And {total - len(first):,} more, which resolve_orphan lists.")
        self.out.print("resolve_orphan ID shows what can be done." if total else "Nothing is open.")


def _as_json(record: Reconciliation, found: list[Orphan]) -> dict[str, Any]:
    counts = ("deep", "receipts", "listed", "hashed", "healed")
    return {
        **{name: getattr(record, name) for name in counts},
        "open": sum(record.open_orphans.values()),
        "by_kind": record.open_orphans,
        "orphans": [
            {
                "id": orphan.id,
                "kind": orphan.kind,
                "tenant": orphan.tenant.slug if orphan.tenant else None,
                "subject": orphan.subject,
                "details": orphan.details,
            }
            for orphan in found
        ],
    }
