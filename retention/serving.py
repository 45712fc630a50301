"""Stored documents as responses. Anyone may have written one, so none may run in our origin."""

from typing import TypeVar

from django.http import FileResponse, HttpResponse
from django.http.response import HttpResponseBase
from django.template.loader import render_to_string

from retention.originals import PDF, Original

R = TypeVar("R", bound=HttpResponseBase)
_INERT = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'"


def _confined(response: R, *, sandbox: bool = True) -> R:
    response["Content-Security-Policy"] = f"sandbox; {_INERT}" if sandbox else _INERT
    response["X-Content-Type-Options"] = "nosniff"
    response["X-Frame-Options"] = "SAMEORIGIN"
    response["Cross-Origin-Resource-Policy"] = "same-origin"
    return response


def attachment(original: Original) -> FileResponse:
    kind = original.showable_as or "application/octet-stream"
    return _confined(
        FileResponse(original.file, as_attachment=True, filename=original.name, content_type=kind)
    )


def inline(original: Original) -> FileResponse:
    response = FileResponse(
        original.file, filename=original.name, content_type=original.showable_as
    )
    # A sandbox can switch off a browser's PDF viewer, which has an origin of its own anyway.
    return _confined(response, sandbox=original.showable_as != PDF)


def notice(message: str) -> HttpResponse:
    """Takes a document's place in the frame."""
    page = render_to_string("console/records/notice.html", {"message": message})
    return _confined(HttpResponse(page, status=409))
