import argparse
from typing import Any
from uuid import UUID

from retention.errors import Refused
from retention.management.base import RetentionCommand, printable
from retention.models import Orphan
from retention.reconcile import findings, offers, prefixes, resolving
from retention.reconcile.findings import Resolution


class Command(RetentionCommand):
    help = "List the open orphans, show what can be done about one, or do it."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        actions = [action.value for action in resolving.ACTIONS]
        what = parser.add_mutually_exclusive_group()
        what.add_argument("id", nargs="?", type=UUID, metavar="ID", help="the orphan")
        parser.add_argument(
            "action", nargs="?", choices=actions, metavar="ACTION", help=", ".join(actions)
        )
        parser.add_argument("--note", default="", help="why; needed for every change")
        parser.add_argument("--prefix", default="", help="for ignore-prefix, if not the orphan's")
        what.add_argument("--ignore-prefix", metavar="PREFIX", help="ignore this from now on")
        what.add_argument("--watch-prefix", metavar="PREFIX", help="stop ignoring this")
        self.add_noinput_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        note = options["note"]
        if options["prefix"] and options["action"] != Resolution.IGNORE_PREFIX:
            raise Refused("--prefix goes only with the action ignore-prefix.")
        if options["ignore_prefix"] is not None:
            prefixes.ignore(options["ignore_prefix"], actor=None, note=note)
            self.out.print("Ignored from now on.")
        elif options["watch_prefix"] is not None:
            prefixes.watch(options["watch_prefix"], actor=None, note=note)
            self.out.print("No longer ignored.")
        elif not options["id"]:
            self.list_open()
        elif not (orphan := Orphan.objects.filter(id=options["id"]).first()):
            raise Refused(f"There is no orphan {options['id']}.")
        elif options["action"]:
            self.resolve(orphan, Resolution(options["action"]), note, options["prefix"])
        else:
            self.show(orphan)

    def list_open(self) -> None:
        found = findings.still_open().select_related("tenant").order_by("kind", "subject")
        if not found.exists():
            self.out.print("No orphan is open.")
        for orphan in found.iterator():
            self.stdout.write(printable(offers.line(orphan)))
        for prefix in prefixes.ignored():
            self.out.print(f"Ignored: {printable(prefix)}")

    def show(self, orphan: Orphan) -> None:
        self.out.print(printable(offers.line(orphan)))
        if orphan.closed_at:
            self.out.print(f"Resolved: {orphan.resolution}.")
        for offer in offers.offers(orphan):
            self.out.print(f"  {offer.action.value}: {offer.effect}")

    def resolve(self, orphan: Orphan, action: Resolution, note: str, prefix: str) -> None:
        offer = resolving.offered(orphan, action)
        prefixes.required_note(note)
        self.confirm(f"{printable(offers.describe(orphan))}\n{offer.effect}")
        extra = {"prefix": prefix} if prefix else {}
        after = resolving.ACTIONS[action](orphan, actor=None, note=note, **extra)
        if after.closed_at:
            self.out.print(f"Resolved: {after.resolution}.")
        else:
            self.out.print("Ignored from now on. The next reconcile counts this orphan again.")
