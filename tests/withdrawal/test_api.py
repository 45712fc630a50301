import time

import pytest
from django.test import Client

from retention.accounts import tokens
from retention.models import Job, Membership, User
from tests.console.support import make_user, operator
from tests.factories import make_tenant
from tests.withdrawal.servers import id_token
from tests.withdrawal.support import ADDRESS, CUSTOMER, UID, deletion_events, relay

NEW = {"email": ADDRESS, "firebaseUid": UID, "stripeCustomerId": CUSTOMER}


def caller(tenant=None):
    client = Client(headers={"Authorization": f"Bearer {tokens.make('host', tenant)[1]}"})
    return lambda path, **sent: client.post(f"/api/v1/users{path}", sent, "application/json")


@pytest.fixture
def post():
    return caller()


@pytest.fixture
def withdrawn(post, services):
    services.identities |= {UID, "new"}
    user = User.objects.get(id=post("", **NEW, memberOf=[make_tenant().slug]).json()["id"])
    assert post(f"/{user.id}/withdraw").status_code == 200
    relay()
    return user


def code(response):
    return response.status_code, response.json()["code"]


def test_registering_twice_makes_one_user(post):
    first, again = post("", **NEW), post("", **NEW)
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert code(post("", email="b@example.com", firebaseUid=UID)) == (409, "IDENTITY_UNAVAILABLE")


@pytest.mark.parametrize(
    "bad",
    [
        {"email": "nobody"},
        {"displayName": "a\0b"},
        {"firebaseUid": ""},
        {"stripeCustomerId": "../charges"},
        {"avatarUrl": "javascript:1"},
        {"memberOf": ["unknown"]},
    ],
)
def test_a_bad_field_is_named(post, bad):
    response = post("", **NEW | bad)
    assert (response.status_code, response.json()["field"]) == (422, *bad)


def test_a_tenants_token_reaches_no_account(withdrawn):
    post, proof = caller(make_tenant("other")), {"idToken": id_token("new", ADDRESS)}
    answers = [post(path, **proof) for path in ("/sign-in", "/restore", "/start-anew")]
    answers += [post("", **NEW), post(f"/{withdrawn.id}/withdraw")]
    answers.append(post("/return-link", email=ADDRESS))
    assert {code(each) for each in answers} == {(403, "FORBIDDEN")}


def test_the_last_operator_cannot_be_withdrawn(post):
    assert code(post(f"/{operator().id}/withdraw")) == (409, "LAST_OPERATOR")


def test_an_address_alone_learns_nothing_of_a_withdrawal(post, withdrawn):
    taken = [post("", email=each, firebaseUid="new") for each in (ADDRESS, make_user().email)]
    assert taken[0].json() == taken[1].json()
    assert code(taken[0]) == (409, "ADDRESS_TAKEN")


def test_signing_in_answers_409_with_the_dates_and_restoring_keeps_the_id(post, withdrawn):
    proof, dates = id_token("new", ADDRESS.upper()), post(f"/{withdrawn.id}/withdraw").json()
    conflict = post("/sign-in", idToken=proof)
    assert code(conflict) == (409, "ACCOUNT_DELETED_RECENTLY")
    for name in ("deletedAt", "scheduledHardDeleteAt"):
        assert conflict.json()[name] == dates[name] is not None
    restored = post("/restore", idToken=proof).json()
    assert (restored["id"], restored["firebaseUid"]) == (str(withdrawn.id), "new")
    assert post("/sign-in", idToken=proof).json() == restored
    assert code(post("/start-anew", idToken=proof)) == (409, "NOT_WITHDRAWN")
    assert Membership.objects.get().user == withdrawn


def test_starting_anew_makes_a_new_user_with_no_membership(post, withdrawn):
    new = post("/start-anew", idToken=id_token("new", ADDRESS)).json()
    assert (new["email"], new["firebaseUid"], new["stripeCustomerId"]) == (ADDRESS, "new", None)
    assert new["id"] != str(withdrawn.id)
    assert (deletion_events(withdrawn), Membership.objects.count()) == (
        ["requested", "executed"],
        0,
    )


def test_no_token_but_a_sound_one_is_proof(post, withdrawn):
    now = int(time.time())
    unsound = {
        "forged": id_token("new", ADDRESS, signed_with="someone else"),
        "unsigned": id_token("new", ADDRESS).rpartition(".")[0] + ".",
        "another project's": id_token("new", ADDRESS, aud="other"),
        "another issuer's": id_token("new", ADDRESS, iss="https://example.com"),
        "expired": id_token("new", ADDRESS, iat=now - 7200, exp=now - 3600),
        "unverified": id_token("new", ADDRESS, email_verified=False),
        "with no address": id_token("new", None),
        "of the deleted identity": id_token(UID, ADDRESS),
        "garbage": "a.b.c",
    }
    for path in ("/sign-in", "/restore", "/start-anew"):
        answers = {name: code(post(path, idToken=token)) for name, token in unsound.items()}
        assert answers == dict.fromkeys(unsound, (403, "INVALID_PROOF"))
    assert post("/restore", idToken=id_token("new", "other@example.com")).status_code == 404
    assert deletion_events(withdrawn) == ["requested"]


def test_an_outage_at_firebase_is_no_verdict_on_the_token(post, withdrawn, services):
    services.status = 429
    assert code(post("/restore", idToken=id_token("new", ADDRESS))) == (503, "SERVICE_UNAVAILABLE")


def test_links_are_limited_and_the_answer_never_says_so(post, withdrawn):
    answers = [post("/return-link", email=each) for each in [ADDRESS] * 5 + ["no@example.com"]]
    assert {(each.status_code, each.content) for each in answers} == {(202, b"")}
    assert Job.objects.filter(kind="send_return_link").count() == 3
