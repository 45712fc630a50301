import csv
from datetime import date
from urllib.parse import quote
from uuid import uuid4

import psycopg
import pytest
from django.conf import settings

from tests.conftest import Manage
from tests.setup.conftest import fresh  # noqa: F401


class External(Manage):
    """An installation like Cloud SQL's: its owner may create roles, and is no superuser."""

    def __init__(self, folder):
        super().__init__()
        name = uuid4().hex[:8]
        self.folder, self.owner, self.role = folder, f"owner_{name}", f"app-{name}"
        self.cluster = settings.EMBEDDED_POSTGRES
        self.administer(f"CREATE ROLE {self.owner} LOGIN CREATEROLE")
        self.create_database(f"first_{name}")

    def administer(self, statement):
        with self.connect("retention", "postgres") as superuser:
            superuser.execute(statement)

    def create_database(self, name):
        self.database = name
        self.administer(f"CREATE DATABASE {name} OWNER {self.owner}")

    def connect(self, role, database=None):
        host, name = str(self.cluster.host), database or self.database
        return psycopg.connect(host=host, user=role, dbname=name, autocommit=True)

    def url(self, role):
        return f"postgres://{role}@/{self.database}?host={quote(str(self.cluster.host), safe='')}"

    def variables(self):
        return {
            "DATABASE_URL": self.url(self.role),
            "RETENTION_HOME": self.folder / "home",
            "RETENTION_STORAGE": self.folder / "store",
            "RETENTION_BASE_URL": "http://localhost:8000",
            "RETENTION_GRACE_DAYS": 0,
            "SECRET_KEY": "k" * 50,
        }

    def as_owner(self, *args, **env):
        own = {"RETENTION_APP_ROLE": self.role, "RETENTION_APP_PASSWORD": "it's 100% long"}
        return self(*args, env={"DATABASE_URL": self.url(self.owner), **own, **env})


@pytest.fixture(scope="module")
def external(django_db_modify_db_settings, tmp_path_factory):
    installation = External(tmp_path_factory.mktemp("external"))
    succeeds(installation.as_owner("migrate"))
    yield installation
    installation.kill_all()


def succeeds(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def add_receipts(manage, folder):
    """A tenant with two receipts whose term is over, and one of today."""
    days = {"old": date(2011, 6, 1), "held": date(2012, 6, 1), "new": date.today()}  # noqa: DTZ011
    with (folder / "index.csv").open("w") as index:
        rows = csv.writer(index)
        rows.writerow(["reference", "date", "received", "amount", "counterparty", "file"])
        for name, day in days.items():
            (folder / f"{name}.pdf").write_text(f"%PDF-1.4 {name}")
            rows.writerow([name, day, day, 1100, "㈱見本商事", f"{name}.pdf"])
    succeeds(manage("add_tenant", "acme", "--name", "Acme", "--year-end", "03-31"))
    index, no_grace = folder / "index.csv", {"RETENTION_GRACE_DAYS": 0}
    succeeds(manage("import_receipts", "acme", index, "--noinput", env=no_grace))


HOLD = ("place_hold", "acme", "--reason", "An audit", "--from", "2012-04-01", "--to", "2013-03-31")
