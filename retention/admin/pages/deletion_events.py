from django.contrib import admin

from retention.admin.base import RecordAdmin, TenantFilter
from retention.admin.site import site
from retention.models import DeletionEvent


@admin.register(DeletionEvent, site=site)
class DeletionEventAdmin(RecordAdmin):
    section, icon = "evidence", "delete_history"
    list_display = ("reference", "tenant", "reason", "gcs_delete_status", "occurred_at")
    list_filter = (TenantFilter, "reason", "gcs_delete_status")
    list_select_related = ("tenant",)
    ordering = ("-occurred_at",)
    exclude = ("salt",)
