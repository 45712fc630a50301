"""django-q2's processes, adapted so that they notice owed work and stop in good order."""

import os
import signal
import threading
import time
from typing import Any

from django.db.models import Q
from django_q.brokers.orm import ORM
from django_q.cluster import Sentinel

from retention import db, slices
from retention.outbox import queue
from retention.worker import wakes


class OutboxBroker(ORM):  # type: ignore[misc]
    """The ORM broker, which looks at the outbox whenever it finds its own queue empty.

    So a job needs only its row, whoever wrote it, and no wake exists unless a cluster runs.
    """

    def dequeue(self) -> Any:
        taken = super().dequeue()
        if taken is None and queue.waiting(Q()).exists():
            wakes.wake()
            return super().dequeue()
        return taken


class Cluster(Sentinel):  # type: ignore[misc]
    """Runs in the command's own process, whose signal handlers its children inherit.

    That process must never open the store: threads and sockets don't survive a fork.
    """

    def __init__(self) -> None:
        db.keep_connections()
        super().__init__(slices.stopping, threading.Event(), wakes.CLUSTER, start=False)

    def start(self) -> None:
        wakes.install_schedules()
        watch = {"target": _stop_when_orphaned, "args": [os.getpid()], "daemon": True}
        os.register_at_fork(after_in_child=lambda: threading.Thread(**watch).start())  # type: ignore[arg-type]
        super().start()

    def stop(self) -> None:
        for worker in self.pool:
            worker.terminate()  # sets its flag, so that its slice ends after the current chunk
        super().stop()


def _stop_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)
