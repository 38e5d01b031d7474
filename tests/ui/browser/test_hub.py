"""Under JupyterHub, behind its proxy, its login and a base URL. `make test-hub` runs these."""

import sys

import httpx
import pytest
from playwright.sync_api import expect
from support import wait_until
from support.browser import Lab, View
from support.cells import SUBMIT_COUNTER
from support.cli import cli, start_cli, waits_for
from support.hub import Hub
from support.long_run import expect_halfway, expect_the_end, expected, start
from support.restoring import results

import ipy_consolelog as cl
from ipy_consolelog._ui.server import _ROUTES

pytestmark = [pytest.mark.browser, pytest.mark.hub, pytest.mark.long, pytest.mark.timeout(400)]

WAITS = "import time; print('private words'); time.sleep(600)"


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("hub"), "ada.l@lab", "bob") as started:
        yield started


@pytest.fixture
def server(hub, monkeypatch):
    """Ada's. The test shares its state folder."""
    ada = hub.users[0]
    monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(ada.state))
    yield ada
    for path in ada.root.glob("end-*"):
        path.unlink()


@pytest.fixture
def job(server):
    yield (job := cl.submit([sys.executable, "-c", WAITS]))
    job.stop()


@pytest.mark.parametrize("front_end", ["lab", "notebook-7"])
def test_a_notebook_is_restored_and_its_views_are_live(context, server, front_end):
    server.log_in(context).close()
    lab = Lab(context, server, classic=front_end == "notebook-7")
    whole = expected(lab)
    run = start(lab, SUBMIT_COUNTER)
    run.notebook.close()
    run.release("away")
    run.wait_at("back")

    run.notebook.open()
    expect_halfway(run)
    view = run.notebook.view(0)
    view.root.scroll_into_view_if_needed()
    view.assert_live_and_whole()
    with run.page.expect_download() as download:
        view.button("Download the log").click()
    assert " out | line 0\n" in download.value.path().read_text()
    view.stop()
    expect(view.state).to_have_text("Stopped")
    expect(run.notebook.open_panel().row("while away")).to_have_count(1)
    run.release("back")
    expect_the_end(run)
    assert results(run.save()) == whole
    assert f'href=\\"{server.base_url}consolelog?log=' in run.text_on_disk()


def test_a_link_to_a_log_leads_through_the_login_and_works_until_the_logout(
    context, hub, server, job
):
    page = server.log_in(context, f"consolelog?log={job.id}")
    view = View(page.locator(".cl-viewer"))
    expect(view.row("private words")).to_be_visible()
    view.search.fill("private")
    expect(view.tally).to_have_text("1 line")
    with page.expect_download() as download:
        view.button("Download the log").click()
    assert "private words" in download.value.path().read_text()
    view.stop()
    expect(view.state).to_have_text("Stopped")

    running = cl.submit([sys.executable, "-c", WAITS])
    page.goto(f"{server.url}consolelog?log={running.id}")
    expect(view.state).to_have_text("Running")
    context.new_page().goto(f"{server.url}logout")
    page.bring_to_front()
    expect(view.notice).to_contain_text("Your login may have expired: reload the page.")
    running.stop()


def test_a_second_user_is_refused_on_every_route(context, hub, server, job):
    ada, bob = hub.users
    with context.browser.new_context() as hers:
        ada.log_in(hers)
    page = bob.log_in(context, f"consolelog?log={job.id}")
    expect(page.locator("main")).to_contain_text("There is no log with the id")

    requests = [
        (method, f"{ada.url}consolelog/{route.replace('([^/]+)', job.id)}")
        for route, handler in _ROUTES.items()
        for method in ("GET", "POST")
        if method.lower() in vars(handler)
    ]
    assert len({url for _, url in requests}) == len(_ROUTES)

    def answers(token):
        headers = {"Authorization": f"token {token}"} if token else {}
        with httpx.Client(headers=headers, timeout=60, trust_env=False) as http:
            return {url: http.request(method, url).status_code for method, url in requests}

    refused = {url: 403 for _, url in requests}
    assert answers(hub.new_token(bob.name)) == refused
    assert answers(None) == refused | {f"{ada.url}consolelog/": 302}  # To the login.
    for method, url in requests:  # With the cookies of his login, and then by its address.
        assert page.evaluate(FETCH, [method, url]) in (403, "redirected"), url
    for url in (url for method, url in requests if method == "GET"):
        assert page.goto(url).status == 403, url
    assert job.status() == cl.Status.RUNNING

    job.stop()  # Or `follow` would never end.
    assert not {302, 403} & set(answers(hub.new_token(ada.name)).values())


def test_the_command_line_reaches_a_users_server_from_elsewhere(context, hub, server, monkeypatch):
    ada, bob = hub.users
    address_bar = ada.log_in(context, "lab").url
    job = cl.submit(f"echo one; {waits_for('end')}; echo two; exit 7")
    token = hub.new_token(ada.name)
    monkeypatch.setenv("IPY_CONSOLELOG_HOME", "laptop")
    for other_token, words in [(hub.new_token(bob.name), "refused the token"), ("", "needs a")]:
        refused = cli("list", "--server", address_bar, JUPYTER_TOKEN=other_token)
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
        assert words in refused.stderr
        assert "the Hub's Token page" in refused.stderr
    assert "the Hub's Token page" in cli("list", "--server", hub.url, JUPYTER_TOKEN="x").stderr
    assert "use --server URL" in cli("list", "--address", address_bar).stderr

    monkeypatch.setenv("JUPYTER_TOKEN", token)
    of_the_hub = [hub.url, f"{hub.url}hub/home", f"{hub.url}user-redirect/lab"]
    for url in (address_bar, *of_the_hub):
        listed = cli("list", "--running", "--server", url)
        assert job.id in listed.stdout, (url, listed.stderr)

    own_server = f"{hub.url}hub/api/users/{ada.name}/server"
    with (
        httpx.Client(headers={"Authorization": f"token {token}"}, trust_env=False) as http,
        start_cli("logs", "-f", job.id, "--server", address_bar) as follower,
    ):
        try:
            assert follower.stdout.readline() == "one\n"
            http.delete(own_server, timeout=60).raise_for_status()
            assert "Trying again" in follower.stderr.readline()
            wait_until(lambda: "is not running" in cli("list", "--server", address_bar).stderr)
            open("end", "w").close()
            wait_until(lambda: http.post(own_server, timeout=60).is_success)
            assert follower.stdout.read() == "two\n"
            assert "exit code 7" in follower.stderr.read()
        finally:
            follower.kill()
    assert cli("wait", job.id, "--server", hub.url).returncode == 7
    assert "Nothing to stop" in cli("stop", job.id, "--server", hub.url).stderr


FETCH = """async ([method, url]) => {
    const headers = { "X-XSRFToken": document.cookie.match(/_xsrf=([^;]*)/)[1] };
    const response = await fetch(url, { method, headers, redirect: "manual" });
    return response.type === "opaqueredirect" ? "redirected" : response.status;
}"""
