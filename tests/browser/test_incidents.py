from playwright.sync_api import expect

from retention import tasks
from retention.models import DeletionEvent, Receipt
from tests.console.support import officer
from tests.console.test_dead_letters import fail
from tests.console.test_orphans import find_orphans, lose
from tests.factories import make_receipt, make_tenant


def test_an_officer_retries_a_dead_letter_and_watches_it_close(gcs, page_as):
    make_receipt(gcs, tenant := make_tenant())
    fail(tenant, "store_unavailable")
    page = page_as(officer(tenant))

    page.goto("/admin/")
    page.get_by_role("link", name="1 dead letter is open.").click()
    expect(page.locator("#to-do")).to_contain_text("Retry once it is back.")
    page.locator("a[href$='/retry/']:visible").click()
    expect(page.locator("#effect")).to_contain_text("queued again: 1")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator("#live")).to_contain_text("Retrying")
    tasks.relay()

    expect(page.locator("#live")).to_contain_text("Retried with success")
    assert not Receipt.objects.exists()


def test_an_officer_acknowledges_a_lost_document(gcs, page_as):
    [receipt] = lose(gcs, tenant := make_tenant())
    find_orphans()
    page = page_as(officer(tenant))

    page.goto("/admin/")
    page.get_by_role("link", name="1 orphan is open.").click()
    expect(page.locator("#found")).to_contain_text(receipt.reference)
    page.locator("#to-do").get_by_role("link", name="Acknowledge the loss").click()
    expect(page.locator("#effect")).to_contain_text("Records for good that the document is lost")
    page.get_by_label("Note").fill("Deleted by a script, and past recovery.")
    page.get_by_role("button", name="Acknowledge the loss").click()

    expect(page.locator("#live")).to_contain_text("Resolved")
    assert DeletionEvent.objects.get().gcs_delete_status == "lost"
    page.goto("/admin/")
    expect(page.locator("#attention")).to_contain_text("Nothing needs your attention.")
