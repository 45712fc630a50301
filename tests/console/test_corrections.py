from datetime import date

import pytest

from retention import approvals, corrections
from retention.holds import placing
from retention.models import AuditEntry, DeletionEvent, FiscalYear, Receipt, Tenant
from retention.sweep import runner
from tests.console import samples
from tests.console.support import confirm, inspector, officer, operator, signed_in
from tests.factories import make_receipt, make_tenant

SECRET = "secretmark"


@pytest.fixture
def tenant(gcs):
    return make_tenant()


def url(receipt, view="change"):
    return f"/admin/retention/receipt/{receipt.id}/{view}/"


def as_opened(client, receipt):
    page = client.get(url(receipt, "correct")).context
    shown = {name: value or "" for name, value in page["form"].initial.items()}
    return shown | dict(page["action"].carried()) | {"reason": "Misread"}


def test_a_correction_shows_the_longer_lock_before_it_is_made(gcs, tenant):
    receipt, client = make_receipt(gcs, tenant), signed_in(officer(tenant))
    fields = as_opened(client, receipt) | {"transaction_date": "2024-06-01", "amount": "¥2,200"}
    shown = client.post(url(receipt, "correct"), fields | {"_step": "preview"}).text
    assert "¥1,100 → ¥2,200" in shown
    assert "extended to 2035-07-02 00:00 JST, for good" in shown
    assert receipt.versions.count() == 1
    confirm(client, url(receipt, "correct"), **fields)
    assert Receipt.objects.get().transaction_date == date(2024, 6, 1)
    assert "¥1,100" in client.get(url(receipt)).text


def test_a_form_that_was_opened_before_anothers_correction_is_refused(gcs, tenant):
    receipt, client = make_receipt(gcs, tenant), signed_in(officer(tenant))
    fields = as_opened(client, receipt) | {"note": "Mine"}
    corrections.correct(receipt, {"amount": 5}, "Theirs", version=1)
    for _again in range(2):
        response = confirm(client, url(receipt, "correct"), **fields)
        assert "Someone else changed" in response.text
        fields |= dict(response.context["action"].carried())
    assert Receipt.objects.get().amount == 5


def test_line_breaks_that_a_browser_rewrites_are_no_correction(gcs, tenant):
    receipt, client = make_receipt(gcs, tenant, note="a\nb"), signed_in(officer(tenant))
    fields = as_opened(client, receipt) | {"note": "a\r\nb"}
    assert "Nothing was changed" in confirm(client, url(receipt, "correct"), **fields).text


def test_an_officer_keeps_voids_and_restores_but_an_inspector_does_not(gcs, tenant):
    receipt, client = make_receipt(gcs, tenant), signed_in(officer(tenant))
    for view in ("correct", "keep", "void", "withhold", "restore"):
        assert signed_in(inspector(tenant)).get(url(receipt, view)).status_code == 403
    confirm(client, url(receipt, "keep"), until="2060-03-31", reason="Lease")
    confirm(client, url(receipt, "void"), reason="A duplicate")
    page = client.get(url(receipt)).text
    assert "kept through 2060-03-31" in page
    assert 'id="void"' in page
    confirm(client, url(receipt, "restore"), reason="It was not")
    assert not Receipt.objects.get().voided


def test_no_page_shows_what_a_withheld_receipt_says_or_said(gcs, tenant):
    receipt = samples.marked_receipt(gcs, tenant, SECRET, amount=987654)
    corrections.correct(receipt, {"counterparty": f"{SECRET}2"}, f"{SECRET}3", version=1)
    hold = placing.place(tenant, "Audit", receipt_ids=[receipt.id])
    runner.sweep([tenant])
    skip = DeletionEvent.objects.get(receipt_id=receipt.id)
    doomed = samples.marked_receipt(gcs, tenant, f"{SECRET}4")
    entry = AuditEntry.objects.get(event="receipt.corrected")
    views = ("change", "correct", "keep", "void", "restore", "place_hold")
    pages = [
        *(url(receipt, view) for view in views),
        "/admin/retention/receipt/",
        f"/admin/retention/receipt/?reference={receipt.id}",
        "/admin/retention/deletionevent/",
        f"/admin/retention/deletionevent/{skip.id}/change/",
        "/admin/retention/auditentry/",
        f"/admin/retention/auditentry/{entry.id}/change/",
        f"/admin/retention/legalhold/{hold.id}/change/",
        f"/admin/retention/tenant/{tenant.id}/preview_sweep/",
        url(receipt, "download"),
    ]

    def leaking(client):
        seen = {page: client.get(page, follow=True) for page in pages}
        assert all(response.status_code < 500 for response in seen.values())
        texts = {p: r.getvalue().decode(errors="replace") + str(r.headers) for p, r in seen.items()}
        marks = (SECRET, "987,654", "987654", receipt.object_name, receipt.checksum)
        return [page for page, text in texts.items() if any(mark in text for mark in marks)]

    assert leaking(signed_in(operator())) == pages
    for each in (receipt, doomed):
        corrections.void(each, "Identity card", withhold=True)
    for user in (operator(), officer(tenant), inspector(tenant)):
        client = signed_in(user)
        assert leaking(client) == []
        assert "Identity card" in client.get(url(receipt)).text
        assert client.get(url(receipt, "preview")).status_code == 409


def test_an_approval_list_names_a_withheld_receipt_by_id_and_reason(gcs, tenant):
    receipt = samples.marked_receipt(gcs, tenant, SECRET)
    corrections.void(receipt, "Identity card", withhold=True)
    Tenant.objects.update(requires_approval=True)
    year = FiscalYear.objects.get()
    digest = approvals.listing(approvals.waiting(year)).digest
    listed = b"".join(approvals.download(year, digest, operator())).decode()
    assert str(receipt.id) in listed
    assert "Identity card" in listed
    assert SECRET not in listed
    assert "2012-06-01" not in listed
