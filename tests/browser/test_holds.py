"""An officer's journeys through a hold. Where a worker would step in, the test runs the outbox."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from retention import tasks
from retention.holds import placing
from retention.models import Clock, Job, LegalHold, Receipt
from retention.outbox import heartbeat
from tests.console.support import officer
from tests.factories import make_receipt, make_receipts, make_tenant


@pytest.fixture
def tenant(gcs):
    tenant = make_tenant()
    make_receipts(gcs, tenant, 3)
    heartbeat.beat()
    return tenant


def release(page):
    page.get_by_role("link", name=re.compile(r"Release$")).click()
    expect(page.locator("#effect")).to_contain_text("will be destroyed, for good: 3.")
    page.get_by_label("Reason for the release").fill("The audit is over")
    page.get_by_role("button", name="Release").click()


def let_the_delay_run_out(page):
    soon = Clock() + timedelta(seconds=2)
    LegalHold.objects.update(released_at=soon)
    page.reload()


def test_an_officer_places_a_hold_releases_it_and_sees_the_sweeps_result(gcs, tenant, page_as):
    unexpired = make_receipt(gcs, tenant, expires_in_days=400)
    page = page_as(officer(tenant))

    page.goto("/admin/retention/legalhold/")
    page.get_by_role("link", name="Place a hold").click()
    page.get_by_label("Reason").fill("Tax audit")
    page.get_by_role("button", name="Show the effect").click()
    expect(page.locator("#effect")).to_contain_text("Receipts that it covers: 4.")
    page.get_by_role("button", name="Place a hold").click()
    expect(page.locator("#state")).to_contain_text("In force")

    release(page)
    expect(page.get_by_role("timer")).to_have_text(re.compile(r"^14:\d\d$"))
    tasks.relay()
    assert Receipt.objects.count() == 4

    let_the_delay_run_out(page)
    expect(page.locator("#state")).to_contain_text("The sweep that follows the release is queued.")
    tasks.relay()
    expect(page.locator("#sweep")).to_contain_text("Completed")
    expect(page.locator("#sweep")).to_contain_text("Destroyed: 3.")
    assert list(Receipt.objects.all()) == [unexpired]


def test_an_officer_cancels_a_release_and_nothing_is_destroyed(tenant, page_as):
    placing.confirm(placing.place(tenant, "Tax audit").id)
    page = page_as(officer(tenant))
    page.goto("/admin/retention/legalhold/")
    page.get_by_role("link", name="Tax audit").click()

    release(page)
    page.get_by_role("button", name="Cancel the release").click()

    expect(page.locator("#state")).to_contain_text("In force")
    Job.objects.update(run_after=Clock())
    tasks.relay()
    assert Receipt.objects.held().count() == 3


def test_an_officer_sweeps_now_and_watches_the_run_arrive(tenant, page_as):
    page = page_as(officer(tenant))
    page.goto("/admin/retention/sweeprun/")

    page.get_by_role("link", name="Sweep now").click()
    page.get_by_role("button", name="Show the effect").click()
    page.get_by_role("button", name="Sweep now").click()
    expect(page.locator("#live")).to_contain_text("queued or running")
    tasks.relay()

    expect(page.locator("#result_list")).to_contain_text("3 of 3")
