import argparse
from functools import partial
from typing import Any

from retention.errors import Refused
from retention.management.base import day
from retention.management.term_edits import TermEditCommand, summary, year_end
from retention.models import Tenant, TenantStatus
from retention.models.tenants import TermYears
from retention.tenants import editing
from retention.tenants.lookup import by_slug

MOVES = {
    "close": (TenantStatus.CLOSED, "end intake and logins; terms, holds and sweeps go on"),
    "reopen": (TenantStatus.ACTIVE, "undo --close"),
    "suspend": (TenantStatus.SUSPENDED, "stop intake and disposal"),
    "resume": (TenantStatus.ACTIVE, "undo --suspend"),
}


class Command(TermEditCommand):
    help = "Change a tenant, and extend the locks that the change calls for. No option: show it."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG")
        parser.add_argument("--name")
        parser.add_argument("--year-end", type=year_end, metavar="MM-DD", help="needs --from")
        parser.add_argument(
            "--from",
            dest="year_end_from",
            type=day,
            metavar="YYYY-MM-DD",
            help="the first day of the short year that the new year end makes",
        )
        parser.add_argument("--years", type=int, choices=TermYears.values, help="lengthen the term")
        parser.add_argument(
            "--require-approval",
            choices=["yes", "no"],
            help="whether disposal waits for an officer",
        )
        moves = parser.add_mutually_exclusive_group()
        for move, (_status, text) in MOVES.items():
            moves.add_argument(f"--{move}", action="store_true", help=text)
        self.add_noinput_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        tenant, approval = by_slug(options["slug"]), options["require_approval"]
        changes = {
            "name": options["name"],
            "year_end": options["year_end"],
            "year_end_from": options["year_end_from"],
            "term_years": options["years"],
            "status": self.status(tenant, options),
            "requires_approval": approval and approval == "yes",
        }
        if all(value is None for value in changes.values()):
            self.out.print(summary(tenant))
            return
        tenant = self.agree_and_edit(tenant, partial(editing.set_tenant, tenant, **changes))
        self.out.print(summary(tenant))
        if options["year_end"] or options["years"]:
            self.extend(tenant)

    def status(self, tenant: Tenant, options: dict[str, Any]) -> TenantStatus | None:
        if options["reopen"] and tenant.status == TenantStatus.SUSPENDED:
            raise Refused(f"{tenant.slug} is suspended, not closed. Use --resume.")
        if options["resume"] and tenant.status == TenantStatus.CLOSED:
            raise Refused(f"{tenant.slug} is closed, not suspended. Use --reopen.")
        return next((status for move, (status, _) in MOVES.items() if options[move]), None)
