import os
import subprocess
import sys

import pytest

from retention_console.postgres import Cluster
from tests.conftest import ROOT, Manage


class Installation(Manage):
    """Runs manage.py with nothing configured but a home."""

    def __init__(self, home):
        super().__init__()
        self.home = home

    @property
    def cluster(self):
        return Cluster(self.home)

    def variables(self):
        return {"RETENTION_HOME": self.home}

    def python(self, code, env=None):
        """What a script that has set Django up prints."""
        script = f"import django; django.setup(); from django.conf import settings\n{code}"
        variables = {**os.environ, "RETENTION_HOME": str(self.home), **(env or {})}
        variables["DJANGO_SETTINGS_MODULE"] = "retention_console.settings"
        return subprocess.run(
            [sys.executable, "-c", script],
            env=variables,
            cwd=ROOT,
            capture_output=True,
            text=True,
            check=True,
        )


@pytest.fixture
def fresh(tmp_path):
    installation = Installation(tmp_path / "home")
    yield installation
    installation.kill_all()
    for home in (installation.home, installation.home / "demo"):
        if home.is_dir():
            Cluster(home).stop()
            if Cluster(home).host.is_symlink():
                Cluster(home).host.unlink()


def sql(statement):
    """Arguments for a command that prints the statement's first row."""
    code = (
        "from django.db import connection; cursor = connection.cursor(); "
        f"cursor.execute({statement!r}); print(*cursor.fetchone(), sep='|')"
    )
    return "shell", "--no-imports", "-c", code


def assert_one_line(result, text, status=1):
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert text in result.stderr
