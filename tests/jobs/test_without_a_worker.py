"""An installation that only runs `run_sweep` from cron."""

from django.core import mail

from retention import tasks
from retention.models import Alert, Job, Orphan
from tests.factories import make_receipt, make_tenant


def test_a_run_sends_the_alert_that_it_raised_itself(gcs, settings):
    settings.RETENTION_ALERT_EMAIL = "operator@example.com"
    settings.EMAIL_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
    mail.outbox = []
    tenant = make_tenant()
    make_receipt(gcs, tenant)
    gcs.fail("delete", 403, count=None)
    assert not tasks.sweep_and_relay([tenant], lambda _: None).clean
    assert sum("refused our credentials" in message.subject for message in mail.outbox) == 1
    assert not Job.objects.exists()


def test_a_run_keeps_the_watch_and_an_alert_with_nowhere_to_go_does_not_fail_it(gcs, manage):
    make_tenant()
    Orphan.objects.create(kind="stray_object", subject="elsewhere/")
    assert manage("run_sweep").returncode == 0
    assert Alert.objects.get().kind == "orphans"
    assert not Job.objects.exists()
