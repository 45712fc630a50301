import json
import re

import pytest

from retention import drill, slices, store
from retention.alerts import canary
from retention.models import AlertDelivery, DeadLetter, Drill, Job
from tests.alerts.servers import OPERATOR, SECRET
from tests.alerts.support import kept_for, kinds, statuses
from tests.factories import days_from_now
from tests.gcs_server.bucket import Bucket

pytestmark = pytest.mark.usefixtures("db")


@pytest.fixture
def quick(gcs, monkeypatch):
    """The store's clock runs ahead instead of the drill waiting for it."""

    def skip_ahead(self, lock):
        gcs.config.clock = lambda: max(lock, real())

    real = gcs.config.clock
    monkeypatch.setattr(canary.Canary, "_outwait", skip_ahead)


def failed_steps():
    return [step.name for step in drill.run() if not step.passed]


def link_in(text):
    return re.search(r"/drill/[\w.-]+/", text)[0]


def confirmed():
    return [d.channel for d in AlertDelivery.objects.exclude(confirmed_at=None)]


def test_the_command_passes_with_no_worker_and_leaves_nothing_open(manage, gcs, smtp, webhook):
    webhook.fail(429, {"Retry-After": "1"})
    done = manage("run_drill")
    assert (done.returncode, done.stdout.count("ok  ")) == (0, 7), done.stdout + done.stderr
    assert SECRET not in done.stdout + done.stderr
    assert (len(smtp.messages), len(webhook.posts)) == (1, 1)
    assert [request.operation for request in gcs.requests].count("delete") == 2
    assert (len(gcs.deletes), list(gcs.names())) == (1, [store.MARKER])
    letter = Drill.objects.get().letter
    assert (letter.cause, letter.error_class, letter.status) == ("drill", "unknown", "retried")
    assert (kinds(), Job.objects.count()) == (["drill"], 0)


def test_each_link_confirms_its_own_channel_and_only_by_its_button(quick, smtp, webhook, client):
    assert failed_steps() == []
    by_mail, by_slack = link_in(smtp.messages[0].get_content()), link_in(json.dumps(webhook.posts))
    assert b"<button>" in client.get(by_mail).content
    assert client.post(by_mail[:-3] + "/").status_code == 404
    assert confirmed() == []
    assert b"Confirmed at" in client.post(by_slack).content
    assert confirmed() == ["backup"]
    first = AlertDelivery.objects.get(channel="backup").confirmed_at
    client.post(by_slack)
    assert AlertDelivery.objects.get(channel="backup").confirmed_at == first


def test_a_link_from_a_mail_file_confirms_nothing(quick, mail_files, client):
    assert failed_steps() == ["Primary channel", "Backup channel"]
    assert client.post(link_in(kept_for(OPERATOR)[0].read_text())).status_code == 409
    assert confirmed() == []


def test_one_channel_down_fails_that_step_alone(quick, smtp, webhook):
    webhook.fail(404)
    assert failed_steps() == ["Backup channel"]
    assert "Alerts are not getting through" in smtp.messages[1]["Subject"]


def test_a_store_that_fails_to_refuse_is_a_real_dead_letter(quick, smtp, webhook, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Bucket, "_check_removable", lambda self, item: None)
        assert failed_steps() == ["Canary kept while locked"]
    assert DeadLetter.objects.get(status="open").cause == "lock_not_enforced"
    assert statuses() == {"primary": "delivered", "backup": "delivered"}
    assert failed_steps() == []
    assert not DeadLetter.objects.filter(status="open").exists()


def test_the_monthly_drill_resumes_once_and_clears_old_canaries(quick, gcs, smtp, webhook):
    store.claimed()
    gcs.seed(f"{canary.PREFIX}left-behind", b"canary", retain_until=days_from_now(-30))
    for _channel in range(2):
        with slices.limited_to(-1), pytest.raises(slices.Deferred):
            drill.run_scheduled()
    drill.run_scheduled()
    drill.run_scheduled()
    assert Drill.objects.get().canary_deleted_at
    assert (len(smtp.messages), len(webhook.posts)) == (1, 1)
    assert list(gcs.names()) == [store.MARKER]
