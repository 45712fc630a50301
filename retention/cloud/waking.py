"""Asks Cloud Tasks to wake the outbox. A wake that is lost costs time and nothing else.

Nobody calls this for a job of their own. After each request and command, it finds the jobs that
have had no wake, so those that a trigger wrote are treated like the rest.
"""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import structlog
from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.db import Error, connection
from django.http import HttpRequest
from django.http.response import HttpResponseBase

INSTALLATION = "installation"  # owns the jobs that have no tenant
PERSONS_PATIENCE_SECONDS = 2
PATIENCE_SECONDS = 20
AT_ONCE = 8
SKEW = timedelta(seconds=2)  # allowed for between Google's clock and the database's

# Marked before it is sent: during an outage, one request waits for a job and not every request.
_TAKE_UNWOKEN = """
    UPDATE outbox SET woken_for = run_after WHERE id IN (
        SELECT id FROM outbox
        WHERE woken_for IS DISTINCT FROM run_after
            AND run_after < now() + interval '29 days' -- a task can wait for 30
        FOR NO KEY UPDATE SKIP LOCKED
    ) RETURNING tenant_id, CASE WHEN run_after > now() THEN run_after END"""

log = structlog.get_logger(__name__)
Handler = Callable[[HttpRequest], HttpResponseBase]


class Wake(NamedTuple):
    tenant_id: UUID | None
    at: datetime | None = None

    @classmethod
    def after(cls, tenant_id: UUID | None, moment: datetime | None, step: int = 1) -> "Wake":
        """Times are rounded up to a step of seconds, so that neighbours share a task."""
        if moment is None:
            return cls(tenant_id)
        second = math.ceil((moment + SKEW).timestamp() / step) * step
        return cls(tenant_id, datetime.fromtimestamp(second, UTC))


def wake_owed(also: Iterable[Wake] = (), patience: float = PATIENCE_SECONDS) -> None:
    """Wake each job that is new or has a new time. Call outside any transaction. Never raises."""
    if not settings.RETENTION_TASKS_QUEUES:
        return
    if not (wakes := {*also, *_take_unwoken()}):
        return
    pool = ThreadPoolExecutor(AT_ONCE, "wake")
    sending = {pool.submit(_send, wake): wake for wake in wakes}
    for late in wait(sending, patience).not_done:
        _failed(sending[late], "no answer in time")
    pool.shutdown(wait=False, cancel_futures=True)


def _take_unwoken() -> list[Wake]:
    try:
        with connection.cursor() as cursor:
            cursor.execute(_TAKE_UNWOKEN)
            return [Wake.after(*row) for row in cursor.fetchall()]
    except Error as error:
        log.warning("wake failed", queue=None, error=type(error).__name__)
        return []


def _send(wake: Wake) -> None:
    owner = wake.tenant_id or INSTALLATION
    try:
        from retention.cloud import queues

        queues.add(owner, f"/tasks/work/{owner}/", wake.at)
    except Exception as error:
        _failed(wake, f"{type(error).__name__}: {error}")


def _failed(wake: Wake, error: str) -> None:
    log.warning("wake failed", queue=str(wake.tenant_id or INSTALLATION), error=error)


def after_requests(get_response: Handler) -> Handler:
    """Before the response leaves, because Cloud Run takes the CPU away afterwards."""
    if not settings.RETENTION_TASKS_QUEUES:
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        wake_owed(patience=PERSONS_PATIENCE_SECONDS)
        return response

    return middleware
