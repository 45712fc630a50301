"""A thread pool whose workers use the database."""

from concurrent.futures import ThreadPoolExecutor

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper


class Threads(ThreadPoolExecutor):
    """Each worker keeps one connection, which Django would otherwise leave open at the end."""

    def __init__(self, workers: int, name: str) -> None:
        super().__init__(workers, name, initializer=self._adopt_connection)
        self._connections: list[BaseDatabaseWrapper] = []

    def _adopt_connection(self) -> None:
        connection = connections[DEFAULT_DB_ALIAS]
        connection.inc_thread_sharing()
        self._connections.append(connection)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures)
        if wait:
            for connection in self._connections:
                connection.close()
