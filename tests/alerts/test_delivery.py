import json
import sys
from datetime import timedelta

import pytest
from django.db import transaction
from django.views.debug import ExceptionReporter

from retention import db as database
from retention import tasks
from retention.alerts import causes, delivering, mail, orphans
from retention.classifier import _BY_SQLSTATE, _BY_TYPE
from retention.models import AlertDelivery, Job, Orphan, OrphanKind
from tests.alerts.servers import OPERATOR, SECRET
from tests.alerts.support import deliver_all, fail_sweep, kept_for, kinds, statuses
from tests.factories import make_tenant
from tests.sweep.support import elsewhere

pytestmark = pytest.mark.usefixtures("db")


def test_a_cause_that_hits_every_tenant_is_one_alert_on_each_channel(smtp, webhook):
    letter = fail_sweep(*(make_tenant(f"t{n}") for n in range(7)))
    tasks.relay()
    [message], [post] = smtp.messages, webhook.posts
    for text in (message.get_content(), json.dumps(post)):
        assert "The store refused our credentials" in text
        assert "T0 (t0)" in text
        assert "and 2 more" in text
        assert "What to do: Run doctor" in text
        assert f"http://localhost:8000/admin/retention/deadletter/{letter.id}/change/" in text
    assert message["To"] == OPERATOR
    assert statuses() == {"primary": "delivered", "backup": "delivered"}


def test_thousands_of_orphans_are_one_alert(smtp):
    tenant = make_tenant()
    for batch in range(2):
        orphans.record(
            Orphan(kind="missing_object", tenant=tenant, subject=f"{batch}-{n}") for n in range(600)
        )
    deliver_all()
    [message] = smtp.messages
    assert "Acme (acme)" in message["Subject"]
    assert "1,200" in message.get_content()


def test_an_alert_goes_with_the_transaction_that_raised_it():
    tenant = make_tenant()
    with transaction.atomic():
        fail_sweep(tenant)
        assert kinds() == ["dead_letter"]
        transaction.set_rollback(True)
    assert (kinds(), Job.objects.count()) == ([], 0)


def test_a_job_delivered_twice_at_once_sends_once(smtp):
    fail_sweep(make_tenant())
    delivery = AlertDelivery.objects.get(channel="primary")
    with elsewhere() as pool:
        assert list(pool.map(delivering.attempt, [delivery.id] * 4)) == [0] * 4
    assert len(smtp.messages) == 1


def test_a_channel_that_is_down_is_retried_and_reported_through_the_other(smtp, webhook):
    smtp.stop()
    fail_sweep(make_tenant())
    assert [deliver_all() for _ in range(4)] == [[30], [60], [120], [240]]
    assert statuses() == {"primary": "pending", "backup": "delivered"}
    assert statuses("channel_failing") == {"backup": "delivered"}
    assert len(webhook.posts) == 2
    assert "ConnectionRefusedError" in json.dumps(webhook.posts[1])
    assert delivering.latest()["primary"].error == "ConnectionRefusedError"


def test_two_broken_channels_give_up_and_name_no_address(smtp, webhook, caplog):
    smtp.refusal = "550 No such user"
    webhook.stop()
    fail_sweep(make_tenant())
    for _ in range(delivering.MOST_ATTEMPTS + 2):
        deliver_all()
    assert not Job.objects.exists()
    assert kinds() == ["channel_failing", "channel_failing", "dead_letter"]
    assert set(AlertDelivery.objects.values_list("status", flat=True)) == {"failed"}
    kept = caplog.text + str(list(AlertDelivery.objects.values()))
    assert "SMTP 550" in kept
    assert SECRET not in kept
    assert OPERATOR not in kept


def test_slack_is_left_alone_for_as_long_as_it_asks(webhook):
    webhook.fail(429, {"Retry-After": "7"})
    fail_sweep(make_tenant())
    assert (deliver_all(), deliver_all()) == ([7], [])
    assert len(webhook.posts) == 1


def test_a_sweep_sits_out_a_short_retry_after(gcs, webhook):
    webhook.fail(429, {"Retry-After": "3"})
    fail_sweep(make_tenant())
    began = database.now()
    tasks.sweep_and_relay([], lambda _: None)
    backup = AlertDelivery.objects.get(channel="backup")
    assert (backup.attempts, backup.status) == (2, "delivered")
    assert backup.delivered_at - began >= timedelta(seconds=3)


def test_a_sweep_leaves_a_long_retry_after_owed(gcs, webhook):
    webhook.fail(429, {"Retry-After": "600"})
    fail_sweep(make_tenant())
    tasks.sweep_and_relay([], lambda _: None)
    assert (len(webhook.paths), statuses()["backup"]) == (1, "pending")
    assert Job.objects.get(kind="deliver_alert").run_after > database.now() + timedelta(minutes=9)


def test_a_redirect_is_not_followed(webhook):
    webhook.fail(302, {"Location": "/elsewhere"})
    fail_sweep(make_tenant())
    deliver_all()
    assert webhook.paths == [f"/services/{SECRET}"]
    assert statuses()["backup"] == "failed"


def test_a_debug_page_hides_the_webhook(webhook, rf):
    request = rf.get("/", RETENTION_ALERT_BACKUP=webhook.url)
    page = ExceptionReporter(request, *sys.exc_info()).get_traceback_html()
    assert "RETENTION_ALERT_BACKUP" in page
    assert SECRET not in page


def test_a_tenants_name_stays_text(smtp, webhook):
    fail_sweep(make_tenant(name="㈱A&B <!channel>\r\nBcc: x@example.com"))
    deliver_all()
    [message], [post] = smtp.messages, webhook.posts
    assert message["Bcc"] is None
    assert "㈱A&B <!channel> Bcc: x@example.com" in message["Subject"]
    assert "㈱A&B <!channel> Bcc: x@example.com" in message.get_content()
    assert "<!channel>" not in json.dumps(post)
    assert "A&amp;B &lt;!channel&gt;" in post["blocks"][0]["text"]["text"]


def test_the_backup_may_be_an_address(smtp, settings):
    settings.RETENTION_ALERT_BACKUP = "backup@example.com"
    fail_sweep(make_tenant())
    deliver_all()
    assert sorted(m["To"] for m in smtp.messages) == ["backup@example.com", OPERATOR]


def test_a_file_or_a_missing_address_is_no_delivery(mail_files):
    fail_sweep(make_tenant())
    deliver_all()
    assert statuses() == {"primary": "filed", "backup": "unconfigured"}
    assert len(kept_for(OPERATOR)) == 1


def test_mail_kept_as_files_is_forgotten_by_recipient(mail_files):
    for address in ("Leaver@example.com", "stayer@example.com"):
        assert not mail.send(address, "件名", "本文")
    mail.forget("leaver@example.com")
    assert kept_for("Leaver@example.com") == []
    assert "本文" in kept_for("stayer@example.com")[0].read_text()


def test_every_cause_and_orphan_kind_is_explained():
    known = {cause for _class, cause in (*_BY_TYPE.values(), *_BY_SQLSTATE.values())}
    assert known <= set(causes.CAUSES)
    assert set(causes.ORPHANS) == set(OrphanKind)
