"""The mails of a withdrawal, each in its reader's language."""

import smtplib

from django.conf import settings
from django.template.loader import render_to_string
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from retention.accounts import outside
from retention.alerts import mail

RETURN_PATH = "accounts/return"
_SUBJECTS = {
    "withdrawn": _("Your account is withdrawn"),
    "return": _("Restore your account, or start anew"),
    "erased": _("Your account has been erased"),
}


def send(address: str, language: str, name: str, **context: object) -> None:
    context["return_page"] = f"{settings.RETENTION_BASE_URL}/{RETURN_PATH}/"
    with translation.override(language):
        subject = str(_SUBJECTS[name])
        body = render_to_string(f"account/mail/{name}.txt", context).strip() + "\n"
    try:
        mail.send(address, subject, body)
    except smtplib.SMTPRecipientsRefused as refusal:
        [(code, _text)] = refusal.recipients.values()
        kind = outside.Hopeless if code >= 500 else outside.Failure
        raise kind("Mail", f"SMTP {code} for the recipient", passing=code < 500) from None
    except smtplib.SMTPResponseException as refusal:
        code = refusal.smtp_code
        raise outside.Failure("Mail", f"SMTP {code}", passing=code < 500) from None
    except OSError as error:
        raise outside.Failure("Mail", type(error).__name__, passing=True) from None
    except ValueError:
        raise outside.Hopeless("Mail", "the address is malformed", passing=False) from None
