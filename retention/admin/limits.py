"""Refusing a request that is too large, from its headers, before anything reads its body."""

from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import TooManyFilesSent
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from retention.admin.requests import access
from retention.intake import sending

FORM_BYTES = 5 * sending.MB
UPLOAD_BYTES = sending.MAX_INDEX_BYTES + sending.MAX_FILES_BYTES + FORM_BYTES
LIMITS = {
    "index_mb": sending.MAX_INDEX_BYTES // sending.MB,
    "files_mb": sending.MAX_FILES_BYTES // sending.MB,
    "documents": sending.MAX_DOCUMENTS,
}
_UPLOADS = ("_send_index", "_send_documents")


class RequestSize(MiddlewareMixin):
    """Goes before the CSRF check, which reads the whole form. The API has limits of its own."""

    def process_view(self, request: HttpRequest, *_view: Any) -> HttpResponse | None:
        if request.method != "POST" or request.path_info.startswith("/api/"):
            return None
        name = request.resolver_match.view_name if request.resolver_match else ""
        if name.endswith(_UPLOADS) and not request.user.is_authenticated:
            return redirect_to_login(request.get_full_path())
        uploading = name.endswith(_UPLOADS) and access(request).permitting("import_receipts")
        length = request.headers.get("Content-Length", "")
        if length.isdecimal() and int(length) > (UPLOAD_BYTES if uploading else FORM_BYTES):
            return _too_large(request)
        try:
            if uploading:
                request.FILES  # noqa: B018 - parses the form
        except TooManyFilesSent:
            return _too_large(request)
        return None


def _too_large(request: HttpRequest) -> HttpResponse:
    return render(request, "413.html", LIMITS, status=413)
