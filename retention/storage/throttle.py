"""Spaces a store's writes evenly within a rate limit that others share."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Throttle:
    """`book(seconds)` reserves the bucket for that long, and says how soon the turn begins."""

    per_second: int = 0
    book: Callable[[float], float] = lambda seconds: 0.0
    stopping: threading.Event = field(default_factory=threading.Event)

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
            if self.stopping.wait(max(0.0, start + offset * interval - time.monotonic())):
                return
            yield writes[offset : offset + size]
