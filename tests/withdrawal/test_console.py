import re
from datetime import timedelta

import pytest
from django.test import Client

from retention import db
from retention.accounts.withdrawing import withdraw
from retention.models import LegalHold, ReturnLink, User
from retention_console.signin import adapters, withdrawal
from tests.access.support import PASSWORD, at, code, enrol, mails, sign_in, with_password
from tests.console.support import confirm, make_user, officer, operator, signed_in
from tests.factories import make_tenant
from tests.withdrawal.support import age, deletion_events, due, erase, status

CHOICE, LOGIN, ERASURES = (
    "/accounts/return/choice/",
    "/accounts/login/",
    "/admin/retention/erasure/",
)


@pytest.fixture
def enrolled():
    tenant = make_tenant()
    user = with_password(officer(tenant))
    secret, page = enrol(user)
    return user, tenant, secret, page.client


def with_code(user, secret):
    client = sign_in(user.email).client
    return client.post("/accounts/code/", {"code": code(secret, 30)}, follow=True)


def ask_for_link(email):
    return Client().post("/accounts/return/", {"email": email}, follow=True)


def links(user):
    return re.findall(r"/accounts/return/link/\S+", " ".join(mails(user.email)))


def test_withdrawing_oneself_takes_a_fresh_sign_in(enrolled, monkeypatch):
    user, tenant, _secret, client = enrolled
    monkeypatch.setattr(adapters, "_RECENT_SECONDS", 0)
    asked = client.post("/accounts/withdraw/", {"choice": "withdraw"}, follow=True)
    assert (at(asked), deletion_events(user)) == ("/accounts/confirm/", [])
    client.post("/accounts/confirm/", {"password": PASSWORD})
    assert f"{tenant.name} has no other officer" in client.get("/accounts/withdraw/").text
    done = client.post("/accounts/withdraw/", {"choice": "withdraw"}, follow=True)
    assert (at(done), deletion_events(user)) == (LOGIN, ["requested"])


def test_the_password_and_its_code_restore_and_sign_in(enrolled):
    user, tenant, secret, _client = enrolled
    withdraw(user)
    page = with_code(user, secret)
    assert (at(page), at(page.client.get("/admin/", follow=True))) == (CHOICE, LOGIN)
    assert at(page.client.post(CHOICE, {"choice": "restore"}, follow=True)) == "/admin/"
    assert (deletion_events(user), status(tenant)) == (["requested", "canceled"], "active")


def test_starting_anew_asks_again_then_leaves_a_new_user_with_nothing(enrolled):
    user, tenant, secret, _client = enrolled
    withdraw(user)
    client = with_code(user, secret).client
    assert "be undone" in client.post(CHOICE, {"choice": "anew"}).text
    assert deletion_events(user) == ["requested"]
    client.post(CHOICE, {"choice": "erase"})
    new = User.objects.get(email=user.email)
    assert (new.id != user.id, new.is_staff, new.has_usable_password()) == (True, False, False)
    assert (deletion_events(user), status(tenant)) == (["requested", "executed"], "closed")


def test_a_password_without_its_code_learns_and_changes_nothing(enrolled):
    user = enrolled[0]
    withdraw(user)
    page = sign_in(user.email)
    assert at(page) == "/accounts/code/"
    page.client.post("/accounts/code/", {"code": "wrong"})
    page.client.post(CHOICE, {"choice": "erase"})
    assert deletion_events(user) == ["requested"]


def test_a_user_who_never_enrolled_gets_the_wrong_password_message():
    withdraw(user := with_password(make_user()))
    errors = [sign_in(each).context["form"].errors for each in (user.email, "no@example.com")]
    assert errors[0] == errors[1] != {}


def test_the_choice_lapses(enrolled, monkeypatch):
    user, _tenant, secret, _client = enrolled
    withdraw(user)
    monkeypatch.setattr(withdrawal, "PROOF_SECONDS", 0)
    assert at(with_code(user, secret)) == LOGIN


def test_a_mailed_link_survives_a_look_works_once_and_signs_nobody_in():
    withdraw(user := officer(make_tenant()))
    ask_for_link(user.email)
    [link] = links(user)
    assert [Client().get(link).status_code for _ in range(2)] == [200, 200]
    assert Client().post(link[:-2] + "!/", {"choice": "restore"}).status_code == 410
    client = Client().post(link, {"choice": "restore"}).client
    assert client.get("/admin/").status_code == 302
    withdraw(user)
    assert Client().post(link, {"choice": "erase"}).status_code == 410
    assert deletion_events(user) == ["requested", "canceled", "requested"]


def test_a_link_expires():
    withdraw(user := make_user())
    ask_for_link(user.email)
    ReturnLink.objects.update(created_at=db.now() - timedelta(minutes=30))
    assert Client().post(links(user)[0], {"choice": "restore"}).status_code == 410


def test_asking_for_a_link_answers_alike_for_every_address():
    withdraw(user := make_user())
    active = make_user()
    pages = [ask_for_link(each) for each in (user.email, active.email, "no@example.com")]
    assert {at(page) for page in pages} == {"/accounts/return/sent/"}
    assert mails(active.email) == []


def test_an_operator_withdraws_others_but_not_themselves_from_the_users_page():
    boss, user = operator(), operator()
    for each in (boss, user):
        confirm(signed_in(boss), f"/admin/retention/user/{each.id}/withdraw_user/")
    assert (deletion_events(boss), deletion_events(user)) == ([], ["requested"])


def test_the_console_tells_pending_overdue_and_held_erasures_apart():
    client = signed_in(operator())
    users = {state: due(make_user()) for state in ("pending", "overdue", "held")}
    age(users["overdue"], days=2)
    age(users["held"], days=2)
    confirm(client, f"{ERASURES}{users['held'].id}/hold_account/", reason="Lawsuit")
    for state, user in users.items():
        assert list(client.get(f"{ERASURES}?state={state}").context["cl"].result_list) == [user]
    assert "Lawsuit" in client.get(f"{ERASURES}{users['held'].id}/change/").text
    assert "1 withdrawn account is overdue" in client.get("/admin/").text
    assert erase() == 2
    assert "is overdue" not in client.get("/admin/").text
    hold = LegalHold.objects.get()
    confirm(client, f"/admin/retention/legalhold/{hold.id}/release_hold/", reason="Settled")
    assert erase() == 1
