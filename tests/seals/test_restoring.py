from datetime import date

import pytest

from retention import corrections, doctor
from retention.audit import log, seals, shelf
from retention.classifier import Diverged
from retention.holds import placing, releasing
from retention.models import Alert, FiscalYear, LegalHold, Loss, Receipt, Tenant
from retention.objects import Classifier, found, look_up
from retention.sealing import daily
from retention.tenants import editing, extending, shaping
from tests.factories import LONG_AGO, make_receipt, make_receipts, make_tenant
from tests.seals.support import back_up, restore, review, tamper, verified
from tests.sweep.support import assert_fates, end, hold, let_the_delay_pass, letters, sweep

RESTORED = [("database_restored", "permanent")]
YEAR_END = date(2013, 3, 31)


def fenced(receipt):
    return found(look_up([receipt], Classifier()))[receipt.id].temporary_hold


def test_a_real_restore_loses_a_hold_and_longer_terms_and_gets_them_back(gcs, manage, tmp_path):
    tenant, bystander = make_tenant(term_years=7), make_tenant("other")
    held, kept = make_receipts(gcs, tenant, 2)
    due = make_receipt(gcs, bystander)
    back_up(tmp_path / "dump")
    lost = hold(tenant, receipt_ids=[held.id])
    editing.set_tenant(tenant, term_years=10)
    shaping.set_fiscal_year(tenant, YEAR_END, loss=Loss.YES, extension_months=3)
    corrections.keep(kept, date(2060, 1, 1), "A building")
    extending.extend_and_wait(tenant)
    restore(tmp_path / "dump")
    assert not LegalHold.objects.exists()

    dry = manage("run_sweep", "--dry-run")
    assert (dry.returncode, "review_restore" in dry.stderr) == (1, True)
    assert {check.key: check.state for check in doctor.examine()}["seals"] == "failed"
    assert [each.clean for each in sweep().tenants] == [False, True]
    assert_fates(gcs, destroyed=[due], kept=[held, kept])
    assert (letters(), Alert.objects.exists(), fenced(held)) == (RESTORED, True, True)

    assert str(lost.id) in manage("review_restore", "--dry-run").stdout
    assert manage("review_restore").returncode == 1  # nobody was there to agree
    assert not LegalHold.objects.exists()
    assert manage("review_restore", "--noinput").returncode == 0

    back = LegalHold.objects.get(id=lost.id, confirmed_at__isnull=False)
    assert [placement.receipt_id for placement in back.placements.all()] == [held.id]
    assert Tenant.objects.get(id=tenant.id).term_years == 10
    year = FiscalYear.objects.get(tenant=tenant)
    assert (year.loss, year.extension_months) == (Loss.YES, 3)
    assert Receipt.objects.get(id=kept.id).retention_expires_at.year == 2060
    done = manage("verify_audit")
    assert (done.returncode, "forked after entry 0" in done.stdout) == (0, True)
    end(back)
    assert sweep().clean
    assert letters() == []
    assert_fates(gcs, destroyed=[due, held], kept=[kept])  # so its fence was recognised


def test_a_restored_log_that_has_outgrown_the_seal_is_never_sealed_over(gcs):
    tenant = make_tenant()
    receipt = make_receipt(gcs, tenant)
    log.record(tenant.id, "sweep.requested", tenant.id, None)
    seals.seal(tenant.id)
    tamper("DELETE FROM audit_log WHERE sequence = 2; DELETE FROM seals")
    make_receipts(gcs, tenant, 3, expires_in_days=90)
    meanwhile = placing.place(tenant, "Placed after the restore")
    with pytest.raises(Diverged):
        placing.confirm(meanwhile.id)
    daily.seal_moved()
    assert (len(shelf.read_all(tenant.id)), letters(), fenced(receipt)) == (1, RESTORED, True)
    review()
    assert LegalHold.objects.get().confirmed_at
    assert verified(tenant).problems == []


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM legal_hold_placements; DELETE FROM legal_holds",
        "DELETE FROM legal_hold_placements",
        "UPDATE legal_holds SET date_from = '2020-06-01'",
        "UPDATE legal_holds SET released_at = now()",
        "UPDATE tenants SET term_years = 7",
        "UPDATE fiscal_years SET loss = 'no'",
        "DELETE FROM fiscal_years",
        "UPDATE receipts SET keep_until = NULL",
    ],
)
def test_what_is_removed_without_touching_the_log_is_caught_and_put_back(gcs, statement):
    tenant = make_tenant()
    held, kept = make_receipts(gcs, tenant, 2)
    corrections.keep(kept, date(2060, 1, 1), "A building")
    shaping.set_fiscal_year(tenant, YEAR_END, loss=Loss.YES)
    hold(tenant, date_from=date(2020, 1, 1), receipt_ids=[held.id])
    tamper(statement)
    assert not sweep().clean
    assert letters() == RESTORED
    assert "lacks a hold or a term" in verified(tenant).problems[-1]
    review()
    assert (verified(tenant).problems, verified(tenant).finding.forks) == ([], [])
    assert LegalHold.objects.active().keeping(held).get().date_from == date(2020, 1, 1)
    assert sweep().clean
    assert_fates(gcs, kept=[held, kept])


def test_a_release_whose_cancellation_was_lost_does_not_free_the_receipts(gcs, tmp_path):
    tenant = make_tenant()
    receipt = make_receipt(gcs, tenant)
    held = hold(tenant)
    releasing.release(held, "A wrong click")
    back_up(tmp_path / "dump")
    releasing.cancel(held)
    seals.seal(tenant.id)
    restore(tmp_path / "dump")
    let_the_delay_pass()
    assert not sweep().clean
    review()
    assert sweep().clean
    assert_fates(gcs, kept=[receipt])


def test_a_tenant_that_only_the_seals_know_is_reported_and_comes_back_suspended(gcs):
    tenant = make_tenant()
    lost = hold(tenant, date_to=LONG_AGO)
    for table in ("outbox", "audit_log", "seals", "legal_holds", "fiscal_years", "tenants"):
        tamper(f"DELETE FROM {table}")
    assert str(tenant.id) in verified(tenant).problems[0]
    daily.seal_moved()
    assert letters() == RESTORED
    review()
    assert (Tenant.objects.get().status, LegalHold.objects.get().id) == ("suspended", lost.id)
    assert (verified(tenant).problems, letters()) == ([], [])
