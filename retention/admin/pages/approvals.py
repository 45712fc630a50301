"""What waits for approval, the list to check, and the approvals given."""

from functools import cached_property
from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.enums import ActionVariant

from retention import approvals
from retention.admin import display
from retention.admin.actions import Data, RowAction
from retention.admin.base import RecordAdmin, TenantFilter
from retention.admin.exporting import attached
from retention.admin.requests import access
from retention.admin.site import site
from retention.errors import Refused
from retention.models import DisposalApproval, FiscalYear, Tenant


class ApproveDisposal(RowAction[FiscalYear]):
    name = permission = "approve_disposal"
    label, icon, variant = gettext_lazy("Approve disposal"), "approval", ActionVariant.DANGER
    template = "console/approvals/approve.html"

    @classmethod
    def offered(cls, obj: FiscalYear) -> bool:
        return approvals.waiting(obj).exists()

    @cached_property
    def listing(self) -> approvals.Listing:
        return approvals.listing(approvals.waiting(self.obj))

    def subject(self) -> str:
        return f"{self.obj.tenant} · {self.obj}"

    def back(self) -> str:
        return display.list_url(DisposalApproval)

    def carried(self) -> list[tuple[str, str]]:
        return [("digest", self.listing.digest)]

    def run(self, data: Data) -> str:
        digest = self.request.POST.get("digest", "")
        count = approvals.approve(self.obj, digest, self.actor).receipt_count
        return _("Receipts approved for disposal: %(count)s.") % {"count": f"{count:,}"}


def download_list(page: RecordAdmin, request: HttpRequest, object_id: str) -> HttpResponseBase:
    action = ApproveDisposal(page, request, object_id)  # for whoever may approve it
    year = action.obj
    try:
        content = approvals.download(year, request.GET.get("digest", ""), action.actor)
    except Refused as error:
        messages.warning(request, str(error))
        return HttpResponseRedirect(page.url(action.name, year.id))
    name = f"disposal-{year.tenant.slug}-{year.ends_on}.csv"
    return attached(content, name, "text/csv; charset=utf-8")


@admin.register(DisposalApproval, site=site)
class ApprovalAdmin(RecordAdmin):
    section, icon, position = "disposal", "approval", 30
    list_before_template = "console/approvals/waiting.html"
    list_display = ("approved_at", "tenant", "fiscal_year_ends_on", "receipt_count", "approved_by")
    list_filter = (TenantFilter,)
    list_select_related = ("tenant", "approved_by")
    ordering = ("-approved_at",)
    fields = (*list_display, "list_digest")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        tenants = access(request).permitting("approve_disposal").visible(Tenant)
        return super().changelist_view(request, {"waiting": approvals.years_waiting(tenants)})
