"""gunicorn, with threads, so that a long download neither blocks others nor is timed out."""

import gc
import signal
import threading
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.workers.gthread import ThreadWorker

from retention import db, slices
from retention.web.logs import ServerLog, hide_paths

GRACE_SECONDS = 8  # SIGKILL follows SIGTERM by 10
GIVE_WAY_SECONDS = 4  # not at once: the flag also stops the writes of a person's upload


class Worker(ThreadWorker):  # type: ignore[misc]
    def init_signals(self) -> None:
        super().init_signals()
        signal.signal(signal.SIGINT, self.handle_exit)

    def handle_exit(self, *signalled: object) -> None:
        super().handle_exit(*signalled)
        timer = threading.Timer(GIVE_WAY_SECONDS, slices.stopping.set)
        timer.daemon = True
        timer.start()


class Patient(Arbiter):  # type: ignore[misc]
    """Takes Ctrl-C as it takes SIGTERM, where gunicorn would cut requests off."""

    def handle_int(self) -> None:
        self.handle_term()


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, descriptor: int, workers: int, threads: int) -> None:
        self.options = {
            "bind": f"fd://{descriptor}",
            "workers": workers,
            "threads": threads,
            "worker_class": Worker,
            "logger_class": ServerLog,
            "preload_app": True,
            "graceful_timeout": GRACE_SECONDS,
            "keepalive": 620,  # longer than a proxy's, which would else meet closed connections
            "control_socket_disable": True,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        """Before the fork, so that no first request waits for an import."""
        application = get_wsgi_application()
        hide_paths()
        import_module(settings.ROOT_URLCONF)
        if settings.RETENTION_TASKS_QUEUES:
            import_module("retention.cloud.queues")
        db.keep_connections()
        gc.freeze()
        return application

    def run(self) -> None:
        Patient(self).run()
