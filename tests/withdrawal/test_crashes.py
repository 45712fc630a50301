"""A crash at any step, then a rerun, ends in the same state with each event logged once."""

from contextlib import suppress
from itertools import count

import pytest
from django.db import connection

from retention import tasks
from retention.accounts import errands, returning, withdrawing
from retention.models import AuditEntry, Job, Membership, User
from tests.console.support import signed_in
from tests.factories import make_tenant
from tests.withdrawal.support import (
    ADDRESS,
    CUSTOMER,
    UID,
    age,
    deletion_events,
    erase,
    host_user,
    status,
    traces,
)


class Crash(BaseException):
    pass


def crashes(step, at):
    """Whether the step got as far as its nth write, where the connection then dies."""
    writes = count()

    def die(execute, sql, *rest):
        writing = not sql.startswith("SELECT") or "advisory_xact" in sql
        if writing and next(writes) == at:
            connection.connection.close()
            raise Crash
        return execute(sql, *rest)

    with suppress(Crash):
        with connection.execute_wrapper(die):
            step()
        return False
    connection.close()
    return True


@pytest.mark.parametrize("broken", ["withdraw", "first errands", "tombstone", "last errands"])
def test_a_crash_at_every_write_of_a_step_changes_nothing_in_the_end(services, smtp, broken):
    for at in count():
        tenant, user = make_tenant(f"t{at}"), host_user(services)
        Membership.objects.create(user=user, tenant=tenant, role="officer")
        signed_in(user)
        smtp.messages.clear()
        steps = {
            "withdraw": lambda user=user: withdrawing.withdraw(user),
            "first errands": lambda: tasks.relay(errands.JOBS),
            "wait": lambda user=user: age(user, days=30),
            "tombstone": erase,
            "last errands": lambda: tasks.relay(errands.JOBS),
        }
        for name, step in steps.items():
            if name == broken:
                crashed = crashes(step, at)
            step()
        assert deletion_events(user) == ["requested", "executed"]
        logged = AuditEntry.objects.filter(tenant=tenant).order_by("sequence")
        assert [e.event for e in logged] == ["tenant.changed"] * 2 + ["account.role.revoked"]
        assert (status(tenant), services.identities, services.customers) == ("closed", set(), set())
        assert len({message["Subject"] for message in smtp.messages}) == 2
        assert not Job.objects.filter(errands.JOBS).exists()
        if not crashed:
            break
    assert at > 3
    assert traces() == set()


def test_a_crash_at_every_write_of_starting_anew_leaves_the_old_account_whole(services):
    withdrawing.withdraw(user := host_user(services))
    for at in count():
        if not crashes(lambda: returning.start_anew(user, "new"), at):
            break
        assert (User.objects.get().email, deletion_events(user)) == (ADDRESS, ["requested"])
    assert at > 3
    assert (User.objects.count(), deletion_events(user)) == (2, ["requested", "executed"])


def test_the_commands_finish_after_a_kill_in_the_middle_of_a_deletion(services, smtp, manage):
    user = host_user(services)
    env = {"FIREBASE_AUTH_EMULATOR_HOST": services.host}
    env["EMAIL_URL"] = f"smtp://127.0.0.1:{smtp.port}"
    for command in (["withdraw_user", ADDRESS], ["tombstone_users", "--json"]):
        process = manage.start(*command, env=env)
        services.on_delete = process.kill
        assert process.wait(60) < 0
        services.on_delete = lambda: None
        again = manage(*command, env=env)
        assert again.returncode == 0, again.stderr
        age(user, days=30)
    assert '"failing_jobs": 0' in again.stdout
    assert (services.deletions, len(smtp.messages)) == ([UID, CUSTOMER], 2)
    assert (deletion_events(user), traces()) == (["requested", "executed"], set())
