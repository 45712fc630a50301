import argparse
from typing import Any

from retention.management.base import RetentionCommand
from retention.management.term_edits import summary, year_end
from retention.models import TenantKind
from retention.models.tenants import TermYears
from retention.tenants import editing


class Command(RetentionCommand):
    help = "Add a company or a sole proprietor whose receipts are to be kept."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="lower-case letters, digits and hyphens")
        parser.add_argument("--name", required=True)
        parser.add_argument(
            "--year-end", type=year_end, metavar="MM-DD", help="always 12-31 for a sole proprietor"
        )
        parser.add_argument("--kind", choices=TenantKind.values, default="company")
        parser.add_argument(
            "--years",
            type=int,
            choices=TermYears.values,
            default=10,
            help="the term (default 10); it can be lengthened later, but never shortened",
        )
        self.add_noinput_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        tenant = editing.add_tenant(
            options["slug"],
            options["name"],
            options["year_end"],
            kind=TenantKind(options["kind"]),
            term_years=TermYears(options["years"]),
        )
        self.out.print(f"Added {summary(tenant)}")
