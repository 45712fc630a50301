import argparse
from typing import Any

from retention.accounts import tokens
from retention.management.base import RetentionCommand
from retention.tenants.lookup import by_slug


class Command(RetentionCommand):
    help = "Make an API token. Prints its secret, which is never shown again."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="what will use it")
        owner = parser.add_mutually_exclusive_group(required=True)
        owner.add_argument("--tenant", metavar="SLUG", help="for this tenant alone")
        owner.add_argument("--operator", action="store_true", help="for every tenant")

    def handle(self, *args: Any, **options: Any) -> None:
        tenant = None if options["operator"] else by_slug(options["tenant"])
        token, secret = tokens.make(options["name"], tenant)
        self.stdout.write(secret)
        self.err.print(f"Keep it now: it is not stored. To end it: revoke_token {token.hint}")
