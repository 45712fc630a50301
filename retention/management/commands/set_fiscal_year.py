import argparse
from functools import partial
from typing import Any

from retention.management.base import day
from retention.management.term_edits import TermEditCommand
from retention.models import Loss
from retention.tenants import derivation, shaping
from retention.tenants.lookup import by_slug


class Command(TermEditCommand):
    help = "Record a fiscal year's loss, filing extension or start, and extend its locks."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG")
        parser.add_argument("end", metavar="END", type=day, help="the year's last day, YYYY-MM-DD")
        parser.add_argument(
            "--start", type=day, metavar="YYYY-MM-DD", help="for a year of an unusual shape"
        )
        parser.add_argument("--loss", choices=Loss.values, help="a loss year is kept for 10 years")
        parser.add_argument(
            "--extension", type=int, metavar="MONTHS", help="of the filing deadline"
        )
        self.add_noinput_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        tenant = by_slug(options["slug"])
        edit = partial(
            shaping.set_fiscal_year,
            tenant,
            options["end"],
            starts_on=options["start"],
            loss=options["loss"],
            extension_months=options["extension"],
        )
        year = self.agree_and_edit(tenant, edit)
        for line in derivation.of_year(tenant, year) + derivation.of_delay(tenant, year):
            self.out.print(line)
        self.extend(tenant)
