"""How values read on a page. Everything here escapes what it is given."""

from collections.abc import Iterable
from decimal import Decimal
from urllib.parse import urlencode

from django.db.models import Model
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

BLANK = "—"


def amount(value: Decimal | None, currency: str = "JPY") -> str:
    if value is None:
        return BLANK
    sign, digits = "−" if value < 0 else "", f"{abs(value):,.2f}".removesuffix(".00")
    return f"{sign}¥{digits}" if currency == "JPY" else f"{sign}{digits} {currency}"


def url_of(obj: Model) -> str:
    return reverse(f"admin:retention_{obj._meta.model_name}_change", args=[obj.pk])


def list_url(model: type[Model], **filters: object) -> str:
    url = reverse(f"admin:retention_{model._meta.model_name}_changelist")
    return f"{url}?{urlencode(filters)}" if filters else url


def link(url: str, text: object) -> SafeString:
    return format_html('<a class="rc-link" href="{}">{}</a>', url, text)


def lines(items: Iterable[object]) -> str:
    return format_html_join("", "<div>{}</div>", zip(items, strict=True)) or BLANK


def badge(text: object, tone: str = "plain") -> SafeString:
    """`tone` is plain, good, warn, bad or info."""
    return format_html('<span class="rc-badge rc-{}">{}</span>', tone, text)
