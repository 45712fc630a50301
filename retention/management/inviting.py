"""How a command hands over an invitation."""

from retention.accounts import credentials, invitations
from retention.alerts import mail
from retention.errors import Refused
from retention.management.base import RetentionCommand
from retention.models import Membership, User


def invite(command: RetentionCommand, user: User, membership: Membership | None = None) -> None:
    """Where no mail arrives, print the link: or a first operator could never get in."""
    sent = invitations.invite(user, membership)
    if sent and mail.leaves_the_machine():
        command.out.print(f"Mailed {user.email}.")
    elif user.has_usable_password():
        command.out.print("They sign in with the password that they already have.")
    else:
        command.out.print(f"Give them this link, to set a password:\n{credentials.link(user)}")
    if not sent:
        raise Refused("The change is saved, but the mail could not be sent. Check EMAIL_URL.")
