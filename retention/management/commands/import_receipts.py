import argparse
import gc
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from retention import db, slices
from retention.errors import Refused
from retention.intake import importing, preview, reading
from retention.intake.documents import Outcome, Result
from retention.intake.planning import Entry, Plan
from retention.intake.terms import first_due
from retention.management.base import RetentionCommand, printable
from retention.management.display import progress_bar
from retention.management.signals import stopping_gracefully
from retention.models import Receipt
from retention.tenants.calendar import Calendar
from retention.tenants.lookup import by_slug

SKIPPED = {
    Outcome.SAME: "Already stored",
    Outcome.DIFFERS: "Already stored with other details",
    Outcome.DESTROYED: "Skipped as destroyed",
}


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Rows form no cycles, and searching them for some takes a fifth of a large import's time."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class Command(RetentionCommand):
    help = "Store the receipts that an index, folder or ZIP holds, locked until their term ends."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the tenant")
        parser.add_argument(
            "index", metavar="INDEX", type=Path, nargs="?", help="a CSV, TSV or XLSX file"
        )
        parser.add_argument(
            "--files", metavar="DIR_OR_ZIP", type=Path, help="the files (default: beside the index)"
        )
        parser.add_argument(
            "--reference-prefix", metavar="P", default="", help="put this before every reference"
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="change nothing; show each row's expiry"
        )
        self.add_noinput_argument(parser)

    @_collecting_seldom()
    def handle(self, *args: Any, **options: Any) -> None:
        tenant, index, files = by_slug(options["slug"]), options["index"], options["files"]
        if index and not files and (index.is_dir() or index.suffix.lower() == ".zip"):
            index, files = None, index
        with reading.plan(
            tenant,
            index,
            files or (index and index.parent),
            options["reference_prefix"],
            may_adopt=True,
            # An index may lie anywhere, above files that have nothing to do with it.
            search_subfolders=bool(files),
        ) as plan:
            self.describe(plan)
            for problem in plan.entries.problems():
                self.stderr.write(printable(str(problem)), style_func=str)
            importing.require_sound(plan)
            if options["dry_run"]:
                self.preview(plan)
            else:
                self.store(plan)

    def say(self, text: str) -> None:
        self.stdout.write(printable(text))  # rich would take longer over 500,000 lines than we do

    def tell(self, entry: Entry, text: str) -> None:
        self.say(f"Line {entry.line}, {entry.reference}: {text}")

    def describe(self, plan: Plan) -> None:
        self.say(preview.source(plan))
        for column in plan.columns if plan.index_name else ():
            self.say(f"Column {column.header}: {column.understood_as}")
        for line, text in plan.skipped:
            self.say(f"Line {line} is not a receipt: {text}")
        for name in plan.unnamed_files:
            self.say(f"No row names {name}")

    def preview(self, plan: Plan) -> None:
        for entry in plan.entries:
            values = preview.as_read(entry.document) if entry.document else []
            self.tell(entry, " | ".join([*values, preview.fate(entry)]))
        for line in preview.effect(plan):
            self.say(line)
        self.tally(plan.counts)
        self.say("Dry run: nothing was changed.")

    def tally(self, counts: Counter[Outcome]) -> None:
        for outcome, label in SKIPPED.items():
            if counts[outcome]:
                self.say(f"{label}: {counts[outcome]:,}.")

    def store(self, plan: Plan) -> None:
        if plan.counts[Outcome.DIFFERS] or plan.counts[Outcome.DESTROYED]:
            for entry in plan.entries:
                if entry.result.message:
                    self.tell(entry, entry.result.message)
        if plan.counts[Outcome.NEW] or plan.holds:
            self.confirm("\n".join(preview.effect(plan)))
        report = self.run_with_progress(plan)
        self.say(f"Receipts stored: {report.counts[Outcome.NEW]:,}.")
        if plan.holds:
            self.say(f"Holds placed: {len(plan.holds):,}.")
        if report.recovered:
            self.say(f"Finished for an earlier, interrupted import: {report.recovered:,}.")
        self.tally(report.counts)
        if report.left:
            self.err.print(f"Not stored: {report.left:,}. Run the same command again to finish.")
            sys.exit(1)
        self.foretell(plan, report)

    def run_with_progress(self, plan: Plan) -> importing.Report:
        def watch(entry: Entry, result: Result) -> None:
            update(advance=1)
            if result.message:
                self.err.print(printable(f"Line {entry.line}, {entry.reference}: {result.message}"))

        total = plan.counts[Outcome.NEW]
        with stopping_gracefully(), progress_bar(self.err, "Storing", total) as update:
            try:
                return importing.run(plan, watch=watch)
            except slices.Deferred as stopped:
                raise Refused("Stopped. Run the same command again to finish.") from stopped

    def foretell(self, plan: Plan, report: importing.Report) -> None:
        receipts = Receipt.objects.filter(tenant=plan.tenant)
        if report.counts[Outcome.NEW]:
            receipts = receipts.filter(batch=report.batch.id)
        if not (receipt := first_due(receipts)):
            return
        term = Calendar(plan.tenant).term_of(receipt)
        when = f"on {preview.day(term.due_at)}"
        if term.due_at <= db.now():
            held = receipts.filter(id=receipt.id).held().exists()
            when = "now, but a hold keeps it" if held else "now, so the next sweep may destroy it"
        self.say(f"The first to fall due is {receipt.reference}, {when}:")
        for line in term.explain().splitlines():
            self.stdout.write(f"  {printable(line)}")
