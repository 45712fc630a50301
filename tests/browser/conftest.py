"""Real Chromium against a live server on loopback.

`page_as(user)` gives a signed-in page, and `page_as()` a stranger's. Both take paths:
`page.goto("/admin/")`. A test fails on any console error, and on any request to another origin.
"""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.support import signed_in

PATIENCE_MS = 30_000
# Whatever Chromium would fetch for itself, no name but loopback's resolves.
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="module")
def browser(django_db_setup):
    """Per module, because Playwright keeps an event loop running that other tests must not meet."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        give_up = pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip
        give_up("Chromium is not on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        chromium = playwright.chromium.launch(executable_path=program, args=[LOOPBACK_ONLY])
        yield chromium
        chromium.close()


@pytest.fixture
def problems():
    """What the browser complained of. A test that provokes a complaint takes it out again."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def page_as(browser, live_server, db, problems):
    contexts = []

    def stop_foreign(route):
        problems.append(f"request to another origin: {route.request.url}")
        route.abort()

    def note(message):
        if message.type == "error":
            problems.append(f"{message.text} ({message.location['url']})")

    def open_page(user=None, **options):
        options = {"locale": "en", "viewport": {"width": 1360, "height": 900}, **options}
        context = browser.new_context(base_url=live_server.url, **options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.route(lambda url: not url.startswith(f"{live_server.url}/"), stop_foreign)
        context.on("console", note)
        context.on(
            "weberror", lambda failure: problems.append(failure.error.stack or str(failure.error))
        )
        for name, cookie in signed_in(user).cookies.items() if user else ():
            context.add_cookies([{"name": name, "value": cookie.value, "url": live_server.url}])
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
