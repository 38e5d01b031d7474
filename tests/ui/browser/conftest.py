import contextlib

import pytest
from playwright.sync_api import sync_playwright
from support.browser import PATIENCE_MS, VIEWPORT, Lab, launch, launch_firefox
from support.jupyter import BASE_URL, hosts, write_lab_settings
from support.network import Relay

# These pages are closed before optimizing their scripts has paid for itself.
_SHORT_LIVED = "--js-flags=--no-turbofan --no-maglev --single-threaded-gc --min-semi-space-size=64"
_FIREFOX = pytest.param("firefox", marks=[pytest.mark.firefox, pytest.mark.long])


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


# Not for the session: while Playwright runs, its event loop is in the way of other tests' loops.
@pytest.fixture(scope="module", params=["chromium", _FIREFOX])
def browser(request, downloads):
    with sync_playwright() as playwright:
        if request.param == "firefox":
            launched = launch_firefox(playwright, downloads_path=downloads)
        else:
            launched = launch(playwright, _SHORT_LIVED, downloads_path=downloads)
        with launched:
            yield launched


@pytest.fixture(scope="module")
def shared_server(servers):
    """It serves Lab, Notebook 7 and our page, under a base URL as on JupyterHub."""
    return servers(base_url=BASE_URL)


@pytest.fixture(scope="module", params=hosts())
def host(request):
    """The front end, for a module whose `shared_server` asks for it. A test may choose others."""
    return request.param


@pytest.fixture(scope="session")
def autosaving_servers(servers):
    """Like `servers`, but their pages autosave."""

    def get(config="", **options):
        # The comment keeps `servers` from giving the same server to a test that expects no saves.
        server = servers(config=f"{config}\n# Its pages autosave.", **options)
        write_lab_settings(server.home, "docmanager-extension/plugin", autosave=True)
        return server

    return get


@pytest.fixture(scope="module")
def uncaught():
    return []


@pytest.fixture(autouse=True)
def no_error_of_ours_is_left_uncaught(uncaught):
    yield
    stacks, uncaught[:] = list(uncaught), []
    # Firefox also lists whoever began an async function. Notebook 7's own settings code throws
    # after any extension has called `addWidgetExtension`.
    thrown_in = (stack.partition("AsyncFunctionNext")[0] for stack in stacks)
    ours = [stack for stack in thrown_in if "blob:" in stack or "/consolelog" in stack]
    assert not ours, "\n\n".join(ours)


@contextlib.contextmanager
def profile(browser, uncaught):
    with browser.new_context(viewport=VIEWPORT) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda event: uncaught.append(event.error.stack or ""))
        yield context


@pytest.fixture
def context(browser, uncaught, server):
    """A new browser profile."""
    with profile(browser, uncaught) as context:
        yield context


@pytest.fixture(scope="module")
def shared_lab(browser, uncaught, shared_server):
    with Relay(shared_server.port) as network, profile(browser, uncaught) as context:
        yield Lab(context, shared_server, network=network)


@pytest.fixture
def lab(shared_lab, server, request):
    """The module's one page of JupyterLab, which takes seconds to load, with nothing open."""
    has_host = "host" in request.fixturenames
    shared_lab.is_classic = has_host and request.getfixturevalue("host") == "notebook-7"
    yield shared_lab
    shared_lab.reset()
