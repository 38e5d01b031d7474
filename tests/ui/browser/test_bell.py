"""The bell, on a notebook's toolbar and in a job's view."""

import sys

import pytest
from playwright.sync_api import expect
from support import wait_until
from support.browser import Lab, View, notebook_json
from support.cli import waits_for
from support.jupyter import OLDEST_PYTHON
from support.notifications import Receiver

import ipy_consolelog as cl
from ipy_consolelog._notifications import files
from ipy_consolelog._store.queries import listing

pytestmark = [pytest.mark.browser, pytest.mark.slow]

# A headless browser has no desktop to show a notification on, and refuses the permission.
NOTIFICATIONS = """() => {
    window.shown = [];
    window.answer = "granted";
    window.Notification = class {
        static permission = "default";
        static requestPermission = async () => window.answer;
        constructor(title, options) { if (options) window.shown.push(options.body); }
    };
}"""
VIEW_BELL = "Tell me when this ends"
SUBMIT = f"%consolelog submit -- {waits_for('end-job')}; exit 3"
WORK = f"!{waits_for('end-cell')}\nraise KeyError('private')"


def toolbar_bell(notebook):
    return notebook.page.locator(".jp-NotebookPanel-toolbar .cl-bell")


def expect_pressed(bell, is_pressed):
    expect(bell).to_have_attribute("aria-pressed", str(is_pressed).lower())


def wait_for_shown(page, count):
    page.wait_for_function(f"shown.length >= {count}", polling=100)
    return page.evaluate("shown")


def test_a_bell_uses_the_browser_without_a_url_and_the_recorder_with_one(lab, server):
    with Receiver() as receiver:
        configure = f"%config ConsoleLog.notify = {receiver.url!r}"
        notebook = lab.open(notebook_json(f"%consolelog on\n{SUBMIT}", f"{configure}\n{WORK}"))
        page = notebook.page
        page.evaluate(NOTIFICATIONS)
        notebook.run(0)
        notebook.start(1)
        view = notebook.view(0)
        page.evaluate("answer = 'denied'")
        (bell := view.button(VIEW_BELL)).click()
        expect(view.notice).to_contain_text("Allow them in its site settings.")
        expect_pressed(bell, False)
        page.evaluate("answer = 'granted'")
        bell.click()
        expect_pressed(bell, True)
        (server.root / "end-job").touch()

        (session,) = wait_until(lambda: [run for run in listing.newest_first() if run.can_notify])
        for is_pressed in (True, False, True):
            toolbar_bell(notebook).click()
            expect_pressed(toolbar_bell(notebook), is_pressed)
            assert bool(files.load_request(session.id)) == is_pressed
        route = f"consolelog/api/v1/logs/{session.id}/_bell?on=false"
        assert server.http.post(route, headers={"X-Deny": "write:consolelog"}).status_code == 403
        (body,) = wait_for_shown(page, 1)
        assert "s: exit code 3. Job " in body
        expect(bell).to_be_hidden()
        lab.close()
        (server.root / "end-cell").touch()
        assert receiver.wait_for(1)["title"] == f"{notebook.name} failed"


@pytest.mark.long
@pytest.mark.parametrize("python", [sys.executable, OLDEST_PYTHON], ids=["lab", "oldest-lab"])
def test_the_toolbars_bell_has_the_browser_tell_of_a_prompt_and_of_the_end(
    context, servers, python
):
    server = servers(python=python)
    asking = WORK.replace("raise", "input()\nraise")
    notebook = Lab(context, server).open(notebook_json("%consolelog on", asking))
    page = notebook.page
    page.evaluate(NOTIFICATIONS)
    notebook.run(0)
    notebook.start(1)
    toolbar_bell(notebook).click()
    expect(page.get_by_text("This browser will tell you")).to_be_visible()
    (server.root / "end-cell").touch()
    assert wait_for_shown(page, 1)[0].startswith(f"{notebook.name} is waiting for input after ")
    expect_pressed(toolbar_bell(notebook), True)
    page.locator(".jp-Stdin-input").press("Enter")
    assert "s: KeyError. Session " in wait_for_shown(page, 2)[1]
    expect_pressed(toolbar_bell(notebook), False)
    server.reset()


@pytest.mark.long
def test_a_widgets_bell_works_through_the_kernel(context, servers):
    server = servers(on=False)
    with Receiver() as receiver:
        configure = f"%config ConsoleLog.notify = {receiver.url!r}"
        cells = f"%load_ext ipy_consolelog\n{SUBMIT}", f"{configure}\n{SUBMIT}", WORK
        notebook = Lab(context, server).open(notebook_json(*cells))
        notebook.page.evaluate(NOTIFICATIONS)
        for index in (0, 1):
            notebook.run(index)
            notebook.view(index).button(VIEW_BELL).click()
            expect_pressed(notebook.view(index).button(VIEW_BELL), True)
        notebook.start(2)  # The jobs end while the kernel is busy.
        (server.root / "end-job").touch()
        assert len(wait_for_shown(notebook.page, 1)) == 1
        assert receiver.wait_for(1)["title"] == "sh failed"
    server.reset()


@pytest.mark.long
def test_a_bell_says_when_its_kernel_is_not_recorded_and_is_still_on_after_a_reload(
    context, server
):
    with Receiver() as receiver:
        configure = f"%consolelog on\n%config ConsoleLog.notify = {receiver.url!r}"
        lab = Lab(context, server, classic=True)
        notebook = lab.open(notebook_json("%consolelog off", f"{configure}\n%consolelog notify"))
        notebook.run(0)
        toolbar_bell(notebook).click()
        expect(notebook.page.get_by_text("Only a kernel that is being recorded")).to_be_visible()
        expect_pressed(toolbar_bell(notebook), False)
        notebook.run(1)
        notebook.close()
        notebook.open()
        expect_pressed(toolbar_bell(notebook), True)


@pytest.mark.long
def test_the_pages_bell_asks_a_job_that_has_a_url(context, server, monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("IPY_CONSOLELOG_NOTIFY", receiver.url)
        job = cl.submit([sys.executable, "-c", "import time; time.sleep(600)"])
        page = context.new_page()
        page.goto(f"{server.url}consolelog?log={job.id}&token={server.token}")
        view = View(page.locator(".cl-viewer"))
        view.button(VIEW_BELL).click()
        expect_pressed(view.button(VIEW_BELL), True)
        view.stop()
        assert receiver.wait_for(1)["title"].endswith(" was stopped")
