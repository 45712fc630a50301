from io import StringIO

import pytest
from django.core.management import call_command

from retention.errors import Refused
from retention.models import Membership, User
from tests.access.support import (
    at,
    enrol,
    events,
    link_in,
    mails,
    set_password,
    sign_in,
    with_password,
)
from tests.console.support import confirm, inspector, officer, operator, signed_in
from tests.factories import make_tenant

NEW = "new@example.com"
DAYS = {"date_from": "2012-04-01", "date_to": "2013-03-31", "valid_until": "2999-01-01"}
MEMBERS, USERS = "/admin/retention/membership/", "/admin/retention/user/"


@pytest.fixture(autouse=True)
def tenant(db):
    return make_tenant()


def run(*arguments):
    call_command(*arguments, "--noinput", stdout=(out := StringIO()))
    return out.getvalue()


def invite(client, tenant, email):
    fields = {"email": email, "tenant": tenant.id, "language": "en", **DAYS}
    return confirm(client, f"{MEMBERS}invite_inspector/", **fields)


def test_the_first_operator_gets_in_by_the_printed_link():
    link = link_in(run("add_user", "New@Example.com", "--role", "operator"))
    assert set_password(link)
    assert not set_password(link_in(mails(NEW)[0]))
    user = User.objects.get(email=NEW)
    assert enrol(user)[1].client.get(USERS).status_code == 200
    assert events(user)[:3] == ["created", "role.granted", "password.set"]


def test_an_invitation_expires(settings):
    link = link_in(run("add_user", NEW, "--role", "operator"))
    settings.PASSWORD_RESET_TIMEOUT = -1
    assert not set_password(link)


def test_an_existing_user_gets_the_role_and_no_link(tenant):
    user = with_password(inspector(tenant))
    said = run("add_user", user.email, "--role", "officer", "--tenant", "acme")
    assert "/password/" not in said + mails(user.email)[0]
    assert list(user.memberships.values_list("role", "valid_until")) == [("officer", None)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nonsense --role operator", "not an email address"),
        (f"{NEW} --role operator --tenant acme", "Leave out --tenant"),
        (f"{NEW} --role officer", "needs --tenant"),
        (f"{NEW} --role officer --tenant acme --until 2999-01-01", "only for an inspector"),
        (f"{NEW} --role inspector --tenant acme", "needs --from"),
        (
            (
                f"{NEW} --role inspector --tenant acme --from 2013-01-01 --to 2012-01-01 "
                "--until 2999-01-01"
            ),
            "ends before it starts",
        ),
        (
            (
                f"{NEW} --role inspector --tenant acme --from 2012-01-01 --to 2013-01-01 "
                "--until 2020-01-01"
            ),
            "already passed",
        ),
    ],
)
def test_add_user_refuses_bad_input_and_adds_nobody(arguments, cause):
    with pytest.raises(Refused, match=cause):
        run("add_user", *arguments.split())
    assert not User.objects.exists()


def test_resetting_a_second_factor_ends_sessions_and_starts_again():
    user = with_password()
    client = enrol(user)[1].client
    link = link_in(run("reset_second_factor", user.email))
    assert at(client.get("/admin/", follow=True)) == "/accounts/login/"
    assert at(sign_in(user.email)) == "/accounts/login/"
    assert set_password(link)
    assert at(sign_in(user.email)) == "/accounts/enrol/"


def test_inviting_again_voids_the_earlier_link(tenant):
    client = signed_in(operator())
    confirm(client, f"{USERS}add_user/", email=NEW, role="officer", tenant=tenant.id, language="en")
    confirm(client, f"{USERS}{User.objects.get(email=NEW).id}/invite_again/")
    assert [set_password(link_in(each)) for each in mails(NEW)] == [False, True]


def test_the_last_operator_stays():
    first, second = operator(), operator()
    client = signed_in(first)
    confirm(client, f"{USERS}{second.id}/remove_operator/")
    assert "last operator" in confirm(client, f"{USERS}{first.id}/remove_operator/").text
    assert User.objects.get(is_operator=True) == first


def test_an_officer_invites_widens_and_ends_an_inspection(tenant):
    client = signed_in(officer(tenant))
    invite(client, tenant, NEW)
    assert set_password(link_in(mails(NEW)[0]))
    guest = User.objects.get(email=NEW)
    url, theirs = f"{MEMBERS}{guest.memberships.get().id}/", signed_in(guest)

    narrower, wider = (DAYS | {"date_to": day} for day in ("2012-12-31", "2015-03-31"))
    assert "only widens" in confirm(client, f"{url}widen_inspection/", **narrower).text
    confirm(client, f"{url}widen_inspection/", **wider)
    assert str(guest.memberships.get().date_to) == "2015-03-31"
    assert theirs.get("/admin/", follow=True).status_code == 200
    confirm(client, f"{url}end_inspection/")
    assert theirs.get("/admin/").status_code == 403
    assert events(guest)[-2:] == ["role.granted", "role.revoked"]


def test_an_officers_invitation_tells_nothing_of_an_account_and_leaves_it_alone(tenant):
    known = officer(make_tenant("elsewhere"))
    known.display_name = "Known Elsewhere"
    before = User.objects.values().get(id=with_password(known).id)
    client, told = signed_in(officer(tenant)), []
    for email in (known.email, NEW):
        listed = client.get(invite(client, tenant, email).url)
        told.append([str(each).replace(email, "") for each in listed.context["messages"]])
        row = Membership.objects.get(tenant=tenant, user__email=email)
        shown = listed.text + client.get(f"{MEMBERS}{row.id}/change/").text
        assert "Elsewhere" not in shown
        assert "/password/set/" not in shown
    assert told[0] == told[1] != []
    assert User.objects.values().get(id=known.id) == before
    assert "/password/" not in mails(known.email)[0]


def test_only_an_operator_changes_an_officers_role(tenant):
    client, peer = signed_in(officer(tenant)), officer(tenant)
    url = f"{MEMBERS}{peer.memberships.get().id}/"
    invite(client, tenant, peer.email)
    for action in ("widen_inspection", "end_inspection", "revoke", "change_role"):
        confirm(client, f"{url}{action}/", role="inspector", **DAYS)
    assert peer.memberships.get().role == "officer"

    client = signed_in(operator())
    confirm(client, f"{url}change_role/", role="inspector", **DAYS)
    assert peer.memberships.get().role == "inspector"
    confirm(client, f"{url}revoke/")
    assert not peer.memberships.exists()


def test_no_filter_reaches_a_password():
    client = signed_in(operator())
    for url in (f"{USERS}?password__gt=a", f"{MEMBERS}?user__password__startswith=a"):
        assert client.get(url).status_code == 400
