"""Finding the tenants that a person names."""

from collections.abc import Iterable
from difflib import get_close_matches

from django.utils.translation import gettext as _

from retention.errors import Refused
from retention.models import Tenant


def by_slug(slug: str) -> Tenant:
    # Postgres would choke on a NUL or a surrogate, and no slug has one.
    if slug.isprintable() and (tenant := Tenant.objects.filter(slug=slug).first()):
        return tenant
    message = _("There is no tenant %(slug)r.") % {"slug": slug[:100]}
    known = list(Tenant.objects.values_list("slug", flat=True))
    for match in get_close_matches(slug[:100].lower(), known, n=1):
        message += " " + _("Did you mean %(slug)s?") % {"slug": match}
    raise Refused(message)


def several(slugs: Iterable[str]) -> list[Tenant]:
    """Each once, in the order given. With no slugs, every tenant."""
    return [by_slug(slug) for slug in dict.fromkeys(slugs)] or list(Tenant.objects.order_by("slug"))
