import argparse
from typing import Any

from retention.accounts import tokens
from retention.errors import Refused
from retention.management.base import RetentionCommand
from retention.models import ApiToken


class Command(RetentionCommand):
    help = "Revoke an API token. Its next request is refused."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "hint", metavar="START", help=f"the token's first {tokens.HINT_LENGTH} characters"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        hint = options["hint"][: tokens.HINT_LENGTH]
        found = list(ApiToken.objects.filter(hint=hint)) if hint.isprintable() else []
        if len(found) != 1:
            raise Refused(f"{len(found)} tokens begin with {hint}. The console lists them all.")
        tokens.revoke(found[0])
        self.out.print(f"Revoked: {found[0].name}")
