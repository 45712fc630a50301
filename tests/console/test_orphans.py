from django.db.models import Q

from retention import reconcile, tasks
from retention.models import AuditEntry, DeletionEvent, IgnoredPrefix, Job, Orphan
from retention.outbox import queue
from tests.console.support import confirm, officer, operator, signed_in
from tests.factories import days_from_now, make_receipt, make_receipts, make_tenant

LIST = "/admin/retention/orphan/"


def find_orphans():
    reconcile.run_job(job := queue.enqueue(queue.RECONCILE))
    job.delete()
    return list(Orphan.objects.filter(status="open"))


def lose(gcs, tenant, count=1):
    receipts = make_receipts(gcs, tenant, count, expires_in_days=100)
    for receipt in receipts:
        gcs.remove(receipt.object_name)
    return receipts


def seen(response):
    return dict(response.context["action"].carried())["seen"]


def chosen(orphans):
    return {"action": "acknowledge_loss_chosen", "_selected_action": [o.id for o in orphans]}


def test_an_orphan_has_exactly_the_actions_that_it_offers(gcs):
    lose(gcs, tenant := make_tenant())
    [orphan] = find_orphans()
    client = signed_in(officer(tenant))

    buttons = client.get(f"{LIST}{orphan.id}/change/").context["actions_list"]
    unfit = f"{LIST}{orphan.id}/acknowledge/"
    refusal = confirm(client, unfit, note="No", seen=seen(client.get(unfit)))

    assert [button["title"] for button in buttons] == ["Acknowledge the loss"]
    assert "does not fit" in refusal.text
    assert Orphan.objects.get().status == "open"


def test_a_lock_is_not_adopted_at_a_date_that_nobody_saw(gcs):
    receipt = make_receipt(gcs, make_tenant(), expires_in_days=100)
    gcs.update(receipt.object_name, retain_until=days_from_now(200))
    [orphan] = find_orphans()
    client, url = signed_in(operator()), f"{LIST}{orphan.id}/adopt_lock/"
    shown = seen(client.get(url))
    gcs.update(receipt.object_name, retain_until=(later := days_from_now(900)))
    find_orphans()

    assert "have changed" in confirm(client, url, note="Ours", seen=shown).text
    confirm(client, url, note="Ours", seen=seen(client.get(url)))
    receipt.refresh_from_db()
    assert receipt.retention_expires_at == later


def test_the_worker_resolves_a_selection_within_the_officers_tenants(gcs, monkeypatch):
    monkeypatch.setattr(tasks, "SLICE_SECONDS", 0)
    ours = lose(gcs, acme := make_tenant(), 3)
    lose(gcs, make_tenant("other"))
    client, form = signed_in(officer(acme)), chosen(find_orphans())
    Job.objects.all().delete()

    confirm(client, LIST, note="Gone", seen=seen(client.post(LIST, form)), **form)
    while tasks.run_slice(Q(kind=queue.RESOLVE_ORPHANS)):
        pass

    lost = DeletionEvent.objects.filter(gcs_delete_status="lost")
    assert {event.receipt_id for event in lost} == {receipt.id for receipt in ours}
    assert Orphan.objects.get(status="open").tenant.slug == "other"


def test_a_mixed_or_oversized_selection_is_refused(gcs, monkeypatch):
    lose(gcs, make_tenant(), 2)
    gcs.seed("logs/a")
    client, form = signed_in(operator()), chosen(find_orphans())

    mixed = confirm(client, LIST, note="Gone", seen=seen(client.post(LIST, form)), **form)
    monkeypatch.setattr("retention.reconcile.bulk.MOST", 2)

    assert "does not fit 1 of the 3" in mixed.text
    assert "at most 2 orphans" in confirm(client, LIST, note="Gone", **form).text
    assert not Job.objects.filter(kind=queue.RESOLVE_ORPHANS).exists()


def test_the_operator_reconciles_now_and_ignores_the_prefix_that_it_finds(gcs):
    make_receipt(gcs, tenant := make_tenant(), expires_in_days=100)
    gcs.seed("logs/a")
    client = signed_in(operator())
    assert signed_in(officer(tenant)).get(f"{LIST}run_reconcile/").status_code == 403

    confirm(client, f"{LIST}run_reconcile/")
    tasks.relay()
    url = f"{LIST}{Orphan.objects.get().id}/ignore_prefix/"
    confirm(client, url, prefix="logs/", note="Not ours", seen=seen(client.get(url)))

    assert AuditEntry.objects.filter(event="system.reconcile_requested").exists()
    assert IgnoredPrefix.objects.get().prefix == "logs/"
