from functools import partial

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.test.utils import CaptureQueriesContext

from retention import db, tasks
from retention.accounts import erasing, returning, roles, tokens
from retention.accounts.withdrawing import erasure_day, place_hold, withdraw
from retention.classifier import Diverged
from retention.errors import Refused
from retention.holds import releasing
from retention.models import Job, Receipt, User, UserSession
from retention.outbox import schedules
from retention.tenants.editing import set_tenant
from tests.access.support import mails
from tests.console.support import make_user, officer, operator, signed_in
from tests.factories import make_receipts, make_tenant, triggers_off
from tests.withdrawal.support import age, at_once, deletion_events, due, erase, relay, status


def test_withdrawing_ends_sessions_and_tokens_for_good():
    tenant = make_tenant()
    user, bystander = officer(tenant), signed_in(officer(tenant))
    client, (_token, secret) = signed_in(user), tokens.make("mine", tenant, user)
    withdraw(user)
    assert Session.objects.count() == 1
    returning.restore(user)
    assert [each.get("/admin/").status_code for each in (client, bystander)] == [302, 200]
    assert tokens.use(secret) is None


def test_repeating_a_withdrawal_moves_no_date_and_sends_no_second_mail():
    user = make_user(language="en")
    withdraw(user)
    age(user, days=3)
    first = user.deleted_at
    assert withdraw(user) is False
    relay()
    [mail] = mails(user.email)
    assert erasure_day(user) in mail
    assert (user.deleted_at, deletion_events(user)) == (first, ["requested"])


def test_of_two_last_operators_withdrawing_at_once_one_stays():
    outcomes = at_once(*(partial(withdraw, operator()) for _ in range(2)))
    assert outcomes.count(True) == User.objects.filter(deleted_at=None).count() == 1


def test_a_tokens_stand_in_cannot_withdraw():
    with pytest.raises(Refused, match="Revoke the token"):
        withdraw(tokens.make("host", None)[0].actor)


def test_an_only_officers_tenant_is_suspended_then_closed_with_its_receipts_kept(gcs):
    alone, shared = make_tenant(), make_tenant("shared")
    make_receipts(gcs, alone, 2, expires_in_days=100)
    officer(shared)
    due(officer(alone, shared))
    assert (status(alone), status(shared)) == ("suspended", "active")
    erase()
    assert (status(alone), status(shared), Receipt.objects.count()) == ("closed", "active", 2)


@pytest.mark.parametrize("returns", [0, 1])
def test_two_officers_withdrawing_at_once_suspend_and_either_revives(returns):
    tenant = make_tenant()
    users = [officer(tenant), officer(tenant)]
    at_once(*(partial(withdraw, user) for user in users))
    assert status(tenant) == "suspended"
    returning.restore(users.pop(returns))
    age(users[0], days=30)
    assert (erase(), status(tenant)) == (1, "active")


def test_a_tenant_closes_only_when_no_officer_can_come_back():
    tenant = make_tenant()
    first, last = officer(tenant), officer(tenant)
    withdraw(first)
    due(last)
    assert (erase(), status(tenant)) == (1, "suspended")
    age(first, days=30)
    assert (erase(), status(tenant)) == (1, "closed")


@pytest.mark.parametrize("end", [returning.restore, returning.start_anew])
def test_a_suspension_that_the_operator_chose_is_left_alone(end):
    before, after = make_tenant(status="suspended"), make_tenant("after")
    withdraw(user := officer(before, after))
    set_tenant(after, status="active")
    set_tenant(after, status="suspended")
    end(user)
    assert (status(before), status(after)) == ("suspended", "suspended")


def test_the_address_is_free_only_after_the_tombstone():
    user = due(make_user())
    with pytest.raises(Refused, match="withdrawn"):
        roles.add_operator(user.email, "en")
    erase()
    assert roles.add_operator(user.email, "en").id != user.id


def test_exactly_those_past_their_grace_are_erased_with_or_without_an_address(monkeypatch):
    monkeypatch.setattr(erasing, "BATCH", 2)
    gone = {due(user).id for user in (make_user(), make_user(), make_user(email=None))}
    withdraw(early := make_user())
    age(early, days=29, hours=23)
    make_user()
    assert (erase(), erase()) == (3, 0)
    assert {user.id for user in User.objects.exclude(tombstoned_at=None)} == gone


@pytest.mark.parametrize("save", [returning.restore, partial(place_hold, reason="Lawsuit")])
def test_a_user_saved_after_the_run_selected_them_survives(monkeypatch, save):
    monkeypatch.setattr(erasing, "BATCH", 1)
    due(make_user())
    due(make_user())
    run = erasing.erase_due()
    assert next(run) == 1
    save(survivor := User.objects.get(tombstoned_at=None))
    assert list(run) == [0]
    assert User.objects.get(tombstoned_at=None).email == survivor.email


def test_a_restore_racing_two_runs_has_one_winner():
    user = due(make_user())
    at_once(partial(returning.restore, user), erase, erase)
    user.refresh_from_db()
    assert deletion_events(user) == ["requested", "canceled" if user.email else "executed"]


def test_a_hold_postpones_the_tombstone_until_it_is_released():
    user = make_user()
    hold = place_hold(user, "Lawsuit")
    due(user)
    assert erase() == 0
    with pytest.raises(Refused, match="can't be erased"):
        returning.start_anew(user)
    releasing.release(hold, "Settled")
    assert erase() == 1
    with pytest.raises(Refused, match="already been erased"):
        place_hold(user, "Too late")


def test_a_database_that_has_lost_a_hold_on_an_account_erases_nobody():
    user = due(make_user())
    place_hold(user, "Lawsuit")
    with triggers_off() as cursor:
        cursor.execute("DELETE FROM legal_holds")
    with pytest.raises(Diverged):
        erase()
    with pytest.raises(returning.Postponed):
        returning.start_anew(user)
    user.refresh_from_db()
    assert user.email


def test_the_nightly_job_erases_and_purges_expired_sessions():
    user = due(make_user())
    signed_in(operator())
    Session.objects.update(expire_date=db.now())
    signed_in(operator())
    schedules.fire("tombstone")
    assert tasks.relay() == 0
    assert deletion_events(user) == ["requested", "executed"]
    assert [each.objects.count() for each in (Session, UserSession, Job)] == [1, 1, 0]


def test_a_batch_takes_as_many_queries_for_ten_users_as_for_one():
    def queries(count):
        for _ in range(count):
            due(make_user())
        with CaptureQueriesContext(connection) as made:
            erase()
        return len(made)

    assert queries(1) == queries(10)
