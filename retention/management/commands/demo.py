import argparse
import logging
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import connections

from retention import slices
from retention.demo import people, samples
from retention.management.base import RetentionCommand
from retention.management.signals import stopping_gracefully
from retention.models import LegalHold, Receipt

HOST, PORT = "127.0.0.1", 8000


class Command(RetentionCommand):
    help = "Load sample tenants into a home of their own, sweep them, and run console and worker."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--no-serve", action="store_true", help="stop after the sweep")

    def needs_database(self, options: Mapping[str, Any]) -> bool:
        return bool(settings.RETENTION_DEMO)

    def handle(self, *args: Any, **options: Any) -> None:
        # The table says what the log would about skipped receipts, and alerts have nowhere to go.
        logging.disable(logging.WARNING)
        try:
            samples.load()
            self.introduce()
            call_command("run_sweep", stdout=self.stdout._out, stderr=self.stderr._out)
            self.suggest()
            if not options["no_serve"]:
                self.serve()
        finally:
            logging.disable(logging.NOTSET)

    def introduce(self) -> None:
        self.out.print("Three fictional tenants", style="bold")
        for sample in samples.SAMPLES:
            count = Receipt.objects.filter(tenant__slug=sample.slug).count()
            self.out.print(f"  {sample.slug:<7}{sample.name}  {count} receipts, {sample.about}")
        self.out.print("\nA sweep destroys those whose term has ended", style="bold")

    def suggest(self) -> None:
        slug = samples.COMPANY.slug
        index = shlex.quote(str(samples.index_of(samples.COMPANY)))
        commands = [
            "run_sweep --dry-run",
            f"import_receipts {slug} {index} --dry-run",
            f"place_hold {samples.SOLE_PROPRIETOR.slug} --reason 'A dispute'",
        ]
        if hold := LegalHold.objects.filter(tenant__slug=slug, released_at=None).first():
            commands.append(f"release_hold {hold.id} --reason 'The audit is over'")
        home = shlex.quote(str(settings.RETENTION_HOME))
        self.out.print("\nTry next", style="bold")
        self.out.print(f'  demo() {{ RETENTION_HOME={home} {_program()} "$@"; }}')
        for command in commands:
            self.out.print(f"  demo {command}")

    def serve(self) -> None:
        password = people.load()
        with stopping_gracefully(), _console() as port, _running("worker.log", "qcluster"):
            self.out.print(f"\nThe console: http://{HOST}:{port}/", style="bold")
            self.out.print(f"  Email:    {people.OPERATOR}\n  Password: {password}")
            self.out.print(f"  It also signs in {people.OFFICER} and {people.INSPECTOR}.")
            self.out.print("Ctrl-C stops it.")
            while not slices.stopping.is_set():
                time.sleep(0.2)
        connections.close_all()
        call_command("stop_database", stdout=self.stdout._out)


@contextmanager
def _running(log_name: str, *command: str, **options: Any) -> Iterator[None]:
    with (
        (settings.RETENTION_HOME / log_name).open("w") as log,
        subprocess.Popen([sys.executable, sys.argv[0], *command], stderr=log, **options) as process,
    ):
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def _console() -> Iterator[int]:
    """The socket already listens, so a browser that comes early waits for the server."""
    listener = _listen()
    port, descriptor = listener.getsockname()[1], listener.fileno()
    with _running("server.log", "serve", f"--bind=fd://{descriptor}", pass_fds=[descriptor]):
        listener.close()
        yield port


def _listen() -> socket.socket:
    try:
        return socket.create_server((HOST, PORT))
    except OSError:
        return socket.create_server((HOST, 0))


def _program() -> str:
    """This very program, named so that it runs from any folder."""
    script = Path(sys.argv[0]).absolute()
    return shlex.join([sys.executable, str(script)])
