from playwright.sync_api import expect

from tests.console.support import officer
from tests.factories import make_receipt, make_tenant


def test_an_officer_searches_in_japanese_and_opens_a_receipt(gcs, page_as, problems):
    tenant = make_tenant()
    for owner, reference, counterparty, amount in [
        (tenant, "wanted", "株式会社国税商事", 110_000),
        (tenant, "too-small", "株式会社国税商事", 900),
        (tenant, "another-party", "見本文具店", 110_000),
        (make_tenant("bystander"), "not-ours", "株式会社国税商事", 110_000),
    ]:
        make_receipt(gcs, owner, reference=reference, counterparty=counterparty, amount=amount)
    page = page_as(officer(tenant), locale="ja")

    page.goto("/admin/retention/receipt/")
    expect(page.locator("#result-count")).to_have_text("3件")
    page.get_by_label("取引先", exact=True).fill("㈱国税商事")
    page.get_by_label("金額（下限）").fill("１，０００円")
    page.get_by_role("button", name="検索").click()
    expect(page.locator("#result-count")).to_have_text("1件")
    expect(page.locator("#result_list")).to_contain_text("¥110,000")
    page.get_by_role("link", name="wanted").click()

    expect(page.locator("#keeping")).to_contain_text("保存の根拠と期限")
    expect(page.get_by_role("heading", level=1)).to_contain_text("wanted")
    # The sample is no PDF, so its frame says so, with a status that the browser reports.
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("PDF と画像だけです")
    problems[:] = [each for each in problems if "409 (Conflict)" not in each]
