from datetime import date

import pytest

from retention import tasks
from retention.admin.pages import holds as pages
from retention.holds import coverage, placing
from retention.models import AuditEntry, LegalHold, Receipt
from retention.outbox import heartbeat
from retention.sweep import runner
from tests.console.support import confirm, inspector, officer, signed_in
from tests.factories import ids, make_receipt, make_receipts, make_tenant

HOLDS = "/admin/retention/legalhold/"
PLACE = f"{HOLDS}place_hold/"
RECEIPTS = "/admin/retention/receipt/"
AUTUMN = {"transaction_date": date(2012, 10, 1), "received_on": date(2012, 10, 1)}


@pytest.fixture
def tenant(gcs):
    return make_tenant()


@pytest.fixture
def client(tenant):
    return signed_in(officer(tenant))


def page_of(client, hold):
    return client.get(f"{HOLDS}{hold.id}/change/").text


def hold_selected(client, receipts):
    selected = [receipt.id for receipt in receipts]
    fields = {"action": "place_hold_on_selected", "_selected_action": selected, "reason": "Audit"}
    return confirm(client, RECEIPTS, **fields)


def test_the_form_first_shows_what_a_range_covers_and_leaves(gcs, tenant, client):
    make_receipts(gcs, tenant, 1, **AUTUMN)
    make_receipts(gcs, tenant, 2)
    make_receipts(gcs, tenant, 3, expires_in_days=29)
    make_receipts(gcs, tenant, 4, expires_in_days=31)
    fields = {"tenant": tenant.id, "reason": "Audit", "date_from": "2012-09-01"}

    text = client.post(PLACE, {"_step": "preview", **fields}).text

    assert "that it covers: 1." in text
    assert "left to the next sweep: 2." in text
    assert "within 30 days: 3." in text
    assert not LegalHold.objects.exists()


def test_the_coverage_foreseen_is_that_of_the_hold_placed(gcs, tenant):
    inside = [make_receipt(gcs, tenant, **AUTUMN), make_receipt(gcs, tenant, transaction_date=None)]
    make_receipt(gcs, tenant)
    extent = {"date_from": date(2012, 10, 1), "date_to": date(2012, 10, 1)}

    foreseen = ids(coverage.of(tenant, **extent).covered)

    hold = placing.place(tenant, "Audit", **extent)
    assert foreseen == ids(Receipt.objects.covered_by(hold.id)) == ids(inside)


def test_a_hold_is_on_the_whole_tenant_by_default_confirmed_and_audited(gcs, tenant, client):
    make_receipts(gcs, tenant, 2)

    confirm(client, PLACE, tenant=tenant.id, reason="<b>Audit</b>")

    hold = LegalHold.objects.get(scope="tenant", confirmed_at__isnull=False)
    assert AuditEntry.objects.get(event="hold.placed").actor == hold.placed_by is not None
    assert "<b>Audit" not in page_of(client, hold) + client.get(HOLDS).text


def test_a_long_confirmation_is_left_to_the_worker(gcs, tenant, client, chunks_of_two, monkeypatch):
    monkeypatch.setattr(pages, "CONFIRM_SECONDS", 0)
    make_receipts(gcs, tenant, 5)
    confirm(client, PLACE, tenant=tenant.id, reason="Audit")
    hold = LegalHold.objects.get(confirmed_at=None)

    assert "still to protect in the store: 3." in page_of(client, hold)
    assert "No worker is running" in page_of(client, hold)
    heartbeat.beat()
    assert "No worker is running" not in page_of(client, hold)
    tasks.relay()
    assert "hx-trigger" not in page_of(client, hold)


def test_a_hold_names_what_was_already_gone(gcs, tenant, client):
    lost, kept = make_receipts(gcs, tenant, 2)
    gcs.remove(lost.object_name)

    confirm(client, PLACE, tenant=tenant.id, reason="Audit")

    text = page_of(client, LegalHold.objects.get())
    assert lost.reference in text
    assert kept.reference not in text


def test_a_selection_across_tenants_makes_one_hold_each(gcs, tenant):
    other, foreign = make_tenant("other"), make_tenant("foreign")
    own = [make_receipt(gcs, tenant), make_receipt(gcs, other)]
    make_receipt(gcs, tenant)

    hold_selected(signed_in(officer(tenant, other)), [*own, make_receipt(gcs, foreign)])

    assert LegalHold.objects.count() == 2
    assert ids(Receipt.objects.held()) == ids(own)


def test_a_selection_past_the_limit_is_refused(gcs, tenant, client, monkeypatch):
    monkeypatch.setattr(pages, "LARGEST_SELECTION", 2)

    assert "at most 2" in hold_selected(client, make_receipts(gcs, tenant, 3)).text
    assert not LegalHold.objects.exists()


def test_a_selected_receipt_that_a_sweep_took_meanwhile_is_named(gcs, tenant, client):
    taken, kept = make_receipt(gcs, tenant), make_receipt(gcs, tenant, expires_in_days=90)
    runner.sweep([tenant])

    response = hold_selected(client, [taken, kept])

    assert f"Already gone: {taken.reference}." in client.get(response.url).text


def test_a_release_first_counts_what_it_destroys_and_needs_a_reason(gcs, tenant, client):
    receipts = make_receipts(gcs, tenant, 3)
    hold = placing.place(tenant, "Audit")
    placing.place(tenant, "Lawsuit", receipt_ids=[receipts[0].id])

    text = confirm(client, f"{HOLDS}{hold.id}/release_hold/", reason=" ").text

    assert "destroyed, for good: 2." in text
    assert "kept by other holds: 1." in text
    assert not LegalHold.objects.exclude(released_at=None).exists()


def test_the_list_filters_by_state_and_by_release_time(gcs, tenant, client):
    receipt = make_receipt(gcs, tenant)
    empty = {"date_from": date(2020, 1, 1)}
    holds = {
        "unconfirmed": placing.place(tenant, "a", **empty),
        "in_force": placing.place(tenant, "b", **empty),
        "releasing": placing.place(tenant, "c", receipt_ids=[receipt.id]),
        "released": placing.place(tenant, "d", **empty),
    }
    placing.confirm(holds["in_force"].id)
    for state in ("releasing", "released"):
        confirm(client, f"{HOLDS}{holds[state].id}/release_hold/", reason="Over")

    def listed(**filters):
        return list(client.get(HOLDS, filters).context["cl"].result_list)

    assert {state: listed(state=state) for state in holds} == {s: [h] for s, h in holds.items()}
    assert len(listed(release_requested_at__gte="2020-01-01T00:00+09:00")) == 2


def test_nobody_else_can_place_or_release_a_hold(tenant):
    hold, other = placing.place(tenant, "Audit"), make_tenant("other")
    inspecting_here = inspector(tenant, user=officer(other))

    for user in (inspector(tenant), officer(other), inspecting_here):
        confirm(signed_in(user), PLACE, tenant=tenant.id, reason="x")
        response = confirm(signed_in(user), f"{HOLDS}{hold.id}/release_hold/", reason="x")
        assert response.status_code in (403, 404)
    assert LegalHold.objects.get().released_at is None
