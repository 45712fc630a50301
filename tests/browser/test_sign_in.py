from playwright.sync_api import expect

from tests.access.support import PASSWORD, code, enrol, with_password
from tests.console.support import officer
from tests.factories import make_tenant


def test_an_officer_signs_in_with_a_password_and_a_code(page_as):
    user = with_password(officer(make_tenant()))
    secret, _ = enrol(user)
    page = page_as()

    page.goto("/admin/retention/receipt/")
    page.get_by_label("Email").fill(user.email)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_label("Code").fill(code(secret, seconds_ahead=3600))
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("Incorrect code.")).to_be_visible()
    page.get_by_label("Code").fill(code(secret, seconds_ahead=30))
    page.get_by_role("button", name="Sign in").click()

    expect(page.get_by_role("heading", level=1)).to_have_text("Receipts")


def test_the_sign_in_page_follows_the_browser_and_offers_the_other_language(page_as):
    page = page_as(locale="ja")

    page.goto("/accounts/login/")
    expect(page.get_by_role("heading")).to_have_text("ログイン")
    page.get_by_role("button", name="English").click()

    expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_switching_language_keeps_the_page_and_is_remembered_for_mails(page_as):
    user = officer(make_tenant())
    page = page_as(user)
    page.goto("/admin/retention/receipt/?amount_from=500")

    for button, language, label in [
        ("日本語", "ja", "金額（下限）"),
        ("English", "en", "Amount from"),
    ]:
        page.get_by_role("button", name=button).click()

        expect(page.get_by_label(label)).to_have_value("500")
        user.refresh_from_db()
        assert user.language == language
