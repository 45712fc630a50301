"""Ending a long command in good order."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from retention import slices

LAST_MOMENT_SECONDS = 8  # SIGKILL follows SIGTERM by 10


def _leave() -> None:
    """Threads may wait on a hung store for longer than we have. All our work survives a crash."""
    sys.stdout.flush()
    os._exit(1)


def _stop(*_: object) -> None:
    slices.stopping.set()
    timer = threading.Timer(LAST_MOMENT_SECONDS, _leave)
    timer.daemon = True
    timer.start()


@contextmanager
def stopping_gracefully() -> Iterator[None]:
    """SIGTERM and Ctrl-C set a flag, which the work looks at between its steps."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = {number: signal.signal(number, _stop) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
