import argparse
from typing import Any

from retention.holds import lookup, releasing
from retention.management.base import RetentionCommand


class Command(RetentionCommand):
    help = "Keep a hold whose release has not yet taken effect."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("id", metavar="ID", help="the hold's id")

    def handle(self, *args: Any, **options: Any) -> None:
        releasing.cancel(lookup.hold(options["id"]))
        self.out.print("The release is cancelled. The hold stays in force.")
