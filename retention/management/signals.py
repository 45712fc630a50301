"""Ending a long command in good order."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from retention import slices


@contextmanager
def stopping_gracefully() -> Iterator[None]:
    """SIGTERM and Ctrl-C only set a flag, which the work looks at between its steps."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = {
        number: signal.signal(number, lambda *_: slices.stopping.set())
        for number in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
