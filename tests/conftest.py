"""Gives each test process a home and a PostgreSQL server of its own, whatever the shell has set."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

import django
import pytest
from django.conf import settings as django_settings
from django.db import connection, connections

ROOT = Path(__file__).resolve().parent.parent
PRODUCT_VARIABLES = (
    *("RETENTION_", "DATABASE_URL", "STORAGE_EMULATOR_HOST", "SECRET_KEY", "ALLOWED_HOSTS"),
    *("EMAIL_URL", "DEBUG", "PG", "GOOGLE_", "FIREBASE_", "FORCE_COLOR"),
)
KEPT_TABLES = {"django_migrations", "django_content_type", "auth_permission"}

# This can't wait for a hook: the fixtures below import models, and settings are read only once.
for variable in [name for name in os.environ if name.startswith(PRODUCT_VARIABLES)]:
    del os.environ[variable]
HOME = Path(tempfile.mkdtemp(prefix="retention-test-"))
os.environ.update(
    DJANGO_SETTINGS_MODULE="retention_console.settings",
    NO_GCE_CHECK="true",
    RETENTION_HOME=str(HOME),
)
django.setup()
# Seeing this, pytest-django would load the settings of a worker before it has a home of its own.
del os.environ["DJANGO_SETTINGS_MODULE"]
if not HOME.samefile(django_settings.RETENTION_HOME):
    raise pytest.UsageError("Unset DJANGO_SETTINGS_MODULE: the tests bring their own settings.")

pytest_plugins = ["tests.fixtures"]


def pytest_unconfigure():
    django_settings.EMBEDDED_POSTGRES.stop()
    shutil.rmtree(HOME)


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """pytest-django asks for this just before it makes the test database."""
    django_settings.EMBEDDED_POSTGRES.start(durable=False)


@pytest.fixture(scope="session")
def django_db_keepdb():
    """The whole cluster is thrown away, so dropping its database first would only take time."""
    return True


@pytest.fixture(scope="session")
def emptying_sql(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        tables = set(connection.introspection.table_names()) - KEPT_TABLES
    deletes = "".join(f'DELETE FROM "{table}";' for table in sorted(tables))
    # As a replica, the session fires no trigger: neither our guards nor the foreign keys.
    return f"SET session_replication_role = replica; SET lock_timeout = '10s'; {deletes}"


@pytest.fixture
def db(emptying_sql, django_db_blocker):
    """A database whose data is really committed, so that threads and processes can see it."""
    with django_db_blocker.unblock():
        yield
        connections.close_all()  # and with it whatever locks and settings the test left
        with connection.cursor() as cursor:
            cursor.execute(emptying_sql)
        connection.close()


@pytest.fixture
def transactional_db(db):
    """The same as `db`."""


@pytest.fixture
def _django_db_helper(db):
    """Sends the `django_db` mark to `db` as well."""


@pytest.fixture(autouse=True)
def _own_storage(settings, tmp_path_factory):
    settings.RETENTION_STORAGE = str(tmp_path_factory.mktemp("store"))


class Manage:
    """Runs manage.py as a real process. In `env`, None removes a variable."""

    def __init__(self):
        self.processes = []

    def __call__(self, *args, env=None, timeout=120, **popen):
        process = self.start(*args, env=env, **popen)
        stdout, stderr = process.communicate(timeout=timeout)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def start(self, *args, env=None, **popen):
        variables = {**os.environ, **self.variables(), **(env or {})}
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        process = subprocess.Popen(
            [sys.executable, ROOT / "manage.py", *map(str, args)],
            env={name: str(value) for name, value in variables.items() if value is not None},
            text=True,
            **{**streams, **popen},
        )
        self.processes.append(process)
        return process

    def variables(self):
        """The test database, and the settings as they are at this moment."""
        database = connection.settings_dict
        host = quote(database["HOST"], safe="")
        names = [name for name in dir(django_settings) if name.startswith("RETENTION_")]
        return {
            "DATABASE_URL": f"postgres://{database['USER']}@/{database['NAME']}?host={host}",
            **{
                name: getattr(django_settings, name)
                for name in (*names, "STORAGE_EMULATOR_HOST", "SECRET_KEY")
            },
        }

    def kill_all(self):
        for process in self.processes:
            with process:
                process.kill()


@pytest.fixture
def manage(db):
    runner = Manage()
    yield runner
    runner.kill_all()
