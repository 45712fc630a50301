from typing import Any

from retention.management.base import RetentionCommand
from retention.management.signals import stopping_gracefully


class Command(RetentionCommand):
    help = "Run the worker: the nightly sweep, the other schedules, and all owed work."

    def handle(self, *args: Any, **options: Any) -> None:
        from retention.worker.cluster import Cluster

        cluster = Cluster()
        with stopping_gracefully():
            cluster.start()
