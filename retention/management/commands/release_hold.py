import argparse
from typing import Any

from retention import terms
from retention.holds import lookup, releasing
from retention.management.base import RetentionCommand


class Command(RetentionCommand):
    help = "Release a hold. The receipts that it kept past their term will be destroyed."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("id", metavar="ID", help="the id that place_hold printed")
        parser.add_argument("--reason", required=True)
        self.add_noinput_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        hold = lookup.hold(options["id"])
        releasing.require_releasable(hold)
        if hold.account_id:
            self.confirm("This hold will no longer keep the account from being erased.")
            releasing.release(hold, options["reason"])
            self.out.print("Released.")
            return
        self.confirm(_describe(releasing.effect(hold)))
        effect = releasing.release(hold, options["reason"])
        self.out.print(_describe(effect))
        if effect.delay and hold.released_at:
            moment = terms.shown_exactly(hold.released_at)
            self.out.print(f"It takes effect at {moment}. Until then: cancel_release {hold.id}")
        else:
            self.out.print("Released. A sweep of the tenant is queued.")


def _describe(effect: releasing.Effect) -> str:
    return (
        f"Receipts that will be destroyed: {effect.destroyed:,}."
        f" Kept by other holds: {effect.kept_by_other_holds:,}. Not yet due: {effect.not_due:,}."
    )
