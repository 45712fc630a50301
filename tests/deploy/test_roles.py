import json
import time

import pytest
from psycopg.errors import InsufficientPrivilege

from tests.deploy.conftest import HOLD, add_receipts, succeeds

SIGN_IN = """
from django.test.utils import setup_test_environment; setup_test_environment()
from django.urls import reverse
from retention.models import User
from tests.access.support import enrol, with_password
_secret, page = enrol(with_password(User.objects.get(email="operator@example.com")))
tenants = page.client.get(reverse("admin:retention_tenant_changelist"))
print(tenants.status_code, "Acme" in tenants.text)
"""


def role_check(result):
    [check] = [each for each in json.loads(result.stdout)["checks"] if each["key"] == "role"]
    return check["state"], check["found"]


def wait_until(session, query):
    deadline = time.monotonic() + 90
    while not session.execute(query).fetchone()[0]:
        assert time.monotonic() < deadline, query
        time.sleep(0.1)


def test_the_apps_role_imports_holds_sweeps_signs_in_and_runs_jobs(external, tmp_path):
    add_receipts(external, tmp_path)
    succeeds(external(*HOLD))
    report = json.loads(succeeds(external("run_sweep", "--json")))
    assert (report["deleted"], report["skipped"], report["failed"]) == (1, 1, 0)

    succeeds(external("add_user", "operator@example.com", "--role", "operator"))
    assert succeeds(external("shell", "--no-imports", "-c", SIGN_IN)) == "200 True\n"

    with external.connect(external.role) as app:
        [hold] = app.execute("SELECT id FROM legal_holds").fetchone()
        at_once = {"RETENTION_RELEASE_DELAY_MINUTES": 0}
        worker = external.start("qcluster", env=at_once)
        try:
            succeeds(external("release_hold", hold, "--reason", "Over", "--noinput", env=at_once))
            wait_until(app, "SELECT array_agg(reference) = '{new}' FROM receipts")
            app.execute("INSERT INTO outbox (kind) VALUES ('reconcile'), ('seal'), ('watch')")
            wait_until(app, "SELECT NOT EXISTS (SELECT FROM outbox WHERE run_after <= now())")
        finally:
            worker.terminate()
            log = worker.communicate(timeout=20)[1]
        assert app.execute("SELECT count(*) FROM dead_letters").fetchone() == (0,)
    assert "permission denied" not in log
    succeeds(external("verify_audit"))


@pytest.mark.parametrize(
    "statement",
    [
        *(
            template.format(table)
            for table in ("audit_log", "deletion_events", "seals")
            for template in ("UPDATE {} SET id = id", "DELETE FROM {}", "TRUNCATE {} CASCADE")
        ),
        "UPDATE receipt_versions SET reason = ''",
        "DELETE FROM legal_holds",
        "TRUNCATE receipts CASCADE",
        "DELETE FROM django_migrations",
        "DROP TABLE audit_log",
        "ALTER TABLE receipts DISABLE TRIGGER USER",
        "DROP TRIGGER {trigger} ON receipts",
        "DROP FUNCTION {trigger} CASCADE",
        "CREATE TRIGGER own BEFORE INSERT ON audit_log EXECUTE FUNCTION {trigger}()",
        "CREATE OR REPLACE FUNCTION _pgtrigger_should_ignore(name) RETURNS boolean RETURN true",
        "SET session_replication_role = replica",
        "SET ROLE {owner}",
        "CREATE TEMPORARY TABLE legal_holds (LIKE public.legal_holds)",
        "CREATE TEMPORARY VIEW legal_holds AS SELECT * FROM public.legal_holds WHERE false",
        "CREATE TABLE pg_temp.legal_holds ()",
        "CREATE SCHEMA AUTHORIZATION CURRENT_USER",
        "CREATE TABLE public.own ()",
    ],
)
def test_the_apps_role_is_not_allowed_to(external, statement):
    guard = "SELECT tgname FROM pg_trigger WHERE tgname LIKE '%guard_delete%'"
    with external.connect(external.role) as app:
        [trigger] = app.execute(guard).fetchone()
        with pytest.raises(InsufficientPrivilege):
            app.execute(statement.format(trigger=trigger, owner=external.owner))


def test_doctor_names_the_role_and_migrate_puts_its_grants_right(external):
    state, found = role_check(external.as_owner("doctor", "--json"))
    assert (state, external.owner in found) == ("warning", True)

    with external.connect(external.owner) as owner:
        owner.execute(f'CREATE TABLE added (); GRANT DELETE ON audit_log TO "{external.role}"')
    state, found = role_check(external("doctor", "--json"))
    assert (state, "added" in found, "audit_log" in found) == ("failed", True, True)

    succeeds(external.as_owner("migrate", RETENTION_APP_PASSWORD=None))
    state, found = role_check(external("doctor", "--json"))
    assert (state, external.role in found) == ("ok", True)


def test_migrate_refuses_a_role_that_it_cannot_confine(external):
    heir = f"heir_{external.owner}"
    external.administer(f"CREATE ROLE {heir} IN ROLE {external.owner}")

    for role, cause in [
        (heir, "could still alter the tables"),
        (external.owner, "own role"),
        ("absent", "There is no role absent"),
    ]:
        result = external.as_owner("migrate", RETENTION_APP_ROLE=role, RETENTION_APP_PASSWORD=None)
        [line] = result.stderr.splitlines()
        assert (result.returncode, cause in line) == (1, True)
