import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from retention.audit import survey
from retention.management import packs
from retention.management.base import RetentionCommand, printable
from retention.sealing import verifying
from retention.sealing.verifying import Verified
from retention.tenants import lookup


class Command(RetentionCommand):
    help = "Check the audit log against its seals and the receipts, or check an inspection pack."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "pack", nargs="?", type=Path, metavar="DIR", help="a pack, to check with no database"
        )
        self.add_tenants_argument(parser)
        self.add_json_argument(parser)

    def needs_database(self, options: Mapping[str, Any]) -> bool:
        return options["pack"] is None

    def handle(self, *args: Any, **options: Any) -> None:
        if options["pack"] is None:
            self.live(options["tenant"], as_json=options["json"])
        elif options["tenant"] or options["json"]:
            raise CommandError(
                "--tenant and --json are for the live log, not a pack.", returncode=2
            )
        else:
            packs.check(options["pack"], self.stdout)

    def live(self, slugs: list[str] | None, *, as_json: bool) -> None:
        named = [tenant.id for tenant in lookup.several(slugs)] if slugs else []
        results = []
        for result in verifying.verify(named or survey.every_chain()):
            results.append(result)
            if not as_json:
                self.show(result)
        ok = not any(result.problems for result in results)
        if as_json:
            self.print_json({"ok": ok, "chains": {each.name: _as_json(each) for each in results}})
        if not ok:
            sys.exit(1)

    def show(self, result: Verified) -> None:
        finding = result.finding
        if result.problems:
            self.out.print(f"{result.name}: FAILED", style="bold red")
        else:
            sealed = f"sealed to entry {finding.sealed_to:,}" if result.newest else "no seal yet"
            verdict = "verified, with a fork" if finding.forks else "verified"
            self.out.print(
                f"{result.name}: {verdict}. Entries: {finding.entries:,} ({sealed})."
                f" Records compared with them: {result.records:,}."
            )
        for line in (*result.problems, *map(str, finding.forks)):
            self.out.print(f"  {printable(line)}")


def _as_json(result: Verified) -> dict[str, Any]:
    finding = result.finding
    return {
        "ok": not result.problems,
        "entries": finding.entries,
        "sealed_to": finding.sealed_to,
        "seal": result.newest and result.newest.object_name,
        "records": result.records,
        "first_bad_entry": (finding.fault and finding.fault.sequence) or None,
        "problems": result.problems,
        "forks": [fork._asdict() for fork in finding.forks],
    }
