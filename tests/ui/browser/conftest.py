import pytest
from playwright.sync_api import sync_playwright
from support.browser import PATIENCE_MS, launch


# Not for the session: while Playwright runs, its event loop is in the way of other tests' loops.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield (chromium := launch(playwright))
        chromium.close()


@pytest.fixture
def context(browser, server):
    """A new browser profile. Any error that our script leaves uncaught fails the test."""
    errors = []
    with browser.new_context(viewport={"width": 1400, "height": 1000}) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda event: errors.append(event.error.stack or ""))
        yield context
    assert not [stack for stack in errors if "blob:" in stack or "/consolelog" in stack]
