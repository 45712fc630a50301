import argparse
from typing import Any

from retention.accounts import credentials, roles
from retention.management.base import RetentionCommand
from retention.management.inviting import invite


class Command(RetentionCommand):
    help = "Void a locked-out user's second factor and password, and invite them again."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("email", metavar="EMAIL")
        self.add_noinput_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        user = roles.by_email(options["email"])
        self.confirm(f"{user.email} will be signed out, and lose their password and second factor.")
        credentials.reset_second_factor(user)
        self.out.print(f"Reset the password and second factor of {user.email}.")
        invite(self, user)
