from datetime import date
from hashlib import sha256
from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from retention.admin.display import url_of
from retention.holds import placing
from retention.models import AuditEntry, DeletionEvent, LegalHold, Receipt
from tests.console.support import confirm, inspector, officer, operator, signed_in
from tests.console.test_search import correct
from tests.factories import ids, make_receipt, make_receipts, make_tenant, triggers_off

LIST = "/admin/retention/receipt/"


@pytest.fixture
def tenant(db):
    return make_tenant()


@pytest.fixture
def client(tenant):
    return signed_in(officer(tenant))


def listed(client, query):
    return list(client.get(f"{LIST}?{query}").context["cl"].result_list)


def altered(receipt, **columns):
    with triggers_off():
        Receipt.objects.filter(id=receipt.id).update(**columns)
    return f"{LIST}{receipt.id}/"


def holding(gcs, tenant, content, **fields):
    name = uuid4().hex
    stored = {"generation": gcs.seed(name, content).generation, "size": len(content)}
    receipt = make_receipt(gcs, tenant, **fields)
    return altered(receipt, object_name=name, checksum=sha256(content).hexdigest(), **stored)


def test_the_form_reads_amounts_as_the_list_shows_them(gcs, tenant, client):
    receipt = make_receipt(gcs, tenant, amount=1_234_000)
    make_receipt(gcs, tenant)

    assert listed(client, "amount_from=¥1,234,000&amount_to=１２３４０００円") == [receipt]
    assert "¥1,234,000" in client.get(LIST).text


@pytest.mark.parametrize(
    "query",
    [
        "amount_from=1,00",
        "amount_to=NaN",
        "date_from=05/04/01",
        "date_from=2013-01-01&date_to=2012-01-01",
        "amount_from=2&amount_to=1",
        "counterparty=%00",
        "counterparty=㈱",
        "tenant=00000000-0000-4000-8000-000000000000",
        "fiscal_year=2012",
        "state=maybe",
        "blank_date=0",
        "note__contains=x",
        "reference=a&reference=",
    ],
)
def test_what_cannot_be_read_is_an_error_and_finds_nothing(gcs, tenant, client, query):
    make_receipt(gcs, tenant)
    make_receipt(gcs, tenant, transaction_date=None)

    response = client.get(f"{LIST}?{query}")

    assert not response.context["cl"].result_list
    assert 'role="alert"' in response.text


def test_paging_reaches_every_row_past_the_capped_count(gcs, tenant, client, monkeypatch):
    monkeypatch.setattr("retention.admin.paging.MOST_COUNTED", 60)
    receipts = make_receipts(gcs, tenant, 130)

    assert "60+ rows" in client.get(LIST).text
    assert "Select all 60+ receipts" in client.get(LIST).text
    assert "130 rows" in client.get(f"{LIST}?p=9").text
    newest_first = [row for page in (1, 2, 3) for row in listed(client, f"p={page}")]
    assert newest_first == receipts[::-1]
    assert listed(client, "o=2") == receipts[:50]


def test_the_number_of_queries_does_not_depend_on_the_rows(gcs, tenant, client):
    def queries(url):
        with CaptureQueriesContext(connection) as captured:
            client.get(url)
        return len(captured)

    lists = [LIST, "/admin/retention/auditentry/"]
    make_receipt(gcs, tenant)
    with_one = list(map(queries, lists))
    make_receipts(gcs, tenant, 20)

    assert list(map(queries, lists)) == with_one


def test_selecting_all_holds_only_what_the_search_found(gcs, tenant, client):
    wanted = make_receipts(gcs, tenant, 2, counterparty="国税商事")
    make_receipt(gcs, tenant)
    fields = {"action": "place_hold_on_selected", "select_across": 1, "reason": "Audit"}

    confirm(client, f"{LIST}?counterparty=国税", _selected_action=wanted[0].id, **fields)

    assert ids(Receipt.objects.covered_by(LegalHold.objects.get().id)) == ids(wanted)


def test_the_list_says_when_only_an_earlier_version_matched(gcs, tenant, client):
    receipt = make_receipt(gcs, tenant, counterparty="旧商店")
    correct(receipt, counterparty="<b>新商店")

    text = client.get(f"{LIST}?counterparty=旧").text

    assert "Found by an earlier version" in text
    assert "&lt;b&gt;新商店" in text
    assert "旧商店" in client.get(url_of(receipt)).text


def test_an_inspector_sees_that_there_is_a_hold_but_not_why(gcs, tenant, client):
    receipt, other = make_receipts(gcs, tenant, 2)
    placing.place(tenant, "Lawsuit", receipt_ids=[receipt.id])
    placing.place(tenant, "Unrelated", receipt_ids=[other.id])

    own, seen = (each.get(url_of(receipt)).text for each in (client, signed_in(inspector(tenant))))

    assert "Lawsuit" in own
    assert "Unrelated" not in own
    assert "Lawsuit" not in seen
    for words in ("Under a hold", "the last day is 2023-05-31", "Receipt stored"):
        assert words in seen


def test_what_an_inspector_opens_and_any_download_is_logged(gcs, tenant, client):
    url, visitor = holding(gcs, tenant, b"%PDF-1.4"), inspector(tenant)
    for page in (LIST, f"{url}change/", f"{url}preview/"):
        b"".join(signed_in(visitor).get(page))
    for page in (LIST, f"{url}change/", f"{url}download/"):
        b"".join(client.get(page))

    entries = AuditEntry.objects.exclude(actor=None).order_by("sequence")
    assert [(entry.event, entry.actor == visitor) for entry in entries] == [
        ("inspection.listed", True),
        ("inspection.opened", True),
        ("receipt.previewed", True),
        ("receipt.downloaded", False),
    ]


@pytest.mark.parametrize("content", [b"<script>alert(1)</script>", b"<svg onload='alert(1)'/>"])
def test_markup_is_only_ever_an_inert_download(gcs, tenant, client, content):
    url = holding(gcs, tenant, content, content_type="image/png", file_name='../a"\r\nb.html')

    preview, download = client.get(f"{url}preview/"), client.get(f"{url}download/")

    assert "Only PDFs and images" in preview.text
    assert b"".join(download) == content
    assert download["Content-Type"] == "application/octet-stream"
    assert download["Content-Disposition"] == 'attachment; filename="_a___b.html"'
    assert download["Content-Security-Policy"].startswith("sandbox;")
    assert download["X-Content-Type-Options"] == "nosniff"


def test_the_content_decides_the_type_of_a_preview(gcs, tenant, client):
    response = client.get(holding(gcs, tenant, b"%PDF-1.4", content_type="text/html") + "preview/")

    assert (response["Content-Type"], b"".join(response)) == ("application/pdf", b"%PDF-1.4")


@pytest.mark.parametrize(
    ("columns", "words"),
    [({"checksum": "0" * 64}, "no longer matches"), ({"object_name": "gone"}, "missing from")],
)
def test_an_altered_or_missing_document_is_explained(gcs, tenant, client, columns, words):
    url = altered(make_receipt(gcs, tenant), **columns)

    assert words in client.get(f"{url}preview/").text
    assert words in client.get(f"{url}download/", follow=True).text
    assert not AuditEntry.objects.filter(event="receipt.downloaded").exists()


def test_a_destroyed_receipt_leads_to_its_evidence_within_scope(gcs, tenant, client, manage):
    receipt = make_receipt(gcs, tenant)
    assert manage("run_sweep").returncode == 0
    evidence, lookup = url_of(DeletionEvent.objects.get()), f"{LIST}?reference={receipt.reference}"

    for each in (client, signed_in(operator()), signed_in(inspector(tenant))):
        assert evidence in each.get(lookup).text
        assert each.get(url_of(receipt)).url == evidence
        assert each.get(f"{LIST}{receipt.id}/download/").url == evidence
    later = inspector(tenant, date(2014, 1, 1), date(2014, 12, 31))
    for outsider in map(signed_in, (later, officer(make_tenant("other")))):
        assert evidence not in outsider.get(lookup).text
        assert outsider.get(url_of(receipt)).status_code == 404
