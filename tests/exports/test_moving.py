"""A pack, taken into another tenant."""

import csv
import shutil
from datetime import date, timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from retention import corrections, db
from retention.holds import placing
from retention.intake import importing, preview, reading, sending, storing
from retention.models import LegalHold, Receipt
from retention.packs import layout
from tests.console.support import officer
from tests.exports.support import YEAR, export, lived_in, recent
from tests.factories import make_receipt, make_tenant


def take_in(heir, out):
    with reading.plan(heir, None, out, may_adopt=False) as plan:
        importing.run(plan)
        return " ".join(preview.effect(plan))


def holds_of(tenant):
    return list(tenant.holds.order_by("reason").values_list("reason", "scope", "date_from"))


def sent(path):
    return SimpleUploadedFile(path.name, path.read_bytes())


def test_holds_in_force_are_placed_once_and_before_anything_is_stored(gcs, tmp_path, monkeypatch):
    tenant, _old, _kept = lived_in(gcs)
    placing.place(tenant, "Audit", **YEAR)
    for reason, days in (("Ending", 1), ("Over", 0)):
        hold = LegalHold.objects.filter(id=placing.place(tenant, reason).id)
        hold.update(released_at=db.now() + timedelta(days, seconds=0.3))
    export(tenant, tmp_path / "out")
    db.scalar("SELECT pg_sleep(0.3)")
    heir = make_tenant("heir")
    expected = [
        ("Audit", "range", YEAR["date_from"]),
        ("Ending", "tenant", None),
        ("Lawsuit", "tenant", None),
    ]
    with monkeypatch.context() as patch:
        patch.setattr(storing.Intake, "add", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            take_in(heir, tmp_path / "out")
    assert holds_of(heir) == expected
    take_in(heir, tmp_path / "out")
    assert holds_of(heir) == expected
    assert Receipt.objects.filter(tenant=heir).held().count() == 4


@pytest.mark.parametrize("how", ["listed", "corrected"])
def test_a_range_that_kept_a_receipt_outside_it_is_widened(gcs, tmp_path, how):
    receipt = make_receipt(gcs, tenant := make_tenant())
    if how == "listed":
        placing.place(tenant, "Audit", receipt_ids=[receipt.id], **YEAR)
    else:
        placing.place(tenant, "Audit", date_to=date(2012, 12, 31))
        dates = dict.fromkeys(corrections.DATES, date(2013, 2, 1))
        corrections.correct(receipt, dates, "Misread", version=1)
    export(tenant, tmp_path / "out")
    heir = make_tenant("heir")
    assert "on the whole tenant, since" in take_in(heir, tmp_path / "out")
    assert Receipt.objects.filter(tenant=heir).held().count() == 1


def test_the_console_places_the_holds_and_takes_no_separate_index(gcs, tmp_path):
    export(lived_in(gcs)[0], out := tmp_path / "out")
    shutil.make_archive(out, "zip", tmp_path, "out")
    user, archive = officer(heir := make_tenant("heir")), tmp_path / "out.zip"
    index = sent(out / layout.sheet("receipts"))
    refused = sending.send_index(heir, index, sent(archive), "", user)
    assert "Give no index" in refused.preview["refusal"]
    staged = sending.send_index(heir, None, sent(archive), "", user)
    assert "Lawsuit" in staged.preview["effect"][-1]
    assert holds_of(heir) == []
    sending.confirm(staged, staged.revision, user)
    assert (staged.stored, heir.holds.get().placed_by) == (4, user)


def test_japanese_headers_say_what_their_columns_hold_and_are_read_back(gcs, tmp_path):
    recent(gcs, tenant := make_tenant())
    export(tenant, out := tmp_path / "out", language="ja")

    def lines(name):
        return list(csv.reader((out / layout.sheet(name)).read_text("utf-8-sig").splitlines()))

    row = dict(zip(*lines("receipts"), strict=True))
    assert (row["無効"], row["個別延長の最終日"]) == ("false", "")
    assert "対象期間の開始日" in lines("holds")[0]
    assert {"保全 ID", "検出した保持ロックの期限"} <= set(lines("deletion_events")[0])
    take_in(heir := make_tenant("heir"), out)
    assert Receipt.objects.filter(tenant=heir).count() == 1
