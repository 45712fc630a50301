from django.db.models import Q

from retention import db as database
from retention import tasks
from retention.alerts import links
from retention.models import Alert, AlertDelivery, AuditEntry, Drill
from retention.outbox import queue
from tests.console.support import confirm, officer, operator, signed_in
from tests.factories import make_tenant

ROOT = "/admin/retention/"


def test_a_drill_that_is_asked_for_runs_once_even_after_this_months(gcs, settings, monkeypatch):
    monkeypatch.setattr(tasks, "SLICE_SECONDS", 0)
    settings.RETENTION_ALERT_BACKUP = f"{gcs.url}/services/hook-secret"
    Drill.objects.create(finished_at=database.now())
    client = signed_in(user := operator())

    for _ in range(2):
        confirm(client, f"{ROOT}drill/run_drill/")
    assert "No worker is running" in client.get(f"{ROOT}drill/").text
    tasks.run_slice(Q(kind=queue.REQUESTED_DRILL))

    assert Drill.objects.exclude(finished_at=None).count() == Drill.objects.count() == 2
    assert AuditEntry.objects.filter(event="system.drill.requested", actor_id=user.id).exists()
    tokens = [links.confirmation(each).split("/")[-2] for each in AlertDelivery.objects.all()]
    for model in (Alert, AlertDelivery, Drill):
        listed = f"{ROOT}{model._meta.model_name}/"
        for url in (listed, *(f"{listed}{row.id}/change/" for row in model.objects.all())):
            page = client.get(url)
            assert page.status_code == 200
            assert [secret for secret in ("hook-secret", *tokens) if secret in page.text] == []


def test_alerts_and_drills_are_the_operators_alone(db):
    client = signed_in(officer(make_tenant()))
    for path in ("alert/", "alertdelivery/", "drill/", "drill/run_drill/"):
        assert client.get(ROOT + path).status_code == 403
