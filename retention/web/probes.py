"""Health and readiness. They come before all else, since a probe knows no host name and no TLS."""

from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from retention import db

# Not /healthz: Cloud Run keeps some paths that end in z for itself.
PATHS = (LIVE := "/health/live", READY := "/health/ready")


class Probes(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if request.path_info not in PATHS:
            return None
        well = request.path_info == LIVE or _database_answers()
        text, status = ("ok", 200) if well else ("unavailable", 503)
        return HttpResponse(text, "text/plain", status, headers={"Cache-Control": "no-store"})


def _database_answers() -> bool:
    try:
        db.now()
    except Error:
        return False
    return True
