"""What lists and searches let someone work out about a withheld receipt."""

from datetime import date

import pytest

from retention import corrections
from retention.holds import placing
from retention.models import DeletionEvent
from retention.sweep import runner
from tests.console.support import officer, signed_in
from tests.exports.support import table
from tests.factories import make_receipt, make_tenant

ADMIN = "/admin/retention/"


def listed(client, model, **query):
    return list(client.get(f"{ADMIN}{model}/", query).context["cl"].result_list)


def test_evidence_neither_shows_its_reference_and_date_nor_is_found_by_them(gcs):
    receipt = make_receipt(gcs, tenant := make_tenant(), reference="SECRET")
    placing.place(tenant, "Lawsuit")
    runner.sweep([tenant])
    client, searches = signed_in(officer(tenant)), ("auditentry subject", "deletionevent reference")

    def found(typed):
        return [bool(listed(client, m, **{name: typed})) for m, name in map(str.split, searches)]

    corrections.void(receipt, "Duplicate")
    assert found("SECRET") == [True, True]
    corrections.void(receipt, "Identity card", withhold=True)
    assert (found("SECRET"), found(receipt.id)) == ([False, False], [True, True])
    for page in ("", f"{DeletionEvent.objects.get().id}/change/"):
        text = client.get(f"{ADMIN}deletionevent/{page}").text
        assert str(receipt.id) in text
        assert "SECRET" not in text
        assert "2012-06-01" not in text


@pytest.mark.parametrize("backwards", [False, True])
def test_its_place_in_a_list_says_nothing_of_its_date(gcs, monkeypatch, backwards):
    tenant = make_tenant()
    days = [date(2012, 9, 1), date(2012, 8, 1), date(2012, 7, 1), None]
    first, hidden, *rest = (make_receipt(gcs, tenant, transaction_date=day) for day in days)
    corrections.void(hidden, "Identity card", withhold=True)
    client, expected = signed_in(officer(tenant)), [first, *rest, hidden][:: -1 if backwards else 1]
    page = client.get(f"{ADMIN}receipt/").context["cl"]
    order = {"o": page.list_display.index("transaction_date")} if backwards else {}
    monkeypatch.setattr(page.model_admin, "list_per_page", 2)

    assert [r for p in (1, 2) for r in listed(client, "receipt", p=p, **order)] == expected
    exported = table(client.get(f"{ADMIN}receipt/export/", order).getvalue())
    assert [row["Receipt id"] for row in exported] == [str(r.id) for r in expected]
