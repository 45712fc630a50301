"""The feed of disposals, for a system that keeps copies and must drop them too."""

import re
from uuid import UUID

from ninja import Query, Router

from retention.api import errors, inputs, outputs
from retention.api.auth import Request, Slug, caller
from retention.audit import log
from retention.models import FINAL, AuditEntry, DeletionEvent

router = Router(tags=["Disposals"], by_alias=True)


@router.get("/disposals", response={200: outputs.Disposals, **errors.responses()})
def list_disposals(request: Request, tenant: Slug, page: Query[inputs.Page]) -> outputs.Disposals:
    """In the order that they were committed, so following the cursor never misses one."""
    who = caller(request, tenant)
    page.refuse_others(request.GET)
    # The chain's lock is held until the commit, so all that precedes the head is visible.
    head, _hash = log.head(who.tenant.id)
    entries = who.rows(AuditEntry).filter(
        event__in=["receipt.destroyed", "receipt.lost"],
        sequence__gt=_position(page.cursor, who.tenant.id, head),
        sequence__lte=head,
    )
    found = list(
        entries.order_by("sequence").values_list("subject_id", "sequence")[: page.limit + 1]
    )
    shown, has_more = dict(found[: page.limit]), len(found) > page.limit
    events = who.rows(DeletionEvent).filter(FINAL, receipt_id__in=shown)
    return outputs.Disposals(
        items=[
            outputs.disposal(each) for each in sorted(events, key=lambda e: shown[e.receipt_id])
        ],
        next_cursor=f"{who.tenant.id}_{max(shown.values()) if has_more else head}",
        has_more=has_more,
    )


def _position(cursor: str, tenant_id: UUID, head: int) -> int:
    """Another tenant's cursor, or one beyond the head, would skip disposals without a sign."""
    if not cursor:
        return 0
    if (ours := re.fullmatch(f"{tenant_id}_([0-9]+)", cursor)) and int(ours[1]) <= head:
        return int(ours[1])
    raise errors.bad_cursor()
