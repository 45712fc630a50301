import codecs
import csv
from datetime import UTC, date, datetime
from hashlib import sha256
from io import StringIO

import pytest

from retention import approvals, corrections, spreadsheet
from retention.models import (
    AuditEntry,
    DeletionEvent,
    DisposalApproval,
    Receipt,
    ReceiptVersion,
    Tenant,
)
from retention.sweep import runner
from retention.tenants import shaping
from tests.console.support import confirm, inspector, officer, signed_in
from tests.factories import days_from_now, ids, make_receipt, make_receipts, make_tenant

YEARS = "/admin/retention/fiscalyear/"


@pytest.fixture
def tenant(gcs):
    return make_tenant(requires_approval=True)


@pytest.fixture
def year(tenant):
    return tenant.fiscal_years.get()


@pytest.fixture
def client(tenant):
    return signed_in(officer(tenant))


def shown(client, year):
    return client.get(f"{YEARS}{year.id}/approve_disposal/").context["action"].listing.digest


def approve(client, year, digest=None):
    url = f"{YEARS}{year.id}/approve_disposal/"
    return confirm(client, url, digest=digest or shown(client, year))


def download(client, year, digest):
    return client.get(f"{YEARS}{year.id}/disposal_list/", {"digest": digest})


def test_receipts_wait_until_approved_and_later_ones_wait_again(gcs, tenant, year, client):
    listed = make_receipts(gcs, tenant, 2)
    runner.sweep([tenant])
    assert client.get("/admin/retention/disposalapproval/").context["waiting"] == [(year, 2)]

    approve(client, year)
    later = make_receipt(gcs, tenant)
    runner.sweep([tenant])

    approval = DisposalApproval.objects.get(receipt_count=2)
    assert {e.receipt_id for e in DeletionEvent.objects.filter(approval=approval)} == ids(listed)
    assert list(approvals.waiting(year)) == [later]
    entry = AuditEntry.objects.get(event="disposal.approved", actor=approval.approved_by)
    assert entry.details["digest"] == approval.list_digest


def test_each_receipt_waits_once_under_the_year_that_keeps_it_longest(gcs, tenant, year, settings):
    settings.RETENTION_GRACE_DAYS = 0
    following = shaping.set_fiscal_year(tenant, date(2014, 3, 31))
    other, free = make_tenant("other", requires_approval=True), make_tenant("free")
    for each in (tenant, other, free):
        make_receipt(gcs, each)
    make_receipts(gcs, tenant, 2, received_on=date(2013, 4, 1))
    make_receipt(gcs, tenant, expires_in_days=1)

    assert approvals.years_waiting(Tenant.objects.all()) == [
        (year, 1),
        (following, 2),
        (other.fiscal_years.get(), 1),
    ]


@pytest.mark.parametrize("change", ["arrival", "correction"])
def test_a_list_that_changed_is_neither_approved_nor_sent(gcs, tenant, year, client, change):
    receipt = make_receipt(gcs, tenant)
    digest = shown(client, year)
    if change == "arrival":
        make_receipt(gcs, tenant)
    else:
        ReceiptVersion.objects.create(receipt=receipt, number=2, amount=5)

    assert "The list has changed" in approve(client, year, digest).text
    assert download(client, year, digest).status_code == 302
    assert not DisposalApproval.objects.exists()
    assert not Receipt.objects.due().exists()


def test_the_file_is_the_list_with_its_text_kept_as_text(gcs, tenant, year, client):
    make_receipts(gcs, tenant, 3, counterparty="=1+1 商事", amount=-500)
    digest = shown(client, year)

    content = download(client, year, digest).getvalue()

    assert content.startswith(codecs.BOM_UTF8)
    rows = list(csv.DictReader(StringIO(content.decode("utf-8-sig"))))
    assert [(r["Counterparty"], r["Amount"]) for r in rows] == [("'=1+1 商事", "-500.00")] * 3
    lines = sorted(f"{row['Receipt id']},{row['Version']}\n" for row in rows)
    assert sha256("".join(lines).encode()).hexdigest() == digest


@pytest.mark.parametrize("start", "=+-@\t\r'＝＋－＠")
def test_only_the_start_of_a_cell_calls_for_an_apostrophe(start):
    assert spreadsheet.cell(f"{start}1") == f"'{start}1"
    assert spreadsheet.cell(f"1{start}") == f"1{start}"


@pytest.mark.parametrize("change", ["lock", "date", "year"])
def test_an_approval_lapses_when_the_term_changes(gcs, tenant, year, client, change):
    make_receipt(gcs, tenant, expires_in_days=-5)
    approve(client, year)
    assert Receipt.objects.due().exists()

    if change == "lock":
        Receipt.objects.update(retention_expires_at=days_from_now(-1))
    elif change == "date":
        Receipt.objects.update(received_on=date(2012, 7, 1))
    else:
        shaping.set_fiscal_year(tenant, year.ends_on, extension_months=2)

    assert Receipt.objects.get().approval is None


def test_only_the_tenants_officers_see_the_list_or_approve_it(gcs, tenant, year, client):
    make_receipt(gcs, tenant)
    digest, outsider = shown(client, year), signed_in(officer(make_tenant("other")))

    for each, status in [(signed_in(inspector(tenant)), 403), (outsider, 404)]:
        assert download(each, year, digest).status_code == status
        assert approve(each, year, digest).status_code == status
    assert outsider.get("/admin/retention/disposalapproval/").context["waiting"] == []


@pytest.mark.parametrize("name", ["counterparty", "amount", "document_type", "note", "void"])
def test_an_approval_lapses_with_any_new_version(gcs, tenant, year, client, name):
    changed, other = make_receipts(gcs, tenant, 2)
    approve(client, year)

    if name == "void":
        corrections.void(changed, "Duplicate")
    else:
        corrections.correct(changed, {name: "5"}, "Misread", version=1)

    assert list(Receipt.objects.due()) == [other]
    assert list(approvals.waiting(year)) == [changed]


def test_the_list_is_in_the_readers_language_and_in_jst(gcs, tenant, year, client):
    make_receipt(gcs, tenant, retention_expires_at=datetime(2024, 6, 30, 15, tzinfo=UTC))
    digest = shown(client, year)
    client.cookies["django_language"] = "ja"

    content = download(client, year, digest).getvalue()

    [row] = csv.DictReader(StringIO(content.decode("utf-8-sig")))
    assert row["保持ロック期限"] == "2024-07-01 00:00:00+09:00"
    assert not any(header.isascii() for header in row)
