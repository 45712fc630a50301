from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.db import IntegrityError, connection

from retention import corrections, tasks, terms
from retention import db as database
from retention.errors import Refused
from retention.holds import placing
from retention.models import AuditEntry, FiscalYear, FormerDetails, Job, Receipt, ReceiptVersion
from retention.search import Criteria, search
from retention.sweep import runner
from retention.tenants.calendar import explain
from tests.tenants.support import OLD, dates, due, midnight, stored

RECENT = date(2024, 6, 1)
RECENT_ENDS = midnight(2035, 7, 2)


def correct(receipt, **details):
    version = corrections.latest_version(receipt)
    return corrections.correct(receipt, details, "Misread", version=version)


def today():
    return terms.day_of(database.now())


def test_a_correction_is_a_version_that_the_log_vouches_for(receipt):
    correct(receipt, amount=Decimal("1200.50"), counterparty="別会社")
    first, second = receipt.versions.order_by("number")
    entry = AuditEntry.objects.get(event="receipt.corrected")
    assert (first.amount, second.amount, second.reason) == (1100, Decimal("1200.5"), "Misread")
    assert Receipt.objects.get().details() == second.details()
    assert entry.details["digest"] == second.digest(receipt.reference)
    assert "別会社" not in entry.text
    assert "Misread" not in entry.text


def test_earlier_values_are_found_until_the_receipt_is_destroyed(tenant, receipt):
    correct(receipt, counterparty="別会社")
    [found] = search(Receipt.objects.all(), Criteria(counterparty="見本"))
    assert found.found_by_former
    runner.sweep([tenant])
    assert not ReceiptVersion.objects.exists()
    assert not FormerDetails.objects.exists()
    with pytest.raises(Refused, match="gone"):
        correct(receipt, note="Too late")


@pytest.mark.parametrize("field", corrections.DATES)
def test_a_later_date_stops_disposal_at_once_and_the_lock_follows(gcs, tenant, receipt, field):
    assert due(tenant) == 1
    assert correct(receipt, **{field: RECENT}).longer_lock == RECENT_ENDS
    assert due(tenant) == 0
    tasks.relay()
    assert dates(gcs, [receipt]) == {(RECENT_ENDS, RECENT_ENDS)}


def test_a_preview_says_the_same_and_changes_nothing(tenant, receipt):
    before = [model.objects.count() for model in (FiscalYear, AuditEntry, Job, ReceiptVersion)]
    effect = corrections.preview(receipt, {"transaction_date": RECENT}, version=1)
    assert effect == ({"transaction_date": (OLD, RECENT)}, RECENT_ENDS, 0)
    assert [m.objects.count() for m in (FiscalYear, AuditEntry, Job, ReceiptVersion)] == before
    assert due(tenant) == 1


def test_an_earlier_date_shortens_nothing(gcs, tenant):
    [receipt] = stored(gcs, tenant, RECENT)
    assert correct(receipt, transaction_date=OLD, received_on=OLD).longer_lock is None
    tasks.relay()
    assert dates(gcs, [receipt]) == {(RECENT_ENDS, RECENT_ENDS)}
    assert "2035-07-02" in explain(Receipt.objects.get())


def test_clearing_the_received_date_counts_from_an_assumed_one(receipt):
    correct(receipt, received_on=None)
    assert Receipt.objects.get().assumed_received_on == OLD + terms.ASSUMED_DELIVERY


def test_no_correction_takes_a_receipt_out_of_a_hold(tenant, receipt):
    placing.place(tenant, "Audit", date_from=OLD, date_to=OLD)
    correct(receipt, transaction_date=date(2011, 1, 1), received_on=date(2011, 1, 1))
    assert Receipt.objects.held().count() == 1


def test_a_receipt_that_is_moved_into_a_hold_is_fenced(gcs, tenant, receipt):
    day = date(2012, 9, 1)
    hold = placing.place(tenant, "Audit", date_from=day, date_to=day)
    tasks.relay()
    assert not gcs.get(receipt.object_name).temporary_hold
    assert correct(receipt, transaction_date=day).new_holds == 1
    tasks.relay()
    hold.refresh_from_db()
    assert gcs.get(receipt.object_name).temporary_hold
    assert hold.confirmed_at


def test_of_two_corrections_at_once_one_is_refused(receipt):
    def attempt(note):
        try:
            return bool(corrections.correct(receipt, {"note": note}, "Mine", version=1))
        except Refused as error:
            return "Someone else" in str(error) and "refused"
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(attempt, ["one", "two"])) == {True, "refused"}
    assert receipt.versions.count() == 2


@pytest.mark.parametrize(
    ("details", "cause"),
    [
        ({"transaction_date": date(2999, 1, 1)}, "future"),
        ({"received_on": date(212, 1, 1)}, "Received"),
        ({"amount": Decimal("1.005")}, "Amount"),
        ({"counterparty": "x" * 501}, "longer"),
        ({"note": "a\0"}, "NUL"),
        ({"reference": "other"}, "cannot be corrected"),
        ({"amount": 1100}, "Nothing was changed"),
    ],
)
def test_a_bad_correction_is_refused(receipt, details, cause):
    with pytest.raises(Refused, match=cause):
        correct(receipt, **details)
    assert receipt.versions.count() == 1


def test_a_kept_receipt_is_not_due_and_its_lock_follows(gcs, tenant, receipt):
    day = today() + timedelta(days=400)
    ends = corrections.keep(receipt, day, "Live contract")
    assert due(tenant) == 0
    assert "being extended" in explain(Receipt.objects.get())
    tasks.relay()
    assert dates(gcs, [receipt]) == {(ends, ends)}
    assert terms.day_of(ends) == day + terms.DAY
    assert f"kept through {day}, so it is locked" in explain(Receipt.objects.get())
    entry = AuditEntry.objects.get(event="receipt.kept")
    assert entry.details["digest"] == receipt.versions.get(number=2).digest(receipt.reference)


@pytest.mark.parametrize(("days", "cause"), [(-1, "past"), (399, "never shortened"), (22000, "60")])
def test_keeping_is_never_shortened_and_never_absurd(receipt, days, cause):
    corrections.keep(receipt, today() + timedelta(days=400), "Live contract")
    with pytest.raises(Refused, match=cause):
        corrections.keep(receipt, today() + timedelta(days=days), "Changed our mind")


def test_plain_sql_keeps_a_receipt_but_cannot_take_that_back(tenant, receipt):
    Receipt.objects.update(keep_until=today())
    assert due(tenant) == 0
    assert Job.objects.filter(kind="extend_terms").exists()
    for day in (None, OLD):
        with pytest.raises(IntegrityError, match="only be lengthened"):
            Receipt.objects.update(keep_until=day)
