"""How long work gives way: to SIGTERM, and to the end of its time slice."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

stopping = threading.Event()
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class Deferred(Exception):
    """Not finished and not failed: calling again carries on."""

    def __init__(self, seconds: float = 0) -> None:
        super().__init__(f"to be continued in {seconds} s")
        self.seconds = seconds


@contextmanager
def afresh(seconds: float) -> Iterator[None]:
    """A new slice, for work whose preparation may have used up the one that it was given."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def limited_to(seconds: float) -> AbstractContextManager[None]:
    return afresh(min(seconds, _deadline.get() - time.monotonic()))


def over() -> bool:
    return stopping.is_set() or time.monotonic() > _deadline.get()


def give_way() -> None:
    """Call after each committed step, so that every slice makes some progress."""
    if over():
        raise Deferred


def patiently(step: Callable[[], T]) -> T:
    """For a person who is waiting: repeat a step that defers, until our own time is over."""
    while True:
        try:
            return step()
        except Deferred as busy:
            if over():
                raise
            time.sleep(busy.seconds / 5)
