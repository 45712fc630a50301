import codecs
import re

import pytest
from django.db import Error, connection
from django.urls import reverse

from retention import corrections, spreadsheet
from retention.exports import resources, sheets
from retention.models import AuditEntry, Receipt, withholding
from tests.console.support import inspector, officer, operator, signed_in
from tests.exports.support import lived_in, recent, table
from tests.factories import make_receipts, make_tenant


def url(model="receipt", view="export"):
    return reverse(f"admin:retention_{model}_{view}")


def fetch(user, *where, headers=None, **query):
    return signed_in(user).get(url(*where), query, headers=headers).getvalue()


def test_postgres_escapes_as_python_does_and_the_text_comes_back_exactly(gcs):
    tenant = make_tenant()
    texts = [f"{start}1" for start in (*spreadsheet.STARTS, "a", " ", "\n", "％", "''", "'=")]
    texts += ["", "\\.", 'a,"b"\r\nc\nd', "1=1", "髙𠮷", "%s {0}"]
    notes = {str(recent(gcs, tenant, note=text).id): text for text in texts}
    found = {row["Receipt id"]: row["Note"] for row in table(fetch(operator()))}
    assert found == {key: spreadsheet.cell(text) for key, text in notes.items()}
    assert {key: spreadsheet.typed(cell) for key, cell in found.items()} == notes


def test_the_file_is_what_japanese_excel_expects(gcs):
    tenant = make_tenant()
    recent(gcs, tenant, amount=-500)
    content = fetch(officer(tenant))
    [row] = table(content)
    assert content.startswith(codecs.BOM_UTF8)
    assert content.count(b"\n") == content.count(b"\r\n") == 2
    assert row["Amount"] == "-500"
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\+09:00", row["Locked until"])
    assert table(fetch(officer(tenant), headers={"accept-language": "ja"}))[0]["金額"] == "-500"


@pytest.mark.parametrize("model", ["receipt", "deletionevent", "legalhold", "auditentry"])
def test_an_officer_exports_only_their_own_tenant(gcs, model):
    tenant, _old, _kept = lived_in(gcs)
    assert {row["Tenant"] for row in table(fetch(officer(tenant), model))} == {"acme"}
    assert table(fetch(officer(make_tenant("empty")), model)) == []


def test_an_inspector_exports_only_their_range_and_no_holds(gcs):
    tenant, old, _kept = lived_in(gcs)
    user = inspector(tenant)
    assert [row["Receipt id"] for row in table(fetch(user))] == [str(old[0].id)]
    assert {row["Subject"] for row in table(fetch(user, "auditentry"))} == {str(r.id) for r in old}
    assert table(fetch(user, "receipt", "export_corrections")) == []
    assert signed_in(user).get(url("legalhold")).status_code == 403


def test_the_button_exports_what_the_filter_shows_and_the_log_says_so(gcs):
    tenant, _old, _kept = lived_in(gcs)
    client = signed_in(user := officer(tenant))
    page = client.get(url(view="changelist"), {"reference": "C"})
    assert f"{url()}?reference=C" in page.text
    assert [row["Amount"] for row in table(fetch(user, reference="C"))] == ["2200"]
    entry = AuditEntry.objects.get(event="export.ended")
    assert (entry.tenant, entry.actor) == (tenant, user)
    assert entry.details == {
        "table": "receipts",
        "filters": ["reference"],
        "rows": 1,
        "complete": True,
    }
    history = table(fetch(user, "receipt", "export_corrections"))
    assert [(row["Amount"], row["Reason"]) for row in history] == [
        ("1100", ""),
        ("2200", "Misread"),
    ]


def test_a_filter_that_cannot_be_read_gives_no_file(gcs):
    assert signed_in(operator()).get(url(), {"colour": "red"}).status_code == 302


def test_a_withheld_receipt_shows_only_its_id_and_the_reason(gcs):
    tenant, old, _kept = lived_in(gcs)
    corrections.void(old[0], "Private", withhold=True)
    [row] = [row for row in table(fetch(operator())) if row["Withheld"] == "true"]
    assert set(row.values()) == {"", "acme", "true", "Private", str(old[0].id)}
    assert old[0].reference.encode() not in fetch(officer(tenant), "deletionevent")


def test_a_file_shows_nothing_of_a_withheld_receipt_that_a_page_would_hide():
    fields = {path.partition("__")[0] for path in resources.Receipts.despite_withholding}
    assert fields <= withholding.SHOWN


def test_an_aborted_download_is_logged(gcs, monkeypatch):
    monkeypatch.setattr(sheets, "CHUNK", 2)
    make_receipts(gcs, make_tenant(), 5)
    pieces = sheets.download(Receipt.objects.all(), operator())
    next(pieces), next(pieces)
    pieces.close()
    details = AuditEntry.objects.get(event="export.ended").details
    assert (details["rows"], details["complete"]) == (2, False)


def test_a_failure_midway_breaks_the_transfer_and_marks_the_file(gcs):
    make_receipts(gcs, make_tenant(), 2)
    pieces = sheets.download(Receipt.objects.all(), operator())
    next(pieces)
    with pytest.raises(Error), connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")
    assert next(pieces).startswith(b"INCOMPLETE")
    with pytest.raises(Error):
        next(pieces)
    assert AuditEntry.objects.get(event="system.export.ended").details["complete"] is False
