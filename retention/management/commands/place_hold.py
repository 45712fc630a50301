import argparse
import sys
from typing import Any
from uuid import UUID

from retention.classifier import Diverged
from retention.errors import Refused
from retention.holds import lookup, placing
from retention.management.base import RetentionCommand, day, printable
from retention.models import LegalHold, Receipt
from retention.storage.errors import StoreError
from retention.tenants.lookup import by_slug


class Command(RetentionCommand):
    help = "Keep receipts from being destroyed. Prints the hold's id; exit 0 means it is confirmed."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the tenant; all of it, unless narrowed")
        parser.add_argument("--reason", required=True)
        parser.add_argument("--from", dest="date_from", type=day, metavar="YYYY-MM-DD")
        parser.add_argument("--to", dest="date_to", type=day, metavar="YYYY-MM-DD")
        parser.add_argument(
            "--receipt", action="append", metavar="ID", help="an id or a reference; may be repeated"
        )
        self.add_noinput_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        tenant = by_slug(options["slug"])
        listed = lookup.receipts(tenant, options["receipt"] or [])
        hold = placing.place(
            tenant,
            options["reason"],
            date_from=options["date_from"],
            date_to=options["date_to"],
            receipt_ids=list(listed) or None,
        )
        self.stdout.write(str(hold.id))
        self.stdout.flush()
        try:
            placing.confirm_and_wait(hold)
        except Diverged as error:
            raise Refused(f"The hold is in force and fenced, but not confirmed. {error}") from error
        except StoreError as error:
            raise Refused(
                f"The hold is in force, but not yet confirmed, because the store failed: {error}"
                " The worker or the next run_sweep will confirm it."
            ) from error
        self.report(hold, listed)

    def report(self, hold: LegalHold, listed: dict[UUID, str]) -> None:
        receipts = Receipt.objects.filter(tenant=hold.tenant_id)
        covered = receipts.covered_by(hold.id)
        self.err.print(f"Confirmed. Receipts that it covers: {covered.count():,}.")
        if outside := receipts.due(hold.tenant_id).unheld().count():
            self.err.print(f"Receipts outside it that the next sweep will destroy: {outside:,}.")
        placed = set(hold.placements.values_list("receipt_id", flat=True))
        gone = [reference for key, reference in listed.items() if key not in placed]
        gone += placing.already_gone(hold).values_list("reference", flat=True)
        for reference in sorted(gone):
            self.err.print(f"Already gone: {printable(reference)}")
        if gone:
            sys.exit(1)
