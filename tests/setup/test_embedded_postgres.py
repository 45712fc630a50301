import os
import pwd
import shutil
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from retention_console.postgres import DATABASE, USER, Cluster
from tests.setup.conftest import assert_one_line, sql

COUNT = sql("SELECT count(*) FROM receipts")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def server_pid(cluster):
    return int((cluster.data / "postmaster.pid").read_text().split()[0])


def connect(cluster):
    return psycopg.connect(host=str(cluster.host), user=USER, dbname=DATABASE, autocommit=True)


def test_commands_that_start_together_share_one_private_migrated_database(fresh, tmp_path):
    tmp_path.chmod(0o700)
    fresh.home = tmp_path / ("証憑 'of' \"a\", $long name " * 4) / "home"
    query = sql(
        "SELECT (SELECT count(*) FROM receipts), current_setting('listen_addresses'), "
        "current_setting('server_encoding'), datcollate, current_setting('fsync'), "
        "pg_postmaster_start_time() FROM pg_database WHERE datname = current_database()"
    )

    results = {process.communicate() for process in [fresh.start(*query) for _ in range(3)]}

    [(stdout, stderr)] = results
    assert stderr == ""
    assert stdout.startswith("0||UTF8|C|on|")
    assert {mode(path) for path in (tmp_path, fresh.home, fresh.cluster.data)} == {0o700}
    assert mode(fresh.home / "secret_key") == 0o600


def test_the_database_runs_until_it_is_stopped_and_starts_again_when_needed(fresh):
    assert fresh(*COUNT).stdout == "0\n"
    assert fresh.cluster.is_running()

    assert fresh("stop_database").stdout == "The database has stopped.\n"
    assert not fresh.cluster.is_running()
    assert fresh("stop_database").stdout == "The database was not running.\n"
    assert fresh(*COUNT).stdout == "0\n"


def test_an_upgrade_is_migrated_by_the_next_command(fresh):
    assert fresh("migrate", "sessions", "zero").returncode == 0

    assert fresh(*sql("SELECT count(*) FROM django_session")).stdout == "0\n"


def test_committed_data_survives_a_crash_after_which_the_pid_belongs_to_another(fresh):
    cluster = fresh.cluster
    cluster.start()
    with connect(cluster) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 7")
    pid, pid_file = server_pid(cluster), cluster.data / "postmaster.pid"
    os.kill(pid, signal.SIGKILL)

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=pid_file.stat().st_uid) as other:
        pid_file.write_text(pid_file.read_text().replace(str(pid), str(other.pid), 1))
        assert fresh(*sql("TABLE kept")).stdout == "7\n"
        assert other.poll() is None


def test_a_first_start_that_was_cut_short_is_done_again(fresh):
    (fresh.home / "postgres.new" / "base").mkdir(parents=True)

    assert fresh(*COUNT).stdout == "0\n"


def test_libpq_variables_do_not_redirect_the_embedded_connection(fresh):
    elsewhere = {"PGHOSTADDR": "not-an-address", "PGPORT": "1", "PGDATABASE": "x", "PGUSER": "x"}

    assert fresh(*COUNT, env=elsewhere).stdout == "0\n"


@pytest.mark.parametrize(
    "command", ["help", "--help", "migrate --help", "check", "makemigrations --check --dry-run"]
)
def test_a_command_that_needs_no_database_makes_none(fresh, command):
    result = fresh(*command.split())

    assert (result.returncode, result.stderr) == (0, "")
    assert not fresh.cluster.data.exists()


def test_a_data_folder_is_only_opened_by_the_major_version_that_made_it(fresh):
    fresh.cluster.data.mkdir(parents=True)
    (fresh.cluster.data / "PG_VERSION").write_text("99\n")

    assert_one_line(fresh(*COUNT), "made by PostgreSQL 99")


def test_a_server_that_cannot_start_says_why(fresh):
    fresh.cluster.start()
    fresh.cluster.stop()
    (fresh.cluster.data / "postgresql.auto.conf").write_text("nonsense = 1\n")

    assert_one_line(fresh(*COUNT), "postgresql.auto.conf")


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test already runs as an ordinary user")
def test_an_ordinary_user_gets_a_database_of_their_own():
    user = pwd.getpwnam("nobody")
    python = shutil.which("python3", path="/usr/local/bin:/usr/bin")
    import_paths = [Path(__file__).parents[2], Path(psycopg.__file__).parents[1]]

    def run(*args):
        return subprocess.run(
            [python, *args],
            env={"HOME": folder, "PYTHONPATH": os.pathsep.join(map(str, import_paths))},
            cwd=folder,
            user=user.pw_uid,
            group=user.pw_gid,
            extra_groups=[],
            capture_output=True,
            text=True,
            check=False,
        )

    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, user.pw_uid, user.pw_gid)
        if not python or run("-c", "import psycopg, retention").returncode:
            pytest.skip("an ordinary user can't read this checkout or run its libraries")
        cluster = Cluster(Path(folder, ".local/share/retention-console"))
        try:
            result = run(import_paths[0] / "manage.py", *COUNT)
            assert (result.stdout, result.stderr) == ("0\n", "")
            assert cluster.data.stat().st_uid == user.pw_uid
        finally:
            cluster.stop()
