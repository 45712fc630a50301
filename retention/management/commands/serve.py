import argparse
import os
import re
import socket
from typing import Any

import structlog

from retention.errors import Refused
from retention.management.base import RetentionCommand

MOST_CONNECTIONS = 64
log = structlog.get_logger(__name__)


class Command(RetentionCommand):
    help = "Run the web server: the console, the API and the static files."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--bind",
            default="127.0.0.1",
            metavar="HOST[:PORT]",
            help="default: 127.0.0.1, on $PORT or 8000",
        )
        parser.add_argument("--workers", type=int, default=2, help="processes (default: 2)")
        parser.add_argument("--threads", type=int, default=8, help="in each (default: 8)")

    def handle(self, *args: Any, bind: str, workers: int, threads: int, **options: Any) -> None:
        if min(workers, threads) < 1 or workers * threads > MOST_CONNECTIONS:
            raise Refused(
                f"--workers times --threads must be from 1 to {MOST_CONNECTIONS}:"
                " each thread keeps a database connection."
            )
        listener = _listen(bind)
        log.info("serving", address=listener.getsockname()[:2], connections=workers * threads)
        from retention.web.server import Server

        Server(listener.detach(), workers, threads).run()


def _listen(bind: str) -> socket.socket:
    """gunicorn would try for five seconds, and then not say why."""
    try:
        if inherited := re.fullmatch(r"fd://(\d{1,5})", bind):
            return socket.socket(fileno=int(inherited[1]))
        host, port = _address(bind)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise Refused(f"Can't listen on {bind}: {error.strerror}.") from error


def _address(bind: str) -> tuple[str, int]:
    if not (parts := re.fullmatch(r"(\[[\w:]+\]|[\w.-]+)(?::(.*))?", bind, re.ASCII)):
        raise Refused(f"--bind must look like HOST or HOST:PORT, not {bind!r}.")
    port = parts[2] or os.environ.get("PORT", "").strip() or "8000"
    if not re.fullmatch(r"\d{1,5}", port) or int(port) > 65535:
        raise Refused(f"The port in --bind or PORT must be from 0 to 65535, not {port!r}.")
    return parts[1].strip("[]"), int(port)
