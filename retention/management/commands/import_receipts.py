import argparse
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

from django.utils import timezone
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from retention import db, slices
from retention.errors import Refused
from retention.intake import importing, planning
from retention.intake.documents import Outcome, Result
from retention.intake.files import Folder
from retention.intake.planning import Entry, Plan
from retention.intake.rows import csv_records
from retention.intake.terms import first_due
from retention.management.base import RetentionCommand, printable
from retention.management.signals import stopping_gracefully
from retention.models import Receipt
from retention.tenants.calendar import Calendar
from retention.tenants.lookup import by_slug

SKIPPED = {
    Outcome.SAME: "Already stored",
    Outcome.DIFFERS: "Already stored with other details",
    Outcome.DESTROYED: "Skipped as destroyed",
}


class Command(RetentionCommand):
    help = "Store the receipts that a CSV index lists, locked until their term ends."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the tenant")
        parser.add_argument("index", metavar="INDEX", type=Path, help="a UTF-8 CSV file")
        parser.add_argument(
            "--files", metavar="DIR", type=Path, help="where the files are (default: by the index)"
        )
        parser.add_argument(
            "--reference-prefix", metavar="P", default="", help="put this before every reference"
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="change nothing; show each row's expiry"
        )
        self.add_noinput_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        tenant, index, folder = by_slug(options["slug"]), options["index"], options["files"]
        if folder and not folder.is_dir():
            raise Refused(f"--files: {folder} is not a folder.")
        files = Folder(folder or index.parent)
        with planning.plan(tenant, csv_records(index), files, options["reference_prefix"]) as plan:
            for problem in plan.entries.problems():
                self.stderr.write(printable(str(problem)), style_func=str)
            importing.require_sound(plan)
            if plan.ignored_columns:
                self.say("Columns that are ignored: " + ", ".join(plan.ignored_columns))
            if options["dry_run"]:
                self.preview(plan)
            else:
                self.store(plan)

    def say(self, text: str) -> None:
        self.stdout.write(printable(text))  # rich would take longer over 500,000 lines than we do

    def tell(self, entry: Entry, text: str) -> None:
        self.say(f"Line {entry.line}, {entry.reference}: {text}")

    def preview(self, plan: Plan) -> None:
        for entry in plan.entries:
            self.tell(entry, _fate(entry))
        self.out.print(_effect(plan))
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
        if plan.counts[Outcome.NEW]:
            self.confirm(_effect(plan))
        report = self.run_with_progress(plan)
        self.say(f"Receipts stored: {report.counts[Outcome.NEW]:,}.")
        if report.recovered:
            self.say(f"Finished for an earlier, interrupted import: {report.recovered:,}.")
        self.tally(report.counts)
        if report.left:
            self.err.print(f"Not stored: {report.left:,}. Run the same command again to finish.")
            sys.exit(1)
        self.foretell(plan, report)

    def run_with_progress(self, plan: Plan) -> importing.Report:
        columns = ("Storing", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        progress = Progress(
            *columns, console=self.err, transient=True, disable=not self.err.is_terminal
        )
        bar = progress.add_task("", total=plan.counts[Outcome.NEW])

        def watch(entry: Entry, result: Result) -> None:
            progress.advance(bar)
            if result.message:
                self.err.print(printable(f"Line {entry.line}, {entry.reference}: {result.message}"))

        with stopping_gracefully(), progress:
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
        when = f"on {_day(term.due_at)}"
        if term.due_at <= db.now():
            held = receipts.filter(id=receipt.id).held().exists()
            when = "now, but a hold keeps it" if held else "now, so the next sweep may destroy it"
        self.say(f"The first to fall due is {receipt.reference}, {when}:")
        for line in term.explain().splitlines():
            self.stdout.write(f"  {printable(line)}")


def _day(moment: datetime) -> str:
    return str(timezone.localdate(moment))


def _fate(entry: Entry) -> str:
    if not (entry.document and entry.expires_at):
        return entry.result.message or "It is already stored."
    dated = entry.document.details.transaction_date or "no date"
    past = ", already past its term" if entry.past_term else ""
    return f"{dated}, expires {_day(entry.expires_at)}{past}"


def _effect(plan: Plan) -> str:
    new = plan.counts[Outcome.NEW]
    lines = [f"New receipts for {plan.tenant.slug}: {new:,}."]
    if plan.uploads:
        lines.append(f"Files to upload: {plan.uploads:,}.")
    if adopted := new - plan.uploads:
        lines.append(
            f"Objects to adopt: {adopted:,}. Locks to set or extend: {plan.locks_on_adopted:,}."
        )
    if plan.past_term:
        lines.append(
            f"Already past their term, and destroyed once their grace is over: {plan.past_term:,}."
        )
    if plan.last_expiry and plan.last_expiry > db.now():
        lines.append(
            f"The longest lock runs until {_day(plan.last_expiry)}. No lock can be shortened."
        )
    return "\n".join(lines)
