"""Getting one message to a mailbox or to Slack.

Errors from either may quote the address, and a webhook's URL is its secret. So no exception leaves
this module: an outcome tells only an error's type or status code.
"""

import json
import smtplib
from html import escape
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from django.conf import settings
from django.template.loader import render_to_string

from retention.alerts import mail
from retention.alerts.messages import Message
from retention.models import AlertDelivery, Channel, DeliveryStatus, Role

WEBHOOK_TIMEOUT_SECONDS = 10


class Outcome(NamedTuple):
    status: DeliveryStatus  # PENDING: it failed, and is worth another attempt
    error: str = ""
    retry_after: int = 0


def send(delivery: AlertDelivery, message: Message) -> Outcome:
    try:
        if not (address := _address(delivery)):
            return Outcome(DeliveryStatus.UNCONFIGURED)
        if delivery.channel == Channel.BACKUP and address.startswith(("https://", "http://")):
            return _post(address, message)
        return _mail(address, message)
    except Exception as error:
        cause = getattr(error, "reason", None)  # urllib wraps what went wrong
        name = type(cause if isinstance(cause, Exception) else error).__name__
        return Outcome(DeliveryStatus.PENDING, name)


def _address(delivery: AlertDelivery) -> str | None:
    if user := delivery.user:
        office = user.live_memberships().filter(tenant=delivery.alert.tenant_id, role=Role.OFFICER)
        return user.email if user.is_active and office.exists() else None
    if delivery.channel == Channel.PRIMARY:
        return str(settings.RETENTION_ALERT_EMAIL)
    return str(settings.RETENTION_ALERT_BACKUP)


def _mail(address: str, message: Message) -> Outcome:
    body = render_to_string("alerts/mail.txt", {"message": message})
    try:
        sent = mail.send(address, message.subject, body)
    except smtplib.SMTPRecipientsRefused as refusal:
        [(code, _text)] = refusal.recipients.values()
    except smtplib.SMTPResponseException as refusal:
        code = refusal.smtp_code
    else:
        return Outcome(DeliveryStatus.DELIVERED if sent else DeliveryStatus.FILED)
    return Outcome(DeliveryStatus.FAILED if code >= 500 else DeliveryStatus.PENDING, f"SMTP {code}")


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


def _post(url: str, message: Message) -> Outcome:
    body = json.dumps(_for_slack(message)).encode()
    request = Request(url, body, {"Content-Type": "application/json"})  # noqa: S310 - http(s) only
    try:
        build_opener(_NoRedirects).open(request, timeout=WEBHOOK_TIMEOUT_SECONDS).close()
    except HTTPError as reply:
        reply.close()
        passing = reply.code in (408, 429) or reply.code >= 500
        wait = reply.headers.get("Retry-After", "")
        return Outcome(
            DeliveryStatus.PENDING if passing else DeliveryStatus.FAILED,
            f"HTTP {reply.code}",
            int(wait) if wait.isdecimal() else 0,
        )
    return Outcome(DeliveryStatus.DELIVERED)


def _for_slack(message: Message) -> dict[str, Any]:
    """Only our own link is markup."""
    text = render_to_string("alerts/text.txt", {"message": message}).strip()
    parts = [
        {"type": "plain_text", "text": escape(text, quote=False), "emoji": False},
        {"type": "mrkdwn", "text": f"<{escape(message.link, quote=False)}>", "verbatim": True},
    ]
    return {
        "text": escape(message.subject, quote=False),  # what a notification shows
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [{"type": "section", "text": part} for part in parts],
    }
