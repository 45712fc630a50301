import argparse
from typing import Any
from uuid import UUID

from django.db.models import Count, Max
from django.utils import timezone

from retention.alerts import causes, dead_letters
from retention.errors import Refused
from retention.management.base import RetentionCommand, printable
from retention.models import DRILL_CAUSE, DeadLetter, LetterStatus


class Command(RetentionCommand):
    help = "List the failures that wait for a person, or retry or dismiss one."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        actions = ["list", "retry", "dismiss"]
        parser.add_argument("action", nargs="?", choices=actions, default="list")
        parser.add_argument("id", nargs="?", metavar="ID", type=UUID, help="as list prints it")
        parser.add_argument("--note", default="", help="why it can be dismissed")
        parser.add_argument("--all", action="store_true", help="list closed ones too")
        self.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] == "list":
            return self._list(options["all"], options["json"])
        if not options["id"]:
            raise Refused(f"Name the dead letter: dead_letters {options['action']} ID")
        if not (letter := DeadLetter.objects.filter(id=options["id"]).first()):
            raise Refused(f"There is no dead letter {options['id']}.")
        if options["action"] == "retry":
            jobs = dead_letters.retry(letter, None)
            said = f"Jobs queued: {jobs:,}. The worker, or the next run_sweep, does them."
        else:
            dead_letters.dismiss(letter, options["note"], None)
            said = "Dismissed. If the cause comes back, it opens a new dead letter."
        return self.print_json(_summary(letter)) if options["json"] else self.out.print(said)

    def _list(self, closed_too: bool, as_json: bool) -> None:
        letters = DeadLetter.objects.exclude(cause=DRILL_CAUSE).order_by("first_seen_at")
        if not closed_too:
            letters = letters.filter(status=LetterStatus.OPEN)
        summaries = [_summary(letter) for letter in letters]
        if as_json:
            self.print_json({"dead_letters": summaries})
            return
        for each in summaries:
            self.out.print(f"{each['id']}  {each['status']}  {each['what']}", style="bold")
            self.out.print(
                f"  Cause:    {each['cause']} ({each['error_class']})\n"
                f"  Tenants:  {', '.join(each['tenants']) or 'none in particular'}\n"
                f"  Affected: {each['affected']:,}, first on {each['first_seen_at']:%F %R},"
                f" last on {each['last_seen_at']:%F %R %Z}\n"
                f"  Error:    {printable(each['error'] or '')}\n"
                f"  To do:    {each['to_do']}"
            )
        if not summaries:
            self.out.print("No dead letters." if closed_too else "No open dead letters.")


def _summary(letter: DeadLetter) -> dict[str, Any]:
    hits = letter.hits.all() if letter.closed_at else letter.hits.filter(cleared_at=None)
    slugs = hits.exclude(tenant=None).values_list("tenant__slug", flat=True).distinct()
    what, to_do = causes.of_letter(letter.cause)
    return {
        "id": letter.id,
        "status": letter.status,
        "cause": letter.cause,
        "error_class": letter.error_class,
        "what": what,
        "to_do": to_do,
        "tenants": sorted(slugs),
        **hits.aggregate(affected=Count("*"), error=Max("message")),
        "first_seen_at": timezone.localtime(letter.first_seen_at),
        "last_seen_at": timezone.localtime(letter.last_seen_at),
    }
