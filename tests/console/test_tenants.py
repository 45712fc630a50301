from datetime import date

import pytest

from retention import tasks, terms
from retention.models import AuditEntry, Receipt, Tenant
from retention.tenants import shaping
from tests.console.support import confirm, inspector, officer, operator, signed_in
from tests.factories import days_from_now, make_receipts, make_tenant

TENANTS = "/admin/retention/tenant/"
NEW = {"name": "見本", "slug": "mihon", "kind": "company", "year_end": "03-31", "term_years": 7}


@pytest.fixture
def tenant(gcs):
    return make_tenant(term_years=7)


@pytest.fixture
def year(tenant):
    """One that ended some years ago, and whose term is still running."""
    return shaping.set_fiscal_year(tenant, date(days_from_now(0).year - 3, 3, 31))


def test_the_operator_adds_a_tenant(db):
    confirm(signed_in(user := operator()), f"{TENANTS}add_tenant/", **NEW)

    assert Tenant.objects.get(term_years=7, year_end_month=3).name == "見本"
    assert AuditEntry.objects.get(event="tenant.added").actor == user


@pytest.mark.parametrize(
    ("slip", "complaint"),
    [
        ({"year_end": "02-30"}, "is not a year end"),
        ({"year_end": ""}, "needs a year end"),
        ({"slug": "Mi hon"}, "A slug is"),
    ],
)
def test_a_slip_is_explained_on_the_form(db, slip, complaint):
    assert complaint in confirm(signed_in(operator()), f"{TENANTS}add_tenant/", **NEW | slip).text
    assert not Tenant.objects.exists()


def test_a_longer_term_shows_its_locks_first_and_leaves_them_to_the_worker(gcs, tenant, year):
    dates = {"transaction_date": year.ends_on, "received_on": year.ends_on}
    make_receipts(gcs, tenant, 2, retention_expires_at=year.expires_at, **dates)
    client, url = signed_in(officer(tenant)), f"{TENANTS}{tenant.id}/set_terms/"

    assert "for good: 2," in client.post(url, {"_step": "preview", "term_years": 10}).text
    assert Tenant.objects.get().term_years == 7

    assert "locks are being brought" in client.get(confirm(client, url, term_years=10).url).text
    tasks.relay()
    ends = {terms.day_of(receipt.retention_expires_at).year for receipt in Receipt.objects.all()}
    assert ends == {year.ends_on.year + 10}


def test_recording_no_loss_shows_what_it_makes_due(gcs, tenant):
    year = shaping.set_fiscal_year(tenant, date(days_from_now(0).year - 9, 3, 31))
    make_receipts(gcs, tenant, 3, transaction_date=year.ends_on, received_on=year.ends_on)
    client, page = signed_in(officer(tenant)), f"{TENANTS}{tenant.id}/change/"
    url = f"/admin/retention/fiscalyear/{year.id}/set_fiscal_year/"
    facts = {"loss": "no", "extension_months": 0}
    assert url in client.get(page).text

    assert "due for disposal: 3," in client.post(url, {"_step": "preview", **facts}).text
    confirm(client, url, **facts)

    assert url not in client.get(page).text


def test_recording_a_year_again_keeps_the_facts_left_blank(tenant, year):
    client, url = signed_in(officer(tenant)), f"{TENANTS}{tenant.id}/set_fiscal_year/"

    confirm(client, url, ends_on=year.ends_on, extension_months=1)
    confirm(client, url, ends_on=year.ends_on, loss="yes")
    confirm(client, url, ends_on=year.ends_on)

    year.refresh_from_db()
    assert (year.loss, year.extension_months) == ("yes", 1)


def test_status_and_approval_are_the_operators(tenant):
    url = f"{TENANTS}{tenant.id}/set_tenant/"
    fields = {"name": "Acme", "status": "suspended", "requires_approval": "on"}

    assert confirm(signed_in(officer(tenant)), url, **fields).status_code == 403
    confirm(signed_in(officer(tenant)), f"{TENANTS}{tenant.id}/set_terms/", term_years=7, **fields)
    assert Tenant.objects.filter(status="active", requires_approval=False).exists()

    confirm(signed_in(operator()), url, **fields)
    assert Tenant.objects.filter(status="suspended", requires_approval=True).exists()


def test_an_inspector_sees_only_the_years_of_their_range(tenant, year):
    page = f"{TENANTS}{tenant.id}/change/"

    text = signed_in(inspector(tenant)).get(page).text

    assert "Fiscal year 2012-04-01 to 2013-03-31." in text
    for outside in (str(year.ends_on), "Still to record", "Sweep now"):
        assert outside not in text
        assert outside in signed_in(officer(tenant)).get(page).text
