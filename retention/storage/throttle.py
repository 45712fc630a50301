"""Spaces a store's writes evenly within a rate limit that others share."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")
JITTER_SECONDS = 0.03  # lateness that is made up at once
CATCHING_UP = 1.03  # beyond that, how much faster than the limit it is made up


class _Spacing:
    """After a stall every overdue batch has its turn at once. This keeps them apart."""

    def __init__(self) -> None:
        self._lock, self._free_at = threading.Lock(), 0.0

    def wait_for(self, seconds: float) -> float:
        with self._lock:
            now = time.monotonic()
            begins = max(self._free_at, now - JITTER_SECONDS)
            self._free_at = begins + seconds / CATCHING_UP
        return max(0.0, begins - now)


@dataclass(frozen=True)
class Throttle:
    """`book(seconds)` reserves the bucket for that long, and says how soon the turn begins."""

    per_second: int = 0
    book: Callable[[float], float] = lambda seconds: 0.0
    stopping: threading.Event = field(default_factory=threading.Event)
    _spacing: _Spacing = field(default_factory=_Spacing, init=False)

    def batches(self, writes: Sequence[T], size: int) -> Iterator[Sequence[T]]:
        """Yield each batch when its turn comes, ending early if the process is stopping.

        Iterate in the thread that called the store: booking uses its database connection.
        """
        interval, start = 0.0, time.monotonic()
        if self.per_second and writes:
            interval = 1 / self.per_second
            size = min(size, max(1, self.per_second // 10))
            start = self.book(len(writes) * interval) + time.monotonic()
        for offset in range(0, len(writes), size):
            batch = writes[offset : offset + size]
            self.stopping.wait(max(0.0, start + offset * interval - time.monotonic()))
            if self.stopping.wait(self._spacing.wait_for(len(batch) * interval)):
                return
            yield batch
