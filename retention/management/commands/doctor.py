import argparse
from collections.abc import Mapping
from typing import Any

from django.conf import settings
from rich.text import Text

from retention import doctor
from retention.errors import Refused
from retention.management.base import RetentionCommand, printable

STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


class Command(RetentionCommand):
    help = "Check the database, the store, the alert channels and the worker. Changes nothing."

    def needs_database(self, options: Mapping[str, Any]) -> bool:
        """The embedded one has to be started. What is wrong with any other is a finding."""
        return bool(settings.EMBEDDED_POSTGRES)

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        self.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        checks = []
        for check in doctor.examine():
            checks.append(check)
            if not options["json"]:
                state = (f"{check.state:8}", STYLES[check.state])
                text = printable(f"{check.found} {check.advice}")
                self.out.print(Text.assemble(state, f"{check.key:18}", text))
        failed = [check.key for check in checks if check.state == doctor.State.FAILED]
        if options["json"]:
            self.print_json({"ok": not failed, "checks": [check._asdict() for check in checks]})
        if failed:
            raise Refused(f"Checks that failed: {', '.join(failed)}.")
