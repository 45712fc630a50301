"""Faults that a test arranges for the calls to come."""

import threading
from dataclasses import dataclass

PATIENCE_SECONDS = 30
OPERATIONS = "get download upload patch delete list bucket permissions batch *".split()  # noqa: SIM905


class Pause:
    def __init__(self, after):
        self.after = after
        self.reached = threading.Event()
        self.released = threading.Event()
        self.done = threading.Event()

    def wait(self, timeout=PATIENCE_SECONDS):
        if not self.reached.wait(timeout):
            raise TimeoutError("The call to pause never arrived.")

    def release(self):
        self.released.set()
        if self.reached.is_set() and not self.done.wait(PATIENCE_SECONDS):
            raise TimeoutError("The paused call never finished.")

    def around(self, carry_out):
        reply = carry_out() if self.after else None
        self.reached.set()
        self.released.wait()
        reply = reply or carry_out()
        self.done.set()
        return reply


@dataclass
class Fault:
    kind: str
    operation: str
    name: str | None
    count: int | None
    reply: object = None
    pause: Pause | None = None

    def hits(self, call):
        wanted = self.operation == call.operation or (
            self.operation == "*" and call.operation != "batch"
        )
        return wanted and self.count != 0 and self.name in (None, call.name)


class Faults:
    def __init__(self):
        self._faults = []
        self._lock = threading.Lock()

    def add(self, fault):
        if fault.operation not in OPERATIONS:
            raise ValueError(f"The operation must be one of {OPERATIONS}.")
        with self._lock:
            self._faults.append(fault)

    def take(self, call):
        with self._lock:
            for fault in self._faults:
                if fault.hits(call):
                    if fault.count is not None:
                        fault.count -= 1
                    return fault
        return None

    def clear(self):
        with self._lock:
            faults, self._faults = self._faults, []
        for fault in faults:
            if fault.pause:
                fault.pause.released.set()
