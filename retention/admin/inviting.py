"""What the pages of users and of memberships share."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponseRedirect
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _

from retention.accounts import invitations, roles
from retention.admin.actions import Action, Data
from retention.admin.forms import ConsoleForm, DayField
from retention.alerts import mail
from retention.errors import Refused
from retention.models import Membership, User

DAYS = roles.Inspection._fields


class PersonForm(ConsoleForm):
    email = forms.EmailField(label=_("Email address"), max_length=roles.LONGEST_ADDRESS)
    language = forms.ChoiceField(
        label=_("Language of the invitation"), choices=settings.LANGUAGES, initial=get_language
    )


class InspectionForm(ConsoleForm):
    date_from = DayField(label=_("Receipts from"))
    date_to = DayField(label=_("Receipts to"))
    valid_until = DayField(label=_("Last day of access"))


class OptionalInspectionForm(InspectionForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in DAYS:
            self.fields[name].required = False
            self.fields[name].help_text = _("For an inspector only.")


def inspection(data: Data) -> roles.Inspection:
    if not all(data[name] for name in DAYS):
        raise Refused(_("An inspector needs a range of receipts and a last day of access."))
    return roles.Inspection(*(data[name] for name in DAYS))


def invite(
    action: Action, user: User, membership: Membership | None = None
) -> HttpResponseRedirect:
    """No page ever shows the link, and the answer is the same for a new and a known address."""
    if not invitations.invite(user, membership):
        level, text = messages.ERROR, _("Saved, but the mail to %(email)s could not be sent.")
    elif not mail.leaves_the_machine():
        level = messages.WARNING
        text = _("Saved. No mail server is set up, so the mail to %(email)s went to a file.")
    else:
        level, text = messages.SUCCESS, _("Saved, and mailed %(email)s.")
    messages.add_message(action.request, level, text % {"email": user.email})
    return HttpResponseRedirect(action.back())
