"""Walks every URL as every kind of visitor. It finds new pages and actions by itself."""

import re
from copy import deepcopy
from datetime import date
from types import SimpleNamespace
from typing import NamedTuple

import pytest
from django.db import connection, transaction
from django.test import Client
from django.urls import get_resolver

from retention.admin.actions import SelectionAction
from retention.admin.site import site
from retention.audit import log
from retention.models import Receipt, Tenant
from tests.console import samples, support

OWN, FOREIGN, OUT_OF_RANGE, OPERATORS = "ownmark", "foreignmark", "outsidemark", "operatormark"
EVERYTHING = {OWN, FOREIGN, OUT_OF_RANGE, OPERATORS}
HIDDEN_FROM = {
    "operator": set(),
    "officer": {FOREIGN, OPERATORS},
    "officer of another tenant": EVERYTHING - {FOREIGN},
    "inspector": EVERYTHING - {OWN},
    "expired inspector": EVERYTHING,
    "no role": EVERYTHING,
    "stranger": EVERYTHING,
}
# What merely reading writes: the log of what was opened, the session and the rate limits.
WRITES = """
    SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_xact_user_tables
    WHERE relname NOT IN ('audit_log', 'django_session', 'sign_in_limits')"""
PARAMETER = re.compile(r"\(\?P<\w+>[^)]*\)|<[\w:]+>")


class Visit(NamedTuple):
    url: str
    mark: str | None = None  # of the row that the URL names
    data: dict | None = None


def routes(patterns=None, prefix="/"):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(each.pattern).strip("^$")
        if hasattr(each, "url_patterns"):
            yield from routes(each.url_patterns, route)
        else:
            yield route


@pytest.fixture(autouse=True)
def _savepoints(monkeypatch):
    """Inside `attempt`, a refused use case must undo only its own work, as it does on its own."""
    # What was asked is kept for the decorators that outlive this test.
    always = property(lambda _: True, lambda atomic, asked: vars(atomic).update(savepoint=asked))
    monkeypatch.setattr(transaction.Atomic, "savepoint", always, raising=False)


@pytest.fixture
def world(db, gcs):
    rows = {mark: samples.tenant_rows(gcs, mark) for mark in (OWN, FOREIGN)}
    days = dict.fromkeys(("transaction_date", "received_on"), date(2015, 6, 1))
    outside = samples.marked_receipt(gcs, rows[OWN][Tenant], OUT_OF_RANGE, **days)
    rows |= {OUT_OF_RANGE: {Receipt: outside}, OPERATORS: samples.installation_rows(OPERATORS)}
    list(routes())  # loading the URLs registers the pages
    for model in site._registry:
        assert rows_of(rows, model), (
            f"{model.__name__} has a page but no sample row. Add one in tests/console/samples.py, "
            "with typed(mark) in each field that a person can type."
        )
    return SimpleNamespace(rows=rows, own=rows[OWN][Tenant], foreign=rows[FOREIGN][Tenant])


def rows_of(rows, model):
    table = model._meta.concrete_model
    return {mark: each[table] for mark, each in rows.items() if table in each}


def client_of(role, world):
    if role == "stranger":
        return Client()
    user = {
        "operator": support.operator,
        "officer": lambda: support.officer(world.own),
        "officer of another tenant": lambda: support.officer(world.foreign),
        "no role": support.make_user,
    }.get(role, lambda: support.inspector(world.own))()
    if role == "expired inspector":
        user.memberships.update(valid_until=date(2020, 1, 1))
    return support.signed_in(user)


def form_for(tenant):
    """Enough to get most actions past their form."""
    return {
        **dict.fromkeys(("reason", "note"), samples.HTML),
        "date_from": "2012-04-01",
        "date_to": "2013-03-31",
        "valid_until": "2999-01-01",
        "email": "new@example.com",
        "role": "officer",
        "scope": "tenant",
        "_step": "confirm",
        "tenant": tenant.id,
    }


def visits(world):
    pages = {page.url(): page for page in site._registry.values()}
    for route in routes():
        page = next((page for url, page in pages.items() if route.startswith(url)), None)
        if page and PARAMETER.search(route):
            for mark, row in rows_of(world.rows, page.model).items():
                url = PARAMETER.sub("1", PARAMETER.sub(str(row.pk), route, count=1))
                yield from (Visit(url, mark), Visit(url, mark, form_for(world.own)))
            yield Visit(PARAMETER.sub("nonsense", route))
            continue
        url = PARAMETER.sub("retention", route)
        yield Visit(url)
        for tenant in (world.own, world.foreign):
            if route.startswith("/admin/"):
                yield Visit(f"{url}?tenant={tenant.id}")
            yield Visit(url, data=form_for(tenant) | {"language": "en"} if page else {})
    for url, page in pages.items():
        yield from (Visit(f"{url}?q=mark"), Visit(f"{url}?q={samples.HTML}"))
        ticked = [row.pk for row in rows_of(world.rows, page.model).values()]
        names = [each.name for each in page.named_actions if issubclass(each, SelectionAction)]
        for name in names:
            selection = {"action": name, "_selected_action": ticked}
            yield Visit(url, data=selection)
            yield Visit(url, data=selection | form_for(world.own) | {"select_across": 1})


def writes():
    with connection.cursor() as cursor:
        cursor.execute(WRITES)
        return cursor.fetchone()[0]


def send(client, visit):
    if visit.data is None:
        return client.get(visit.url, follow=True)
    response = client.post(visit.url, visit.data, follow=True)
    step = re.search(rb'name="_step" value="(\w{64})"', getattr(response, "content", b""))
    if step:
        return client.post(visit.url, visit.data | {"_step": step[1].decode()}, follow=True)
    return response


def attempt(client, visit, tenants):
    """Make one visit and undo it, so that each meets the same rows."""
    cookies = deepcopy(client.cookies)
    with transaction.atomic():
        before = writes(), [log.head(each.id) for each in tenants]
        response = send(client, visit)
        text = response.getvalue().decode(errors="replace")
        wrote = writes() != before[0]
        logged = [log.head(each.id) for each in tenants] != before[1]
        transaction.set_rollback(True)
    client.cookies = cookies
    return SimpleNamespace(response=response, text=text, wrote=wrote, touched_others=logged)


def faults(role, visit, seen):
    response, hidden = seen.response, HIDDEN_FROM[role]
    is_page = response.get("Content-Type", "").startswith("text/html")
    refused = response.status_code in (403, 404) or "/login/" in response.request["PATH_INFO"]
    # The one thing that an inspector may ask for is a pack of what they can already see.
    own_pack = role == "inspector" and visit.url.endswith("/make_pack/")
    checks = {
        "fails": response.status_code >= 500,
        "leaks": any(mark in seen.text + str(response.headers) for mark in hidden),
        "shows a password hash": samples.PASSWORD_HASH in seen.text,
        "leaves typed HTML unescaped": is_page and "<i id=typed>" in seen.text,
        "admits that a hidden row exists": visit.mark in hidden and not refused,
        "writes": seen.wrote and "officer" not in role and role != "operator" and not own_pack,
        "acts on another tenant": seen.touched_others,
        "offers deletion": "delete_selected" in seen.text,
    }
    method = "GET" if visit.data is None else "POST"
    return [f"{method} {visit.url} {fault}" for fault, found in checks.items() if found]


@pytest.mark.parametrize("role", HIDDEN_FROM)
def test_every_url_keeps_to_the_role(world, role):
    client, found, shown = client_of(role, world), [], set()
    others = [each for each in (world.own, world.foreign) if each.slug in HIDDEN_FROM[role]]
    for visit in visits(world):
        seen = attempt(client, visit, others)
        found += faults(role, visit, seen)
        shown |= {mark for mark in (OWN, FOREIGN) if mark in seen.text}
    assert not found, "\n".join(found)
    assert shown == {OWN, FOREIGN} - HIDDEN_FROM[role], "The walk missed rows that it should see."


def test_no_url_adds_deletes_or_signs_up():
    stock = re.compile(r"/(add|delete|signup|autocomplete)/")
    assert [route for route in routes() if stock.search(route)] == []
    assert "delete_selected" not in dict(site.actions)
