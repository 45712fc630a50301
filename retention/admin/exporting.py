"""The buttons above a list that download whatever it shows."""

from typing import Any

from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ORDER_VAR, PAGE_VAR
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import QuerySet
from django.http import HttpResponseRedirect, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _

from retention.admin.actions import Action
from retention.exports import sheets
from retention.exports.resources import TABLES
from retention.models import Receipt, withholding


def attached(content: Any, name: str, content_type: str) -> StreamingHttpResponse:
    response = StreamingHttpResponse(content, content_type=content_type)
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    return response


class ExportCsv(Action):
    name, permission, icon = "export", "export_csv", "download"
    label = _("Export CSV")
    keeps_filter = True

    def rows(self, shown: QuerySet[Any]) -> QuerySet[Any]:
        if shown.model is Receipt and shown.filter(withheld=True).exists():
            return withholding.last(shown)
        return shown

    def respond(self) -> HttpResponseBase:
        if not self.page.has_view_permission(self.request):
            raise PermissionDenied
        try:
            listed = self.page.get_changelist_instance(self.request)
        except IncorrectLookupParameters as error:
            raise BadRequest from error
        if (form := getattr(listed, "form", None)) and form.errors:
            # The list says what is wrong. An empty file would pass for an answer.
            return HttpResponseRedirect(f"{self.page.url()}?{self.request.GET.urlencode()}")
        rows = self.rows(listed.queryset)
        given = self.request.GET.items()
        filters = [name for name, value in given if value and name not in (ORDER_VAR, PAGE_VAR)]
        name = f"{TABLES[rows.model].name}-{timezone.localtime():%Y%m%d-%H%M%S}.csv"
        return attached(sheets.download(rows, self.actor, filters), name, "text/csv; charset=utf-8")


class ExportCorrections(ExportCsv):
    name, icon = "export_corrections", "history"
    label = _("Export corrections")

    def rows(self, shown: QuerySet[Any]) -> QuerySet[Any]:
        return sheets.corrections(shown)
