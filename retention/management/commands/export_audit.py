import argparse
import shlex
import sys
from pathlib import Path
from typing import Any

from retention.exports import making
from retention.management.base import RetentionCommand, day, printable
from retention.management.display import progress_bar
from retention.models import Pack
from retention.packs import layout
from retention.tenants.lookup import by_slug

ABSENCES = {
    "missing": "is missing from the store",
    "altered": "no longer matches its checksum",
    "destroyed": "was destroyed while the pack was being made",
    "withheld": "was withheld while the pack was being made",
}


class Command(RetentionCommand):
    help = "Write a tenant's inspection pack: CSV files, originals, seals and a cover sheet."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the tenant")
        parser.add_argument(
            "--out", metavar="DIR", type=Path, required=True, help="a new or empty folder"
        )
        parser.add_argument("--from", metavar="D", type=day, help="only receipts dated from then")
        parser.add_argument("--to", metavar="D", type=day, help="only receipts dated until then")
        parser.add_argument("--no-originals", action="store_true", help="leave the documents out")

    def handle(self, *args: Any, **options: Any) -> None:
        pack, out = Pack(tenant=by_slug(options["slug"])), options["out"]
        pack.date_from, pack.date_to = options["from"], options["to"]
        pack.with_originals = not options["no_originals"]
        with progress_bar(self.err, "Originals") as update:
            absent = making.export(
                pack, out, lambda done, total: update(completed=done, total=total)
            )
        for name in pack.summary["columns"]:
            self.out.print(f"{name}.csv: {pack.summary['counts'][name]:,} rows")
        self.out.print(f"Originals: {pack.summary['counts']['originals'] - len(absent):,}")
        self.out.print(
            "Taken in {taken_in:,} {sign} still kept {kept:,} + destroyed {destroyed:,}"
            " + lost {lost:,}".format(
                sign="=" if making.balances(pack) else "≠", **pack.summary["balance"]
            )
        )
        self.out.print(f"Cover sheet: {out / layout.COVER}")
        self.out.print(f"Check it with: verify_audit {shlex.quote(str(out))}")
        for each in absent:
            self.err.print(printable(f"The original of {each.reference} {ABSENCES[each.absence]}."))
        if not pack.complete:
            self.err.print("The pack is incomplete, and its cover says why.")
            sys.exit(1)
