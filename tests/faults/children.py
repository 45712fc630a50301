"""Runs work in a forked process, and breaks it at a chosen store call or commit.

A fork starts in milliseconds and dies for real, with all its threads and connections. What is
patched here is patched in the child alone, below the product: in requests and in psycopg.
"""

import multiprocessing
import os
import re
import signal
import sys
import threading
import traceback
import warnings
from collections import Counter
from enum import StrEnum
from typing import NamedTuple

import psycopg
import requests
from django.db import connections

from retention import store
from retention.management.base import one_line_errors

FORK = multiprocessing.get_context("fork")
PATIENCE_SECONDS = 180
TRACEBACK = 70  # the exit status of a child that failed with more than one line
DELETE = "store: DELETE receipt"


class How(StrEnum):
    ERROR_BEFORE = "an error before"
    REPLY_LOST = "the reply lost after"
    DEATH_BEFORE = "death before"
    DEATH_AFTER = "death after"
    DEATH_ON_THE_WIRE = "death in the middle of"  # store calls only: the parent may deliver it


class Point(NamedTuple):
    """Counted by name, so that it stays the same point however threads interleave."""

    name: str
    occurrence: int = 1


class Run(NamedTuple):
    status: int
    points: list[Point]
    on_the_wire: list[requests.PreparedRequest]


def start(work):
    connections.close_all()
    child = FORK.Process(target=_as_a_command, args=[work], daemon=True)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of threads
        child.start()
    return child


def _as_a_command(work):
    store._open.cache_clear()  # or it would share the parent's sockets
    try:
        with one_line_errors():
            work()
    except Exception:
        traceback.print_exc()
        sys.exit(TRACEBACK)


def run(work, point=None, how=None):
    """Returns once the child has ended."""
    reports, reporter = FORK.Pipe(duplex=False)

    def sabotaged():
        _Saboteur(point, how, reporter).install()
        work()

    child, told = start(sabotaged), []
    reporter.close()
    try:
        while reports.poll(PATIENCE_SECONDS):
            told.append(reports.recv())
    except EOFError:
        child.join(PATIENCE_SECONDS)
    finally:
        status = child.exitcode
        reports.close()
        child.kill()
        child.join()
    assert status in (0, 1, -signal.SIGKILL), f"Exit status {status} with {how} {point}"
    points = [each for each in told if isinstance(each, Point)]
    return Run(status, points, [each for each in told if not isinstance(each, Point)])


def deliver(request):
    with requests.Session() as session:
        session.trust_env = False
        session.send(request, timeout=PATIENCE_SECONDS)


class _Saboteur:
    def __init__(self, point, how, reporter):
        self.point, self.how, self.reporter = point, how, reporter
        self.seen, self.lock = Counter(), threading.Lock()

    def install(self):
        send, commit = requests.adapters.HTTPAdapter.send, psycopg.Connection.commit
        execute = psycopg.Cursor.execute

        def sending(adapter, request, **options):
            def fail():
                raise requests.ConnectionError("The test cut this connection.")

            name = _store_call(request)
            return self.through(name, lambda: send(adapter, request, **options), fail, request)

        def committing(connection):
            return self.through(_commit(), lambda: commit(connection), lambda: _cut(connection))

        def executing(cursor, query, *arguments, **options):
            def step():
                return execute(cursor, query, *arguments, **options)

            if cursor.connection.autocommit and re.match(r"\s*(INSERT|UPDATE|DELETE)", str(query)):
                return self.through(_commit(), step, lambda: _cut(cursor.connection))
            return step()

        requests.adapters.HTTPAdapter.send = sending
        psycopg.Connection.commit, psycopg.Cursor.execute = committing, executing

    def through(self, name, step, fail, request=None):
        with self.lock:
            self.seen[name] += 1
            here = Point(name, self.seen[name])
            self.reporter.send(here)
            if here == self.point and self.how == How.DEATH_ON_THE_WIRE:
                self.reporter.send(request)
        if here != self.point:
            return step()
        if self.how in (How.REPLY_LOST, How.DEATH_AFTER):
            step()
        if self.how in (How.ERROR_BEFORE, How.REPLY_LOST):
            return fail()
        with self.lock:  # not in the middle of another thread's report
            return os.kill(os.getpid(), signal.SIGKILL)


def _cut(connection):
    connection.close()
    raise psycopg.OperationalError("The test cut this connection.")


def _store_call(request):
    """A batch goes by its first call."""
    body = request.body if isinstance(request.body, str) else (request.body or b"").decode()
    method, text = request.method, request.url + (body if "/upload/" in request.url else "")
    if "/batch/" in request.url:
        method, text = re.search(r"(GET|PATCH|DELETE) (\S+)", body).groups()
    subject = re.search(
        r"installation|seal|chain|receipt(?=s(%2F|/))|$", text.replace("test-r", "")
    )
    return f"store: {method} {subject[0] or 'bucket'}"


def _commit():
    """Named after the product's function that asked for it."""
    for frame, _line in traceback.walk_stack(None):
        module = frame.f_globals.get("__name__", "")
        if module.startswith("retention.") and module != "retention.db":
            return f"commit: {module.removeprefix('retention.')}.{frame.f_code.co_name}"
    return "commit"
