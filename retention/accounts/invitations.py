"""The mails about an account. A link to set a password goes to its owner's address alone."""

from datetime import timedelta

import structlog
from django.conf import settings
from django.template.loader import render_to_string
from django.utils import translation
from django.utils.translation import gettext as _

from retention.accounts import credentials
from retention.alerts import mail
from retention.models import Job, Membership, User
from retention.outbox import queue

logger = structlog.get_logger(__name__)


def invite(user: User, membership: Membership | None = None) -> bool:
    """Tell someone of their access, with a link if they have no password. False if mail failed."""
    link = "" if user.has_usable_password() else credentials.link(user)
    with translation.override(user.language):
        subject = _("You have access to the Retention Console")
        return _send(user, subject, "invitation", link=link, membership=membership)


def send_password_link(email: str) -> None:
    _send_link(User.objects.filter(email=email.lower()).first())


def owe_link(kind: str, email: str) -> None:
    """An unknown address gets a job too, so that the answer takes just as long."""
    user_id = User.objects.filter(email=email.lower()).values_list("id", flat=True).first()
    queue.enqueue(kind, subject_id=user_id)


def send_owed_link(job: Job) -> None:
    if job.subject_id:
        _send_link(User.objects.filter(id=job.subject_id).first())


def _send_link(user: User | None) -> None:
    if user and user.is_staff:
        with translation.override(user.language):
            subject = _("Set a new password for the Retention Console")
            _send(user, subject, "password", link=credentials.link(user))


def _send(user: User, subject: str, template: str, **context: object) -> bool:
    if not (user.is_active and user.email):
        return True
    days = timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT).days
    context |= {"console": settings.RETENTION_BASE_URL, "days": days}
    body = render_to_string(f"account/mail/{template}.txt", context).strip() + "\n"
    try:
        mail.send(user.email, subject, body)
    except OSError as error:
        # The server's own words may repeat the address.
        logger.error("account.mail_failed", user_id=str(user.id), error=type(error).__name__)
        return False
    return True
