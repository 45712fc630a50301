"""Finding the holds and receipts that a person names."""

from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _

from retention.errors import Refused
from retention.models import FINAL, DeletionEvent, LegalHold, Receipt, Tenant
from retention.text import required


def _as_id(text: str) -> UUID | None:
    with suppress(ValueError):
        return UUID(text.strip())
    return None


def hold(typed_id: str) -> LegalHold:
    if (hold_id := _as_id(typed_id)) and (found := LegalHold.objects.filter(id=hold_id).first()):
        return found
    raise Refused(_("There is no hold with the id %(id)s.") % {"id": typed_id})


def receipts(tenant: Tenant, names: Sequence[str]) -> dict[UUID, str]:
    """The references, by id, of receipts named by either. Destroyed ones are found too."""
    names = [required(name, _("A receipt's id or reference cannot be blank.")) for name in names]
    ids, by_reference = [_as_id(name) for name in names], Q(reference__in=names)
    kept = Receipt.objects.filter(Q(id__in=ids) | by_reference, tenant=tenant)
    gone = DeletionEvent.objects.filter(FINAL, Q(receipt_id__in=ids) | by_reference, tenant=tenant)
    found = dict(
        kept.values_list("id", "reference").union(gone.values_list("receipt_id", "reference"))
    )
    references = set(found.values())
    for name, receipt_id in zip(names, ids, strict=True):
        if receipt_id not in found and name not in references:
            raise Refused(
                _("%(tenant)s has no receipt %(name)s. No hold was placed.")
                % {"tenant": tenant.slug, "name": name}
            )
    return found
