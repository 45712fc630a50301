from retention.holds import placing
from retention.models import Receipt, Tenant
from retention.sweep import preview, runner
from retention.sweep.preview import Fate
from tests.factories import days_from_now, ids, make_receipt, make_tenant


def test_each_receipt_is_counted_under_what_keeps_it(gcs):
    tenant = make_tenant()
    missing = make_receipt(gcs, tenant)
    gcs.remove(missing.object_name)
    runner.sweep([tenant])
    due = make_receipt(gcs, tenant)
    locked = make_receipt(gcs, tenant, expires_in_days=1)
    make_receipt(gcs, tenant, not_due_before=days_from_now(1))
    placing.place(tenant, "audit", receipt_ids=[make_receipt(gcs, tenant).id])
    make_receipt(gcs, make_tenant("bystander"))

    seen = preview.preview(tenant)

    fates = (Fate.DESTROY, Fate.HELD, Fate.INCIDENT, Fate.WAITING, Fate.TERM)
    assert seen.counts == dict.fromkeys(fates, 1)
    assert seen.next_expiry == locked.retention_expires_at
    assert ids(preview.doomed(tenant)) == {due.id}
    runner.sweep([tenant])
    assert [deleted.name for deleted in gcs.deletes] == [due.object_name]


def test_a_tenant_that_allows_no_disposal_says_why(gcs):
    waiting = make_tenant("waiting", requires_approval=True)
    suspended = make_tenant("suspended")
    unsure = make_tenant("unsure", term_years=7)
    for tenant in (waiting, suspended, unsure):
        make_receipt(gcs, tenant)
    Tenant.objects.filter(id=suspended.id).update(status="suspended")
    unsure.fiscal_years.update(due_at=days_from_now(300))

    seen = {tenant.slug: preview.preview(tenant).counts for tenant in Tenant.objects.all()}

    assert seen == {
        "waiting": {Fate.APPROVAL: 1},
        "suspended": {Fate.SUSPENDED: 1},
        "unsure": {Fate.LOSS_UNKNOWN: 1},
    }
    assert not Receipt.objects.due().exists()
