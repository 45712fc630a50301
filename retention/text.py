"""Reasons and notes, as people type them."""

from django.utils.translation import gettext as _

from retention.errors import Refused

LONGEST = 2000


def required(typed: str, if_blank: str, longest: int = LONGEST) -> str:
    text = typed.strip()
    if not text:
        raise Refused(if_blank)
    if len(text) > longest:
        raise Refused(_("That text is longer than %(limit)d characters.") % {"limit": longest})
    # Surrogates are how Python passes on arguments that were not in the terminal's encoding.
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
        raise Refused(_("That text has bytes that are not valid characters."))
    return text
