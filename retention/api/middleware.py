"""What holds for everything under /api, whether or not a view is found."""

from collections.abc import Callable
from contextlib import suppress

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils.translation import gettext as _

from retention.api import errors

MAX_FILE_BYTES = 100 * 1024**2
FORM_BYTES = 64 * 1024  # room for the other fields

Handler = Callable[[HttpRequest], HttpResponseBase]


def too_large() -> errors.Problem:
    message = _("A file can have up to %(limit)d MB.") % {"limit": MAX_FILE_BYTES // 1024**2}
    return errors.Problem(413, "TOO_LARGE", message, "file")


def api_requests(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info.split("/")[1:2] != ["api"]:
            return get_response(request)
        request.COOKIES = {}  # a console session counts for nothing here
        response = _refusal(request) or _as_json(get_response(request))
        response["Cache-Control"] = "no-store"
        return response

    return middleware


def _refusal(request: HttpRequest) -> HttpResponseBase | None:
    """From the headers alone. Django reads no more than Content-Length announces."""
    if request.headers.get("Transfer-Encoding"):
        return errors.plain(411).response()
    with suppress(ValueError):
        if int(request.headers.get("Content-Length", "")) > MAX_FILE_BYTES + FORM_BYTES:
            return too_large().response()
    return None


def _as_json(response: HttpResponseBase) -> HttpResponseBase:
    if response.status_code < 400 or "json" in response.get("Content-Type", ""):
        return response
    replacement = errors.plain(response.status_code).response()
    if "Allow" in response:
        replacement["Allow"] = response["Allow"]
    return replacement
