"""Removes each guard in turn from a scratch copy, and fails unless a test notices.

    python -m tests.faults.mutate [WORD...]    # only the guards with one of these in their name

Each run is a fork with the libraries loaded, and clones a database that was migrated once.
"""

import compileall
import gc
import importlib.util
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psycopg
import pytest

from retention_console.postgres import DATABASE, USER, Cluster

ROOT = Path(__file__).resolve().parents[2]
WORKERS = 6  # a run spends much of its time waiting for Postgres
OURS = ("retention", "retention_console", "tests")
COPIED = (*OURS, "templates", "docs", "manage.py", "pyproject.toml")
LIBRARIES = """django.contrib.admin django.contrib.postgres.fields django.db.migrations django.test
    google.cloud.storage openpyxl pydantic.main rich.progress structlog"""
TRIGGERS = """
    SELECT tgrelid::regclass || '.' || substring(tgname FROM 'pgtrigger_(.*)_'),
        format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass), pg_get_functiondef(tgfoid)
    FROM pg_trigger WHERE NOT tgisinternal"""
# Tests watch pg_locks, which would show them the other runs on this server too.
OWN_LOCKS_ONLY = """
    CREATE VIEW public.pg_locks AS SELECT * FROM pg_catalog.pg_locks WHERE pid IN (
        SELECT pid FROM pg_catalog.pg_locks l JOIN pg_database d ON d.oid = l.database
        WHERE datname = current_database()
    );
    ALTER ROLE CURRENT_USER SET search_path = public, pg_catalog"""
# Added to the copy's conftest.py, in place of a server and a migration for each run.
USE_THE_CLONE = """

@pytest.fixture(scope="session")
def django_db_setup(django_test_environment):
    connection.settings_dict.update(HOST=os.environ["CLONE_HOST"], NAME=os.environ["CLONE_NAME"])
"""


class Guard(NamedTuple):
    name: str
    place: str
    old: str
    new: str
    tests: str


TABLE = tomllib.loads(Path(__file__).with_name("guards.toml").read_text())
GUARDS = [Guard(name, place, *row) for place, rows in TABLE.items() for name, row in rows.items()]


class Stale(Exception):
    """The code has moved on, and the table has to follow."""


def replaced(text, guard):
    """However the text is wrapped and indented."""
    pattern = r"\s+".join(map(re.escape, guard.old.split()))
    mutated, count = re.subn(pattern, lambda _: guard.new, text)
    if count != 1:
        raise Stale(f"{guard.old!r} is in {guard.place} {count} times")
    return mutated


class Bench:
    def __init__(self, scratch):
        self.scratch, self.copy, self.cluster = scratch, scratch / "copy", Cluster(scratch / "home")

    def prepare(self):
        self.copy.mkdir()
        for name in COPIED:
            copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
            copy(ROOT / name, self.copy / name)
        with (self.copy / "tests/conftest.py").open("a") as conftest:
            conftest.write(USE_THE_CLONE)
        compileall.compile_dir(self.copy, quiet=1)
        self.cluster.home.mkdir(mode=0o700)
        self.cluster.start(durable=False)
        env = {"PATH": os.environ["PATH"], "RETENTION_HOME": str(self.cluster.home)}
        subprocess.run(
            [sys.executable, self.copy / "manage.py", "migrate", "-v0"], env=env, check=True
        )
        self.sql(DATABASE, OWN_LOCKS_ONLY)
        self.triggers = {name: rest for name, *rest in self.sql(DATABASE, TRIGGERS)}

    def sql(self, database, statement):
        where = {"host": str(self.cluster.host), "hostaddr": "", "port": 5432, "user": USER}
        with psycopg.connect(dbname=database, autocommit=True, **where) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def clone(self):
        name = f"run_{os.getpid()}"
        self.sql("template1", f"CREATE DATABASE {name} TEMPLATE {DATABASE}")
        shutil.copytree(self.copy, self.scratch / name, copy_function=os.link)
        try:
            yield self.scratch / name
        finally:
            shutil.rmtree(self.scratch / name)
            self.sql("template1", f"DROP DATABASE {name} WITH (FORCE)")

    def mutate(self, tree, guard):
        if guard.place in self.triggers:
            drop, definition = self.triggers[guard.place]
            self.sql(tree.name, replaced(definition, guard) if guard.old else drop)
        elif (file := tree / "retention" / guard.place).is_file():
            text = replaced(file.read_text(), guard)
            file.unlink()  # it is a link to the copy that other runs use
            file.write_text(text)
            Path(importlib.util.cache_from_source(file)).unlink()
        else:
            raise Stale(f"there is no {guard.place}")

    def judge(self, guard):
        """In a process of its own. Returns whether all is well, and a line that says so."""
        with self.clone() as tree:
            try:
                if guard.place:
                    self.mutate(tree, guard)
            except Stale as stale:
                return False, f"STALE     {guard.name}: {stale}"
            status, failure = self.test(tree, guard.tests.split())
        if status == pytest.ExitCode.OK:
            return not guard.place, f"{'SURVIVED' if guard.place else 'passes':9} {guard.name}"
        caught = bool(guard.place and failure and failure.when == "call")
        how = f"{failure.head_line}: {_message(failure)}" if failure else f"pytest says {status!r}"
        return caught, f"{'caught' if caught else 'BROKEN':9} {guard.name} ({how})"

    def test(self, tree, tests):
        for name in [name for name in sys.modules if name.partition(".")[0] in OURS]:
            del sys.modules[name]
        multiprocessing.current_process().daemon = False  # some tests fork in their turn
        os.chdir(tree)
        sys.path[0] = str(tree)
        os.environ.update(CLONE_HOST=str(self.cluster.host), CLONE_NAME=tree.name)
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        files = sorted({f"tests/{test.partition(':')[0]}.py" for test in tests})
        chooser = Chooser(tests)
        options = [
            "-x",
            "--tb=line",
            "-ppytest_django.plugin",
            "-pno:cacheprovider",
            f"--basetemp={tree}/tmp",
        ]
        with Path(os.devnull).open("w") as silence:
            os.dup2(silence.fileno(), 1)
            return pytest.main(
                [*options, "--assert=plain", *files], plugins=[chooser]
            ), chooser.failure


class Chooser:
    """Keeps the tests that `folder/file:part of a name` picks, and notes the first failure."""

    def __init__(self, tests):
        self.patterns = [test.replace(":", r"\.py::.*") for test in tests]
        self.failure = None

    def pytest_collection_modifyitems(self, items):
        found = [[i for i in items if re.search(pattern, i.nodeid)] for pattern in self.patterns]
        items[:] = dict.fromkeys(i for some in found for i in some) if all(found) else []

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.failure = self.failure or report


def _message(failure):
    return failure.longrepr.reprcrash.message.partition("\n")[0][:120]


def check(bench, guards):
    tests = " ".join(sorted({test for guard in guards for test in guard.tests.split()}))
    untouched = Guard("these tests, with every guard in place", "", "", "", tests)
    verdicts = []
    with multiprocessing.get_context("fork").Pool(WORKERS, maxtasksperchild=1) as pool:
        for fine, line in pool.imap_unordered(bench.judge, [untouched, *guards]):
            print(line, flush=True)
            verdicts.append(fine)
    unlisted = bench.triggers.keys() - {guard.place for guard in GUARDS}
    for trigger in sorted(unlisted):
        print(f"UNLISTED  the trigger {trigger}")
    print(f"{len(guards)} guards, {verdicts.count(False) + len(unlisted)} problems.")
    return all(verdicts) and not unlisted


def main(words):
    guards = [guard for guard in GUARDS if not words or any(word in guard.name for word in words)]
    if not guards:
        return "No guard has such a name."
    for library in LIBRARIES.split():
        importlib.import_module(library)
    gc.freeze()
    with tempfile.TemporaryDirectory(prefix="retention-guards-") as scratch:
        bench = Bench(Path(scratch))
        try:
            bench.prepare()
            return 0 if check(bench, guards) else 1
        finally:
            bench.cluster.stop()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
