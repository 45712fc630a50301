"""The server's log. A mailed link's path is a secret and a search is personal: neither is shown."""

import logging
from datetime import timedelta
from typing import Any

import structlog
from django.conf import settings
from django.urls import Resolver404, resolve
from gunicorn.glogging import Logger

from retention.web import probes

log = structlog.get_logger(__name__)


def route(path: str) -> str:
    if path.startswith(settings.STATIC_URL):
        return f"{settings.STATIC_URL}<file>"
    try:
        return f"/{resolve(path).route}"
    except Resolver404:
        return "<unknown>"


def hide_paths() -> None:
    """Call once the application is loaded, since loading it replaces the handlers."""
    for handler in logging.getLogger().handlers:
        handler.addFilter(_without_path)


def _without_path(record: logging.LogRecord) -> bool:
    """Django's and gunicorn's own lines about a request quote it."""
    if record.name.startswith("gunicorn") and str(record.msg).startswith("Invalid request"):
        record.msg, record.args = "Invalid request", ()
    elif record.name.startswith("gunicorn") and str(record.msg).startswith("Error handling req"):
        record.msg, record.args = "Error handling request", ()
    elif (request := getattr(record, "request", None)) and isinstance(record.args, tuple):
        shown = route(request.path_info)
        record.args = tuple(shown if str(arg).startswith("/") else arg for arg in record.args)
    return True


class ServerLog(Logger):  # type: ignore[misc]
    """Sends gunicorn's lines the way that ours go."""

    def setup(self, cfg: Any) -> None:
        self.cfg, self.loglevel = cfg, logging.WARNING
        self.error_log.propagate = True

    def access(self, resp: Any, req: Any, environ: dict[str, Any], took: timedelta) -> None:
        path = environ.get("PATH_INFO") or ""
        if path not in probes.PATHS:
            log.info(
                "request",
                method=environ.get("REQUEST_METHOD"),
                route=route(path),
                status=int(str(resp.status or 500)[:3]),
                ms=round(took.total_seconds() * 1000),
            )
