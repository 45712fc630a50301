from datetime import timedelta

import pytest
from django.test import Client

from retention import db
from retention.accounts import tokens
from retention.api import auth
from retention.models import ApiToken, AuditEntry, Membership, Tenant, User
from tests.api.support import Api, fault
from tests.console.support import confirm, inspector, officer, operator, signed_in
from tests.factories import make_receipt, make_tenant

PAGE = "/admin/retention/apitoken/"
UNAUTHORIZED = (401, "UNAUTHORIZED", None)


def make(console, **fields):
    return console.post(f"{PAGE}make_token/", {"_step": "confirm", "name": "Billing", **fields})


def test_a_tenants_token_reaches_no_other_tenant(api, gcs):
    other = make_tenant("other")
    receipt, everywhere = make_receipt(gcs, other), Api(None, "other")
    hold = everywhere.post("/holds", reason="Audit").json()["id"]
    rows = [f"/receipts/{receipt.id}", f"/receipts/{receipt.id}/document", f"/holds/{hold}"]
    assert {api.get(path).status_code for path in rows} == {404}
    assert api.post(f"/holds/{hold}/release", reason="Over").status_code == 404
    api.root = everywhere.root
    for path in (*rows, "/receipts", "/holds", "/disposals"):
        assert fault(api.get(path)) == (404, "NOT_FOUND", "tenant")
        response = everywhere.get(path)
        assert (response.status_code, bool(response.getvalue())) == (200, True)
    assert api.store().status_code == api.post("/holds", reason="Audit").status_code == 404


@pytest.mark.parametrize(
    "end",
    [
        lambda maker: Tenant.objects.update(status="closed"),
        lambda maker: Membership.objects.all().delete(),
        lambda maker: User.objects.filter(id=maker.id).update(deleted_at=db.now()),
        tokens.revoke_all_of,
    ],
)
def test_a_token_ends_with_its_tenant_or_its_makers_role(tenant, end):
    maker = officer(tenant)
    api = Api(tenant, maker=maker)
    assert api.get("/holds").status_code == 200
    end(maker)
    assert fault(api.get("/holds")) == UNAUTHORIZED


def test_an_officer_sees_a_token_once_and_revokes_it(tenant):
    user = officer(tenant)
    console = signed_in(user)
    made = make(console, tenant=tenant.id)
    secret, token = made.context["secret"], ApiToken.objects.get()
    assert secret in made.text
    assert "no-store" in made["Cache-Control"]
    assert secret not in str(vars(token)) + console.get(f"{PAGE}{token.id}/change/").text
    assert tokens.use(secret).last_used_at
    confirm(console, f"{PAGE}{token.id}/revoke_token/")
    assert tokens.use(secret) is None
    entries = AuditEntry.objects.filter(subject_id=token.id, actor=user).order_by("sequence")
    assert [entry.event for entry in entries] == ["token.created", "token.revoked"]


def test_only_an_operator_who_asks_for_it_gets_a_token_for_every_tenant(tenant):
    make(signed_in(officer(tenant)), everywhere="on")
    make(signed_in(inspector(tenant)), tenant=tenant.id)
    make(signed_in(operator()))
    assert not ApiToken.objects.exists()
    make(signed_in(operator()), everywhere="on")
    assert ApiToken.objects.get().tenant is None


def test_commands_make_and_revoke_a_token(tenant, manage):
    secret = manage("add_token", "Billing", "--tenant", "acme").stdout.strip()
    assert tokens.use(secret).tenant == tenant
    assert manage("revoke_token", secret[:9]).returncode == 0
    assert tokens.use(secret) is None


def test_a_session_is_no_token(tenant):
    assert fault(signed_in(operator()).get("/api/v1/tenants/acme/holds")) == UNAUTHORIZED


def test_each_token_has_its_own_rate_which_starts_again_each_minute(api, tenant):
    soon = db.now() + timedelta(minutes=1)  # so that no minute ends in between
    ApiToken.objects.update(uses_that_minute=auth.REQUESTS_PER_MINUTE, last_used_at=soon)
    response = api.get("/holds")
    assert fault(response) == (429, "RATE_LIMITED", None)
    assert 1 <= int(response["Retry-After"]) <= 60
    assert Api(tenant).get("/holds").status_code == 200
    ApiToken.objects.update(last_used_at=db.now() - timedelta(minutes=1))
    assert api.get("/holds").status_code == 200


def test_failures_outside_the_views_are_json_too(api):
    assert fault(Client().post("/api/v2/anything")) == (404, "NOT_FOUND", None)
    response = api.client.delete(f"{api.root}/holds")
    assert fault(response) == (405, "METHOD_NOT_ALLOWED", None)
    assert "POST" in response["Allow"]
    for path, kind in (("holds", "application/json"), ("receipts", "multipart/form-data")):
        broken = api.client.generic("POST", f"{api.root}/{path}", "{", content_type=kind)
        assert fault(broken) == (400, "BAD_REQUEST", None)
