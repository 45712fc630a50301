"""A throw-away installation to measure: real PostgreSQL, real commands, the test server."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import django

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Measured:
    seconds: float
    peak_mb: float
    stdout: str


@contextmanager
def installation(keep=None):
    """Sets Django up, so import models only inside. The database syncs to disk as in production."""
    for name in [n for n in os.environ if n.startswith(("RETENTION_", "DATABASE_URL", "EMAIL_"))]:
        del os.environ[name]
    with _home(keep) as home:
        os.environ.update(
            RETENTION_HOME=str(home),
            DJANGO_SETTINGS_MODULE="retention_console.settings",
            NO_GCE_CHECK="true",
        )
        manage("migrate")
        django.setup()
        from django.conf import settings
        from django.db import connection

        _connect(connection.settings_dict["NAME"])
        os.environ.update(
            RETENTION_STORAGE=settings.RETENTION_STORAGE, SECRET_KEY=settings.SECRET_KEY
        )
        try:
            yield
        finally:
            connection.close()
            settings.EMBEDDED_POSTGRES.stop()


def _home(keep):
    """Benchmarks empty their database, so they take no folder that they did not make."""
    if keep is None:
        return tempfile.TemporaryDirectory(prefix="retention-bench-")
    mark = keep / "made-by-benchmarks"
    if not mark.exists() and keep.exists() and (keep.is_file() or any(keep.iterdir())):
        raise SystemExit(f"{keep} is not empty, and the benchmarks did not make it.")
    keep.mkdir(mode=0o700, parents=True, exist_ok=True)
    mark.touch()
    return nullcontext(keep.resolve())


def _connect(name):
    from django.db import connection

    connection.close()
    database = connection.settings_dict
    database["NAME"] = name
    host = quote(database["HOST"], safe="")
    os.environ["DATABASE_URL"] = f"postgres://{database['USER']}@/{name}?host={host}"


@contextmanager
def database(name, fill):
    """Another database, which `fresh_bucket` leaves alone. It gets its name once it is full."""
    from django.db import connection

    from retention import db

    def execute(statement):
        with connection.cursor() as cursor:
            cursor.execute(statement)

    usual = connection.settings_dict["NAME"]
    try:
        if not db.scalar("SELECT count(*) FROM pg_database WHERE datname = %s", name):
            execute("DROP DATABASE IF EXISTS filling WITH (FORCE)")
            execute("CREATE DATABASE filling")
            _connect("filling")
            manage("migrate")
            fill()
            _connect(usual)
            execute(f"ALTER DATABASE filling RENAME TO {name}")
        _connect(name)
        manage("migrate")
        yield
    finally:
        _connect(usual)


@contextmanager
def fresh_bucket(**config):
    """An empty database, and a test server in its own process as the store."""
    from django.db import connection

    from retention import store
    from tests.factories import triggers_off

    ours = [
        t for t in connection.introspection.table_names() if not t.startswith(("django_", "auth_"))
    ]
    with triggers_off() as cursor:
        cursor.execute(f"TRUNCATE {', '.join(ours)} CASCADE")
    with bucket(**config) as server:
        store.claimed()
        yield server


@contextmanager
def bucket(**config):
    from django.conf import settings

    from tests.gcs_server import GcsProcess

    with GcsProcess(**config) as server:
        where = {"RETENTION_STORAGE": f"gs://{server.bucket}", "STORAGE_EMULATOR_HOST": server.url}
        os.environ.update(where)
        for name, value in where.items():
            setattr(settings, name, value)
        yield server


def start(*args, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **env):
    return subprocess.Popen(
        [sys.executable, ROOT / "manage.py", *map(str, args)],
        env=os.environ | {name: str(value) for name, value in env.items()},
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
    )


def manage(*args, expect=0, **env):
    """Run a command as a user would, start-up included."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began, peak_kb = time.monotonic(), 0
        process = start(*args, stdout=out, stderr=err, **env)
        while process.poll() is None:
            peak_kb = max(peak_kb, _peak_kb(process.pid))
            time.sleep(0.02)
        seconds = time.monotonic() - began
        out.seek(0)
        err.seek(0)
        if process.returncode != expect:
            raise SystemExit(f"{args} exited {process.returncode}: {err.read()[-2000:]}")
        return Measured(seconds, peak_kb / 1024, out.read())


def _peak_kb(pid):
    # getrusage would report this process's peak instead, which a child inherits.
    status = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) for line in status if line.startswith("VmHWM")), 0)


def show(what, figure, note=""):
    print(f"{what:<66} {figure:>14}  {note}", flush=True)
