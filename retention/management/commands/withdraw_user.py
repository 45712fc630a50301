import argparse
from typing import Any

from django.db.models import Q

from retention import tasks
from retention.accounts import errands, offices, roles, withdrawing
from retention.errors import Refused
from retention.management.base import RetentionCommand


class Command(RetentionCommand):
    help = "Withdraw a user's account. It is erased once the grace has passed."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("email", metavar="EMAIL")
        self.add_noinput_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        user = roles.by_email(options["email"])
        if user.is_active:
            self.confirm("\n".join(withdrawing.effect(user)))
        done = "is withdrawn" if withdrawing.withdraw(user) else "had already withdrawn"
        self.out.print(f"{user.email} {done}. Erasure from: {withdrawing.erasure_day(user)}.")
        for tenant in offices.waiting_for([user.id]):
            self.out.print(f"{tenant.slug} is suspended, for want of an officer.")
        if tasks.relay(errands.JOBS & Q(subject_id=user.id)):
            raise Refused("The mail or the Firebase deletion failed, and stays owed.")
