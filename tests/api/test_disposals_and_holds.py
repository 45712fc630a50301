from datetime import timedelta
from uuid import uuid4

from retention import db
from retention.audit import disposals
from retention.models import DeleteStatus, Job, LegalHold
from tests.api.support import fault
from tests.factories import make_receipt, make_receipts


def test_the_feed_misses_no_disposal_that_commits_after_a_later_one(api, gcs, tenant, monkeypatch):
    *prompt, late = make_receipts(gcs, tenant, 4)
    disposals.record_final(prompt, DeleteStatus.SUCCESS)
    assert api.walk("/disposals", limit=2) == [str(receipt.id) for receipt in prompt]
    cursor = api.get("/disposals").json()["nextCursor"]
    assert api.get("/disposals", cursor=cursor).json()["items"] == []
    earlier = db.now() - timedelta(hours=1)
    monkeypatch.setattr(db, "now", lambda: earlier)
    disposals.record_final([late], DeleteStatus.LOST)
    [item] = api.get("/disposals", cursor=cursor).json()["items"]
    assert (item["id"], item["state"]) == (str(late.id), "lost")


def test_a_cursor_that_would_skip_disposals_is_refused(api, tenant):
    for cursor in (f"{uuid4()}_0", f"{tenant.id}_{'9' * 40}"):
        assert fault(api.get("/disposals", cursor=cursor)) == (422, "INVALID_FIELD", "cursor")


def test_a_hold_is_confirmed_released_and_taken_back(api, gcs, tenant):
    receipt, outside = make_receipts(gcs, tenant, 2)
    hold = api.post("/holds", reason="Audit", receipts=[receipt.reference]).json()
    assert hold["confirmedAt"]
    assert hold["receiptIds"] == [str(receipt.id)]
    assert gcs.get(receipt.object_name).temporary_hold
    assert [api.get(f"/receipts/{r.id}").json()["held"] for r in (receipt, outside)] == [
        True,
        False,
    ]
    assert LegalHold.objects.get().placed_by == api.token.actor
    path = f"/holds/{hold['id']}"
    assert api.post(f"{path}/release", reason="Over").json()["state"] == "releasing"
    assert fault(api.post(f"{path}/release", reason="Over"))[1] == "HOLD_ALREADY_RELEASED"
    assert api.post(f"{path}/cancel-release").json()["state"] == "active"
    assert fault(api.post(f"{path}/cancel-release"))[1] == "NO_RELEASE_TO_CANCEL"


def test_a_hold_is_in_force_while_the_store_is_down(api, gcs, tenant):
    receipt = make_receipt(gcs, tenant)
    gcs.fail("*", 503, count=None)
    response = api.post("/holds", reason="Audit")
    assert (response.status_code, response.json()["confirmedAt"]) == (201, None)
    assert api.get(f"/receipts/{receipt.id}").json()["held"]
    assert Job.objects.filter(kind="confirm_hold").exists()


def test_holds_are_listed_newest_first(api):
    keys = [api.post("/holds", reason="Audit").json()["id"] for _ in range(3)][::-1]
    api.post(f"/holds/{keys[0]}/release", reason="Over")
    assert api.walk("/holds", limit=2) == keys
    assert api.walk("/holds", limit=1, active="true") == keys[1:]


def test_a_bad_hold_names_its_field(api):
    for body in (
        {"reason": "\0"},
        {"reason": "\ud800"},
        {"receipts": []},
        {"receipts": ["unknown"]},
        {"dateFrom": 20240101},
        {"dateFrom": "2024-02-01", "dateTo": "2024-01-01"},
        {"from": "2024-01-01"},
    ):
        response = api.post("/holds", **{"reason": "Audit", **body})
        assert fault(response) == (422, "INVALID_FIELD", list(body)[-1])
    assert not LegalHold.objects.exists()
