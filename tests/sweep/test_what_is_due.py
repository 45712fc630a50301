"""What a sweep destroys, what it keeps, and the evidence that it leaves."""

from datetime import UTC, date, datetime

import pytest

from retention.models import (
    AuditEntry,
    DeletionEvent,
    DisposalApproval,
    Orphan,
    ReceiptVersion,
    User,
)
from tests.factories import days_from_now, ids, make_receipt, make_receipts, make_tenant
from tests.sweep.support import assert_fates, elsewhere, names, orphans, sql, sweep


def test_a_day_past_expiry_goes_and_a_day_short_is_never_sent_to_the_store(gcs):
    tenant = make_tenant()
    expired = make_receipts(gcs, tenant, 3, expires_in_days=-1)
    unexpired = make_receipts(gcs, tenant, 2, expires_in_days=1)
    assert sweep().clean
    assert_fates(gcs, destroyed=expired, kept=unexpired)
    assert not {request.name for request in gcs.requests} & set(names(unexpired))
    assert set(ReceiptVersion.objects.values_list("receipt_id", flat=True)) == ids(unexpired)


def test_a_bystander_tenant_is_untouched(gcs):
    tenant, bystander = make_tenant(), make_tenant("bystander")
    ours, theirs = make_receipts(gcs, tenant, 2), make_receipts(gcs, bystander, 2)
    sweep(tenant)
    assert_fates(gcs, destroyed=ours, kept=theirs)
    assert not bystander.sweep_runs.exists()


def test_a_receipt_within_its_grace_is_kept(gcs):
    tenant = make_tenant()
    within = make_receipt(gcs, tenant, not_due_before=days_from_now(1))
    past = make_receipt(gcs, tenant, not_due_before=days_from_now(-1))
    sweep()
    assert_fates(gcs, destroyed=[past], kept=[within])


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE fiscal_years SET loss = 'yes'",
        "UPDATE fiscal_years SET due_at = now() + interval '1 day'",
        "DELETE FROM fiscal_years",
        "UPDATE tenants SET status = 'suspended'",
        "UPDATE receipts SET received_on = '2013-04-01'",
        "UPDATE receipts SET transaction_date = '2012-03-31'",
        (
            "UPDATE receipts SET received_on = '2020-01-01';"
            " UPDATE receipts SET received_on = '2012-06-01'"
        ),
    ],
)
def test_what_is_unsettled_unknown_or_suspended_is_kept(gcs, change):
    receipt = make_receipt(gcs, make_tenant())
    sql(change)
    sweep()
    assert_fates(gcs, kept=[receipt])


def test_a_closed_tenant_is_still_swept(gcs):
    receipt = make_receipt(gcs, make_tenant(status="closed"))
    sweep()
    assert_fates(gcs, destroyed=[receipt])


def test_a_tenant_that_requires_approval_loses_only_what_was_approved(gcs):
    tenant = make_tenant(requires_approval=True)
    approval = DisposalApproval.objects.create(
        tenant=tenant,
        fiscal_year_ends_on=date(2013, 3, 31),
        receipt_count=1,
        approved_by=User.objects.create(email="officer@example.com"),
    )
    approved, waiting = make_receipt(gcs, tenant, approval=approval), make_receipt(gcs, tenant)
    sweep()
    assert_fates(gcs, destroyed=[approved], kept=[waiting])
    assert DeletionEvent.objects.get().approval == approval


def test_the_evidence_proves_the_case_and_a_second_sweep_adds_nothing(gcs):
    receipt = make_receipt(gcs, make_tenant())
    sweep()
    sweep()
    event = DeletionEvent.objects.get()
    assert (event.reason, event.sweep_triggered_reason) == ("retention_expired", "daily_sweep")
    for name in ("reference", "object_name", "generation", "checksum", "retention_expires_at"):
        assert getattr(event, name) == getattr(receipt, name)
    assert (event.fiscal_year_ends_on, event.last_day) == (date(2013, 3, 31), date(2023, 5, 31))
    assert event.unrecoverable_at == event.occurred_at + gcs.config.soft_delete
    entry = AuditEntry.objects.get(event="receipt.destroyed")
    assert entry.details == {"status": "success", "digest": event.digest()}
    [delete] = [request for request in gcs.requests if request.operation == "delete"]
    assert delete.query["generation"] == str(receipt.generation)
    assert delete.query["ifMetagenerationMatch"] == "1"


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("lock_mismatch", {"retain_until": datetime(2020, 1, 1, tzinfo=UTC)}),
        ("lock_mismatch", {"retain_until": None}),
        ("lock_mismatch", {"locked": False}),
        ("content_mismatch", {"content": b"sixteen bytes, 2"}),
    ],
)
def test_an_object_that_differs_from_its_row_is_kept_as_one_orphan(gcs, kind, change):
    odd, sound = make_receipts(gcs, make_tenant(), 2)
    gcs.update(odd.object_name, **change)
    assert [sweep().total("failed"), sweep().total("failed")] == [1, 1]
    assert_fates(gcs, destroyed=[sound], kept=[odd])
    assert (orphans(), Orphan.objects.count()) == ({(kind, odd.id)}, 1)


def test_a_receipt_that_was_never_locked_needs_no_lock(gcs):
    receipt = make_receipt(gcs, make_tenant(), never_locked=True)
    gcs.update(receipt.object_name, retain_until=None)
    assert sweep().clean
    assert_fates(gcs, destroyed=[receipt])


@pytest.mark.parametrize(
    "change", ["UPDATE fiscal_years SET loss = 'yes'", "UPDATE tenants SET status = 'suspended'"]
)
def test_a_receipt_that_stops_being_due_after_its_selection_is_kept(gcs, change):
    receipt = make_receipt(gcs, make_tenant())
    checking = gcs.pause("get", name=receipt.object_name)
    with elsewhere(gcs) as pool:
        pool.submit(sweep)
        checking.wait()
        sql(change)
    assert_fates(gcs, kept=[receipt])
