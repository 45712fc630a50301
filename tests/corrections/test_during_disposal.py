"""Keeping a receipt longer after a sweeper died with its disposal begun."""

from datetime import date

import pytest

from retention import corrections, db
from retention.errors import Refused
from retention.models import DeletionEvent, Job, Receipt
from retention.storage.errors import StoreError
from retention.tenants import extending
from tests.console.support import officer, signed_in

pytestmark = pytest.mark.parametrize(
    "lengthen",
    [
        lambda receipt: corrections.keep(receipt, date(2050, 1, 1), "Live contract"),
        lambda receipt: corrections.correct(
            receipt, {"transaction_date": date(2024, 6, 1)}, "Misread", version=1
        ),
    ],
    ids=["keep", "correct"],
)


@pytest.fixture(autouse=True)
def begun(receipt):
    Receipt.objects.update(disposal_intent_at=db.now())


def test_the_lock_is_extended_before_success_is_reported(gcs, receipt, lengthen):
    lengthen(receipt)
    row = Receipt.objects.get()
    assert row.disposal_intent_at is None
    assert gcs.get(row.object_name).retain_until == row.retention_expires_at > db.now()


def test_a_document_that_was_deleted_is_said_to_be_gone(gcs, receipt, lengthen):
    gcs.remove(receipt.object_name)
    with pytest.raises(Refused, match="is gone"):
        lengthen(receipt)
    assert DeletionEvent.objects.get().reason == "already_deleted"
    assert receipt.versions.count() == 1


def test_so_is_one_whose_delete_lands_meanwhile(gcs, tenant, receipt, lengthen, monkeypatch):
    extend = extending.extend_and_wait

    def too_late(*args):
        gcs.remove(receipt.object_name)
        extend(*args)

    monkeypatch.setattr(extending, "extend_and_wait", too_late)
    with pytest.raises(Refused, match="is gone"):
        lengthen(receipt)
    page = signed_in(officer(tenant)).get(f"/admin/retention/receipt/{receipt.id}/change/")
    assert page.context["derivation"] == []


def test_a_store_that_fails_promises_nothing_and_the_work_stays(receipt, lengthen, monkeypatch):
    def failing(*_):
        raise StoreError("down")

    monkeypatch.setattr(extending, "extend", failing)
    with pytest.raises(Refused, match="not confirmed"):
        lengthen(receipt)
    assert Job.objects.filter(kind="extend_terms").exists()
