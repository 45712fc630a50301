import json

import pytest
from django.db import connection

from retention.errors import Refused
from retention_console import database, home
from tests.setup.conftest import assert_one_line, sql

EXTERNAL = {"RETENTION_STORAGE": "/nonexistent/store", "SECRET_KEY": "key"}
NOWHERE = "postgres://user:hunter2@/name?host=/nonexistent"


@pytest.mark.parametrize(
    ("env", "text"),
    [
        ({"RETENTION_MARGIN_DAYS": "soon"}, "RETENTION_MARGIN_DAYS must be a whole number"),
        ({"RETENTION_MARGIN_DAYS": "367"}, "from 0 to 366"),
        ({"RETENTION_GRACE_DAYS": "-1"}, "RETENTION_GRACE_DAYS must be a whole number"),
        ({"DEBUG": "maybe"}, "DEBUG must be true or false"),
        ({"DATABASE_URL": "mysql://user:hunter2@localhost/name"}, "postgres://"),
        ({"DATABASE_URL": "postgres://user:hunter2/x@localhost/name"}, "percent-encoded"),
        ({"DATABASE_URL": NOWHERE}, "RETENTION_STORAGE and SECRET_KEY must be set"),
        ({"DATABASE_URL": NOWHERE, **EXTERNAL}, "The database failed"),
        ({"RETENTION_STORAGE": "gs://bucket"}, "needs DATABASE_URL"),
        ({"RETENTION_STORAGE": "s3://user:hunter2@bucket"}, "a folder, or gs://BUCKET"),
        ({"STORAGE_EMULATOR_HOST": "localhost:port"}, "HOST:PORT"),
        ({"EMAIL_URL": "pigeon://user:hunter2@localhost"}, "EMAIL_URL must look like"),
        ({"RETENTION_ALERT_BACKUP": "hunter2"}, "Slack webhook"),
        ({"RETENTION_HOME": "/dev/null/home"}, "RETENTION_HOME: can't use"),
    ],
)
def test_a_bad_setting_gets_one_line_with_no_password(fresh, env, text):
    result = fresh("showmigrations", env=env)

    assert_one_line(result, text)
    assert "hunter2" not in result.stderr


def test_values_are_normalised_and_empty_ones_mean_the_default(fresh):
    env = {
        "DATABASE_URL": NOWHERE,
        "SECRET_KEY": "$ecret",
        "RETENTION_STORAGE": "gs://bucket/",
        "STORAGE_EMULATOR_HOST": "127.0.0.1:9023",
        "RETENTION_GRACE_DAYS": "",
    }
    code = f"print(*(getattr(settings, name) for name in {list(env)[1:]}))"

    assert fresh.python(code, env).stdout == "$ecret gs://bucket http://127.0.0.1:9023 30\n"
    assert not fresh.home.exists()


def test_the_secret_key_is_generated_once(fresh):
    processes = [fresh.start("diffsettings") for _ in range(3)]

    [key] = {process.communicate()[0].split("SECRET_KEY = ")[1].split()[0] for process in processes}
    assert key == repr((fresh.home / "secret_key").read_text())


def test_a_shared_folder_used_as_the_home_keeps_its_mode(tmp_path):
    (tmp_path / "another program's file").touch()
    tmp_path.chmod(0o755)

    home.secret_key(tmp_path)

    assert tmp_path.stat().st_mode & 0o777 == 0o755


@pytest.fixture
def other_database(manage):
    """The variables for an empty database whose defaults are the wrong ones."""
    with connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE other")
        cursor.execute("ALTER DATABASE other SET default_transaction_isolation = 'serializable'")
    url = manage.variables()["DATABASE_URL"]
    yield {"DATABASE_URL": url.replace(f"/{connection.settings_dict['NAME']}?", "/other?")}
    with connection.cursor() as cursor:
        cursor.execute("DROP DATABASE other WITH (FORCE)")


def test_a_configured_database_is_migrated_only_on_request_and_reads_committed(
    manage, other_database
):
    query = sql("SELECT current_setting('transaction_isolation'), current_setting('jit')")
    assert_one_line(manage(*query, env=other_database), "not migrated")

    assert manage("migrate", env=other_database).returncode == 0

    assert manage(*query, env=other_database).stdout == "read committed|off\n"


def test_a_demo_home_ignores_the_configured_services(fresh):
    fresh.home = home.make_demo(fresh.home)
    configured = {
        "DATABASE_URL": NOWHERE,
        "RETENTION_STORAGE": "gs://bucket",
        "EMAIL_URL": "smtp://localhost",
        "RETENTION_ALERT_EMAIL": "operator@example.com",
        "RETENTION_GRACE_DAYS": "30",
    }
    code = (
        "print(settings.RETENTION_DEMO, settings.EMBEDDED_POSTGRES.home, "
        "settings.RETENTION_STORAGE, settings.EMAIL_FILE_PATH, "
        "repr(settings.RETENTION_ALERT_EMAIL), settings.RETENTION_GRACE_DAYS)"
    )

    printed = fresh.python(code, configured).stdout

    assert printed == f"True {fresh.home} {fresh.home}/store {fresh.home}/mail '' 0\n"
    assert home.make_demo(fresh.home) == fresh.home


def test_the_demo_moves_to_its_own_home_before_settings_are_read(fresh):
    result = fresh("demo", "--help", env={"DATABASE_URL": "not even a URL"})

    assert "DATABASE_URL" not in result.stderr
    assert [path.name for path in fresh.home.iterdir()] == ["demo"]
    assert home.is_demo(fresh.home / "demo")


def test_the_demo_does_not_take_over_a_folder_that_holds_other_data(fresh):
    (fresh.home / "demo" / "store").mkdir(parents=True)

    assert_one_line(fresh("demo"), "not the demo's")


def test_logs_are_json_lines_when_standard_error_is_no_terminal(fresh):
    code = (
        "import logging, structlog\n"
        "structlog.get_logger('retention.sweep').info('廃棄', deleted=3)\n"
        "logging.getLogger('library').warning('%s lines', 'two\\n')"
    )

    result = fresh.python(code)

    ours, theirs = map(json.loads, result.stderr.splitlines())
    assert (ours["severity"], ours["message"], ours["deleted"]) == ("INFO", "廃棄", 3)
    assert (theirs["severity"], theirs["message"]) == ("WARNING", "two\n lines")
    assert ours["time"] <= theirs["time"]
    assert result.stdout == ""


def test_the_admin_and_its_styles_are_served_with_debug_off(client, db):
    login = client.get("/", follow=True)
    styles = client.get("/static/admin/css/base.css")

    assert login.redirect_chain[-1][0] == "/accounts/login/?next=/admin/"
    assert (login.status_code, styles.status_code) == (200, 200)
    assert b"body" in styles.getvalue()


@pytest.mark.parametrize("major", [13, 14])
def test_a_server_older_than_15_is_refused(db, settings, monkeypatch, major):
    settings.EMBEDDED_POSTGRES = None
    connection.close()

    with monkeypatch.context() as patch:
        patch.setattr(connection, "pg_version", major * 10_000)
        patch.setattr("django.db.backends.base.base.RAN_DB_VERSION_CHECK", set())
        with pytest.raises(Refused, match="PostgreSQL 15 or later"):
            database.prepare()
