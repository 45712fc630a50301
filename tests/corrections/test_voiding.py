from datetime import date
from decimal import Decimal

import pytest

from retention import corrections, originals, packs, slices, tasks, voiding
from retention.access import Access
from retention.errors import Refused
from retention.intake import importing, reading, storing
from retention.models import AuditEntry, Import, Receipt, ReceiptVersion
from retention.search import Criteria, search
from tests.exports.support import everything_in, export
from tests.tenants.support import OLD, dates, due, stored

EVERYONE = Access(operator=True)


def flags(batch):
    rows = Receipt.objects.filter(batch=batch).order_by("id")
    return list(rows.values_list("void_reason", "withheld"))


def found(**criteria):
    return list(search(Receipt.objects.all(), Criteria(**criteria)))


def test_voiding_is_a_flag_that_leaves_the_term_and_can_be_undone(gcs, tenant, receipt):
    before = dates(gcs, [receipt])
    corrections.void(receipt, "Duplicate")
    assert (due(tenant), dates(gcs, [receipt])) == (1, before)
    assert found(counterparty="見本", state="void") == [receipt]
    corrections.restore(receipt, "It was no duplicate")
    assert found(state="not_void") == [receipt]
    versions = list(receipt.versions.order_by("number"))
    assert [version.void_reason for version in versions] == ["", "Duplicate", ""]
    logged = AuditEntry.objects.filter(subject_id=receipt.id).order_by("sequence")
    assert [e.details["digest"] for e in logged] == [v.digest(receipt.reference) for v in versions]


def test_no_search_by_a_present_or_earlier_value_finds_a_withheld_receipt(receipt):
    corrections.correct(receipt, {"counterparty": "別会社"}, "Misread", version=1)
    searches = [
        {"counterparty": "見本"},
        {"counterparty": "別会社"},
        {"amount_from": Decimal(1100)},
        {"date_to": date(2013, 1, 1)},
        {"reference": receipt.reference},
    ]
    assert all(found(**each) for each in searches)
    corrections.void(receipt, "Identity card", withhold=True)
    assert not any(found(**each) for each in searches)
    assert found(reference=str(receipt.id)) == found() == [receipt]


def test_whatever_starts_from_an_access_or_a_search_sees_only_the_id_and_reason(receipt):
    corrections.void(receipt, "Identity card", withhold=True)
    secrets = [receipt.reference, receipt.object_name, receipt.checksum, "見本", "1100.", "2012,"]
    assert all(secret in repr(vars(Receipt.objects.get())) for secret in secrets)
    for rows in (EVERYONE.visible(Receipt), search(Receipt.objects.all(), Criteria())):
        for seen in (vars(rows.get()), vars(next(rows.iterator())), rows.values_list().get()):
            assert "Identity card" in repr(seen)
            assert not [secret for secret in secrets if secret in repr(seen)]
        assert list(rows.values_list("reference", flat=True)) == [str(receipt.id)]
        with pytest.raises(TypeError):
            rows.values("counterparty")
        with pytest.raises(TypeError):
            rows.get().save()
    assert not EVERYONE.visible(ReceiptVersion).exists()
    with pytest.raises(Refused, match="withheld: Identity card"):
        originals.fetch(Receipt.objects.get())


def test_voiding_again_can_withhold_but_never_reveals(receipt):
    corrections.void(receipt, "Duplicate")
    corrections.void(receipt, "Identity card", withhold=True)
    with pytest.raises(Refused, match="already void"):
        corrections.void(receipt, "Duplicate")
    with pytest.raises(Refused, match="withheld"):
        corrections.correct(receipt, {"note": "x"}, "Misread", version=3)


def test_undoing_an_imports_void_leaves_what_was_voided_by_itself(gcs, tenant, receipt):
    batch = Import.objects.create(tenant=tenant)
    card, _other = stored(gcs, tenant, OLD, 2, batch=batch)
    corrections.void(card, "Identity card", withhold=True)
    assert voiding.void(batch, "Wrong tenant")
    assert flags(batch) == [("Identity card", True), ("Wrong tenant", False)]
    assert flags(None) == [("", False)]
    assert voiding.restore(batch, "Right tenant")
    assert flags(batch) == [("Identity card", True), ("", False)]


def test_a_large_import_is_voided_in_slices_and_each_receipt_once(gcs, tenant, monkeypatch):
    monkeypatch.setattr(voiding, "CHUNK", 2)
    batch = Import.objects.create(tenant=tenant)
    stored(gcs, tenant, OLD, 5, batch=batch)
    assert not voiding.void(batch, "Wrong tenant", withhold=True)
    with pytest.raises(Refused, match="still busy"):
        voiding.restore(batch, "Right tenant")
    with slices.limited_to(0), pytest.raises(slices.Deferred):
        voiding.carry_on(tenant.jobs.get(kind="void_import"))
    assert flags(batch).count(("Wrong tenant", True)) == 2
    tasks.relay()
    assert flags(batch) == [("Wrong tenant", True)] * 5
    assert AuditEntry.objects.filter(event="receipt.voided").count() == 5
    assert not voiding.in_progress(batch)


def test_undoing_an_imports_void_takes_back_only_what_it_did_whatever_the_reasons(gcs, tenant):
    batch = Import.objects.create(tenant=tenant)
    card, duplicate, since, _other = stored(gcs, tenant, OLD, 4, batch=batch)
    corrections.void(card, "Mistake", withhold=True)
    corrections.void(duplicate, "Mistake")
    voiding.void(batch, "Mistake", withhold=True)
    corrections.restore(since, "This one is ours")
    corrections.void(since, "Mistake", withhold=True)
    voiding.restore(batch, "Right tenant")
    assert flags(batch) == [("Mistake", True), ("Mistake", False), ("Mistake", True), ("", False)]


def test_a_receipt_that_arrives_after_its_imports_void_takes_its_flags(
    tenant, tmp_path, monkeypatch
):
    (tmp_path / "20240401_Secret_100.pdf").write_text("%PDF-")
    with monkeypatch.context() as patch, reading.plan(tenant, None, tmp_path, may_adopt=False) as p:
        patch.setattr(storing.Intake, "_record", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            importing.run(p)
    voiding.void(batch := Import.objects.get(), "Wrong tenant", withhold=True)
    assert storing.finish_pending(tenant) == 1
    assert flags(batch) == [("Wrong tenant", True)]
    export(tenant, tmp_path / "withheld")
    assert packs.verify(tmp_path / "withheld").problems == []
    assert "Secret" not in everything_in(tmp_path / "withheld")
    voiding.restore(batch, "Right tenant")
    assert flags(batch) == [("", False)]
    export(tenant, tmp_path / "shown")
    assert packs.verify(tmp_path / "shown").problems == []
