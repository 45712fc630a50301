from datetime import timedelta

import pytest

from retention import db
from retention.alerts.watch import watch
from retention.models import Alert, Membership, Receipt, SweepCheckpoint, User
from tests.alerts.servers import OPERATOR
from tests.alerts.support import age_alerts, deliver_all, fail_sweep, kinds
from tests.factories import days_from_now, make_receipts, make_tenant, triggers_off
from tests.sweep.support import hold, sweep

pytestmark = pytest.mark.usefixtures("db")


def officer(tenant, address="officer@example.com", **fields):
    user = User.objects.create(email=address, **{"language": "en", **fields})
    Membership.objects.create(user=user, tenant=tenant, role="officer")
    return user


def watch_and_deliver():
    watch()
    watch()
    deliver_all()


def test_a_new_or_empty_installation_is_quiet(gcs):
    make_tenant("empty", created_at=days_from_now(-9))
    make_receipts(gcs, make_tenant("new", created_at=days_from_now(-9)), 1, expires_in_days=31)
    watch()
    assert kinds() == []


def test_a_day_with_no_sweep_alerts_until_there_is_one(gcs, smtp):
    tenant = make_tenant(created_at=days_from_now(-2))
    make_receipts(gcs, tenant, 1, expires_in_days=400, stored_at=days_from_now(-2))
    watch_and_deliver()
    assert "No sweep has finished for a day: Acme" in smtp.messages[0]["Subject"]
    age_alerts(1)
    sweep()
    watch()
    assert kinds() == ["no_sweep"]


@pytest.mark.parametrize(("hours", "expected"), [(7, []), (9, ["orphans"])])
def test_a_stale_checkpoint_alerts(hours, expected):
    then = db.now() - timedelta(hours=hours)
    SweepCheckpoint.objects.create(
        tenant=make_tenant(), status="in_progress", last_processed_at=then
    )
    watch_and_deliver()
    assert kinds() == expected


def test_a_standing_fault_alerts_again_the_next_day():
    fail_sweep(make_tenant())
    watch()
    assert len(kinds()) == 1
    age_alerts(1)
    watch_and_deliver()
    assert len(kinds()) == 2


def test_officers_get_one_notice_with_the_count_and_what_waits_for_them(gcs, smtp):
    tenant = make_tenant(requires_approval=True)
    officer(tenant)
    officer(tenant, "left@example.com", deleted_at=db.now())
    officer(make_tenant("bystander"), "bystander@example.com")
    first, *_ = make_receipts(gcs, tenant, 3, expires_in_days=30)
    make_receipts(gcs, tenant, 1, expires_in_days=400)
    hold(tenant, receipt_ids=[first.id])
    for _day in range(3):
        watch_and_deliver()
        age_alerts(1)
    [message] = smtp.messages
    assert message["To"] == "officer@example.com"
    for fact in ("falling due: 3", "kept by a hold: 1", "wait for it: 3"):
        assert fact in message.get_content()


def test_a_notice_that_an_outage_delayed_goes_to_the_operator_if_there_is_no_officer(gcs, smtp):
    make_receipts(gcs, make_tenant(), 2, expires_in_days=-3)
    watch_and_deliver()
    [message] = smtp.messages
    assert (message["To"], "falling due: 2" in message.get_content()) == (OPERATOR, True)


def test_an_unknown_loss_is_asked_for_and_its_answer_brings_a_second_notice(gcs, smtp):
    tenant = make_tenant(term_years=7)
    tenant.fiscal_years.update(due_at=days_from_now(1000))
    make_receipts(gcs, tenant, 2, expires_in_days=20)
    watch_and_deliver()
    assert "loss in the fiscal years ending 2013-03-31" in smtp.messages[0].get_content()
    assert "not yet due: 2" in smtp.messages[0].get_content()
    with triggers_off():
        tenant.fiscal_years.update(loss="no", due_at=days_from_now(30))
    for _day in range(2):
        age_alerts(1)
        watch_and_deliver()
    assert len(smtp.messages) == 2
    assert "falling due: 2" in smtp.messages[1].get_content()


def test_late_arrivals_get_a_notice_after_a_week(gcs, smtp):
    tenant = make_tenant()
    make_receipts(gcs, tenant, 1, expires_in_days=10)
    watch_and_deliver()
    age_alerts(8)
    with triggers_off():
        Receipt.objects.update(stored_at=days_from_now(-9))
    sweep()
    watch_and_deliver()
    assert len(smtp.messages) == 1
    make_receipts(gcs, tenant, 1, expires_in_days=30)
    watch_and_deliver()
    assert len(smtp.messages) == 2


def test_a_notice_that_nobody_got_is_sent_again_the_next_day(gcs, smtp):
    tenant = make_tenant()
    officer(tenant)
    make_receipts(gcs, tenant, 1, expires_in_days=30)
    smtp.refusal = "552 Mailbox full"
    watch_and_deliver()
    assert Alert.objects.get(kind="channel_failing").topic == "officer"
    smtp.refusal = None
    age_alerts(1)
    watch_and_deliver()
    assert sorted(m["To"] for m in smtp.messages) == ["officer@example.com", OPERATOR]


def test_an_officer_who_withdrew_meanwhile_gets_nothing(gcs, smtp):
    tenant = make_tenant()
    officer(tenant)
    make_receipts(gcs, tenant, 1, expires_in_days=30)
    watch()
    User.objects.update(deleted_at=db.now())
    deliver_all()
    assert (kinds(), smtp.messages) == (["falling_due"], [])
