import json
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection, transaction

from retention import db, doctor, store
from retention.models import Installation, Job, ScheduleMark
from retention.models.alerts import Alert, AlertDelivery
from retention.outbox import heartbeat

HOUR = timedelta(hours=1)
WEBHOOK = "http://127.0.0.1:9/hooks/secret"
MAIL = {"EMAIL_URL": "smtp://127.0.0.1:9"}  # neither is ever contacted


@pytest.fixture
def sound(gcs, settings):
    settings.RETENTION_ALERT_EMAIL, settings.RETENTION_ALERT_BACKUP = "ops@example.com", WEBHOOK
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    store.claimed()
    heartbeat.beat()
    now = db.now()
    alert = Alert.objects.create(kind="drill", topic="a", day=now.date())
    for channel in ("primary", "backup"):
        AlertDelivery.objects.create(
            alert=alert, channel=channel, status="delivered", attempted_at=now, delivered_at=now
        )
    return gcs


def amiss():
    return {check.key: check.state for check in doctor.examine() if check.state != "ok"}


def states(result):
    return {check["key"]: check["state"] for check in json.loads(result.stdout)["checks"]}


def test_a_sound_installation_passes_with_one_line_a_check(sound, manage):
    result = manage("doctor", env=MAIL)

    assert (result.returncode, result.stderr) == (0, "")
    lines = [line.split()[:2] for line in result.stdout.splitlines()]
    # The tests connect as the owner. tests/deploy has the console's own role.
    assert (len(lines), [line for line in lines if line[0] != "ok"]) == (21, [["warning", "role"]])
    assert "secret" not in result.stdout


def test_it_neither_claims_the_store_nor_writes_anything(gcs, manage):
    result = manage("doctor", "--json")

    assert (result.returncode, states(result)["marker"]) == (1, "ok")
    reads = {"bucket", "permissions", "get", "download", "list"}
    assert {each.operation for each in gcs.requests} <= reads
    assert not Installation.objects.exists()
    assert not Job.objects.exists()


def test_an_unreachable_database_is_a_failed_check_and_the_rest_go_on(sound, manage, tmp_path):
    url = f"postgres://nobody@/absent?host={tmp_path}"

    result = manage("doctor", "--json", env={"DATABASE_URL": url, **MAIL})

    assert (result.returncode, result.stderr) == (1, "Checks that failed: database.\n")
    assert (states(result)["worker"], states(result)["lifecycle"]) == ("skipped", "ok")


def test_an_unmigrated_database_is_a_failed_check(sound, manage):
    url = manage.variables()["DATABASE_URL"].replace(connection.settings_dict["NAME"], "template1")

    result = manage("doctor", env={"DATABASE_URL": url, **MAIL})

    assert (result.returncode, result.stderr) == (1, "Checks that failed: migrations.\n")
    assert "Run migrate." in result.stdout


@pytest.mark.parametrize(
    ("sql", "key"),
    [
        ("SET TRANSACTION READ ONLY", "database"),
        ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "isolation"),
        ("SET LOCAL session_replication_role = replica", "triggers"),
        ("ALTER TABLE audit_log DISABLE TRIGGER USER", "triggers"),
        ("DROP TABLE legal_hold_placements", "triggers"),
        ("INSERT INTO django_migrations VALUES (0, 'retention', '9999_x', now())", "migrations"),
    ],
)
def test_a_fault_of_the_database_fails_its_check(sound, sql, key):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(sql)
        found = amiss()
        transaction.set_rollback(True)

    assert [name for name, state in found.items() if state == "failed"] == [key]


def test_a_server_that_is_too_old_fails(sound, monkeypatch):
    monkeypatch.setattr(doctor, "OLDEST_POSTGRES", 99)

    assert amiss() == {"version": "failed"}


@pytest.mark.parametrize(
    ("setting", "value", "expected"),
    [
        ("object_retention", False, {"object_retention": "failed"}),
        ("lifecycle", [{"action": {"type": "Delete"}}], {"lifecycle": "failed"}),
        ("lifecycle", [{"action": {"type": "SetStorageClass"}}], {}),
        ("soft_delete", timedelta(0), {"soft_delete": "warning"}),
        ("versioning", True, {"versioning": "failed"}),
        ("denied_permissions", ["storage.objects.delete"], {"permissions": "failed"}),
        ("clock", lambda: datetime.now(UTC) + HOUR / 60, {"clock": "failed"}),
        ("clock", lambda: datetime.now(UTC) - HOUR / 60, {"clock": "failed"}),
    ],
)
def test_each_setting_of_the_bucket_is_judged_alone(sound, setting, value, expected):
    setattr(sound.config, setting, value)

    assert amiss() == expected


def test_a_missing_or_foreign_marker_fails(sound):
    sound.remove(store.MARKER)
    assert amiss() == {"marker": "failed", "seals": "skipped"}

    sound.seed(store.MARKER, b"another")
    assert amiss() == {"marker": "failed", "seals": "skipped"}


def test_a_missing_bucket_fails_and_its_settings_are_skipped(sound):
    sound.remove_bucket()

    assert (amiss()["store"], amiss()["versioning"]) == ("failed", "skipped")


@pytest.mark.parametrize(
    ("backup", "state"),
    [("", "failed"), ("OPS@example.com", "failed"), ("backup@example.com", "warning")],
)
def test_the_backup_must_be_set_and_independent(sound, settings, backup, state):
    settings.RETENTION_ALERT_BACKUP = backup

    assert amiss() == {"channels": state}


def test_mail_that_only_goes_to_files_fails(sound, manage):
    assert manage("doctor").stderr == "Checks that failed: mail.\n"


def test_a_channel_whose_last_alert_failed_fails_and_an_untried_one_warns(sound):
    AlertDelivery.objects.filter(channel="backup").update(status="failed", delivered_at=None)
    AlertDelivery.objects.filter(channel="primary").delete()

    assert amiss() == {"primary_delivery": "warning", "backup_delivery": "failed"}


def test_a_silent_or_absent_worker_fails(sound):
    ScheduleMark.objects.update(reached=db.now() - HOUR)
    assert amiss() == {"worker": "failed"}

    ScheduleMark.objects.all().delete()
    assert amiss() == {"worker": "failed"}


def test_work_that_is_overdue_or_keeps_failing_fails(sound):
    Job.objects.create(kind="sweep")
    assert amiss() == {}

    Job.objects.update(run_after=db.now() - HOUR)
    assert amiss() == {"outbox": "failed"}

    Job.objects.update(run_after=db.now() + HOUR, attempts=4)
    assert amiss() == {"outbox": "failed"}


def test_a_warning_is_shown_with_its_advice_and_does_not_fail_the_command(sound, manage):
    result = manage("doctor", env={"RETENTION_ALERT_BACKUP": "backup@example.com", **MAIL})

    [line] = [line for line in result.stdout.splitlines() if line.startswith("warning channels")]
    assert (result.returncode, "Slack webhook" in line) == (0, True)
