"""Drives notebooks and the viewer in Chromium or Firefox."""

import contextlib
import json
import os
import re
import shutil
import time
import uuid

import psutil
from playwright.sync_api import expect

from . import wait_until

PATIENCE_MS = 60_000
VIEWPORT = {"width": 1400, "height": 1000}
expect.set_options(timeout=PATIENCE_MS)
# Beyond Playwright's own preferences, which turn off updates and telemetry.
_OFFLINE_FIREFOX = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "dom.push.connection.enabled": False,
    "browser.region.network.url": "",
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


def launch(playwright, *flags, **options):
    """Uses $CHROMIUM, else the one on PATH, else Playwright's own."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser")  # The lightest first.
    found = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    return playwright.chromium.launch(
        executable_path=found, args=["--disable-gpu", "--disable-quic", *flags], **options
    )


def launch_firefox(playwright, **options):
    """Uses $FIREFOX, else the one on PATH. Playwright drives a stock build by WebDriver BiDi."""
    assert_loopback_only("make test-firefox")
    found = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")
    assert found, "Firefox is missing. `make test-firefox` installs it."
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=found,
        firefox_user_prefs=_OFFLINE_FIREFOX,
        env=os.environ | {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"},
        **options,
    )


def is_firefox(page):
    return page.context.browser.browser_type.name == "firefox"


def assert_loopback_only(remedy):
    up = {name for name, each in psutil.net_if_stats().items() if each.isup}
    assert up == {"lo"}, f"This runs only inside tools/loopback-only. Use `{remedy}`."


def notebook_json(*sources):
    cells = [
        {
            "cell_type": "code",
            "id": f"cell{index}",
            "source": source.strip(),
            "metadata": {},
            "outputs": [],
            "execution_count": None,
        }
        for index, source in enumerate(sources)
    ]
    kernel = {"name": "python3", "display_name": "Python 3"}
    return {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}


class Lab:
    """JupyterLab or, with `classic`, Notebook 7. It has one page, and one notebook at a time."""

    def __init__(self, context, server, *, classic=False, network=None):
        self.server = server
        self.network = network
        self.page = None
        self._context = context
        self.is_classic = classic

    def open(self, content):
        """Store a notebook, and open it with a kernel of its own."""
        name = f"{uuid.uuid4().hex[:8]}.ipynb"
        (self.server.root / name).write_text(json.dumps(content))
        notebook = Notebook(self, name)
        notebook.open()
        return notebook

    def show(self, name):
        if self.page:
            self.command("docmanager:open", path=name)
            return
        # In a new workspace, as on another computer.
        route = "notebooks" if self.is_classic else f"lab/workspaces/{uuid.uuid4().hex}/tree"
        root = f"http://127.0.0.1:{(self.network or self.server).port}{self.server.base_url}"
        self.page = self._context.new_page()
        self.page.goto(f"{root}{route}/{name}?token={self.server.token}")

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def skip_time(self, seconds):
        """Put the page's clock forward, in place of waiting."""
        self.page.evaluate(_SKIP_TIME, seconds * 1000)

    def close(self):
        self.page.close()
        self.page = None

    def reset(self):
        self.network.mend()
        if self.page and self.page.locator(".jp-Dialog").count():
            self.close()  # It would be in the next test's way.
        if self.page:
            self.page.evaluate(_CLOSE_EVERYTHING)
            self.page.set_viewport_size(VIEWPORT)


_SKIP_TIME = """(ms) => {
    const now = Date.now;
    Date.now = () => now() + ms;
}"""

_CLOSE_EVERYTHING = """async () => {
    for (const widget of [...jupyterapp.shell.widgets("main")]) {
        await widget.sessionContext?.shutdown();
        if (widget.sessionContext || widget.hasClass("cl-panel")) widget.dispose();
    }
    localStorage.clear();
}"""


class Notebook:
    PANEL = "[...jupyterapp.shell.widgets('main')].find((each) => each.sessionContext)"
    KERNEL = f"{PANEL}?.sessionContext.session?.kernel"

    def __init__(self, lab, name):
        self._lab = lab
        self.name = name

    @property
    def page(self):
        return self._lab.page

    def open(self):
        self._lab.show(self.name)
        self.page.wait_for_function(
            f"window.jupyterapp && {self.KERNEL}?.connectionStatus == 'connected'", polling=100
        )
        self.page.evaluate("jupyterapp.restored.then(() => {})")

    def save(self):
        """Returns the file."""
        self.page.evaluate(f"{self.PANEL}.context.save()")
        return self._lab.server.root / self.name

    def close(self):
        """Save it and close the whole page, leaving its kernel running."""
        self.save()
        self._lab.close()

    def start(self, index):
        self.page.evaluate(self._running(index, "void"))

    def run(self, index):
        self.page.evaluate(self._running(index, "await"))

    def reconnect(self):
        """Left alone, Jupyter waits for a random time of up to two minutes."""
        self.page.evaluate(f"{self.KERNEL}.reconnect()")

    def output(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index).locator(".jp-OutputArea")

    def view(self, index):
        return View(self.output(index).locator(".cl-viewer"))

    def open_panel(self):
        self.page.locator(".jp-NotebookPanel-toolbar [data-command='ipy-consolelog:open']").click()
        return View(self.page.locator(".cl-panel .cl-viewer"))

    def close_panel(self):
        tab = self.page.locator(".lm-TabBar-tab", has_text="Console Log")
        tab.locator(".lm-TabBar-tabCloseIcon").click()
        expect(self.page.locator(".cl-panel")).to_have_count(0)

    def _running(self, index, how):
        return f"""async () => {{
            const panel = {self.PANEL};
            await panel.sessionContext.ready;
            panel.content.activeCellIndex = {index};
            {how} jupyterapp.commands.execute("notebook:run-cell");
        }}"""


class View:
    def __init__(self, root):
        self.root = root
        self.page = root.page
        self.state = root.locator(".cl-state")
        self.notice = root.locator(".cl-notice")
        self.report = root.locator(".cl-report")
        self.incomplete = root.locator(".cl-incomplete")
        self.scroller = root.locator(".cl-scroll")
        self.rows = root.locator(".cl-row:not([data-marker])")
        self.search = root.get_by_label("Search the log")
        self.tally = root.locator(".cl-tally")

    def button(self, name):
        return self.root.get_by_role("button", name=re.compile(rf"^{name}( \(.*\))?$"))

    def row(self, text):
        return self.rows.filter(has_text=re.compile(f"^{re.escape(text)}$"))

    def numbers(self):
        """Of the finished rows that read `line N`, in order."""
        texts = self.root.locator(".cl-group .cl-row").all_text_contents()
        return [int(text[5:]) for text in texts if re.fullmatch(r"line \d+", text)]

    def wait_for_number(self, number):
        finished = self.root.locator(".cl-group .cl-row")
        expect(finished.filter(has_text=re.compile(f"^line {number}$"))).to_be_attached()

    def assert_live_and_whole(self):
        """More lines come, and every line from the first is there once."""
        self.wait_for_number(0)
        self.wait_for_number(self.numbers()[-1] + 10)
        numbers = self.numbers()
        assert numbers == list(range(len(numbers)))

    def scroll_to(self, top):
        self.scroller.evaluate("(node, top) => { node.scrollTop = top }", top)

    def stop(self):
        self.button("Stop").click()
        self.button("Stop job").click()


class JobTableView:
    def __init__(self, output):
        self.root = output.locator(".cl-job-table")
        self.tally = self.root.locator(".cl-job-tally > *")
        self.rows = self.root.locator(".cl-link")
        self.failed = self.root.locator(".cl-link[data-look=failed]")
        self.log = View(self.root.locator(".cl-viewer"))


def saved_text(path):
    """A notebook's file. Jupyter rewrites it in place, so this may have to wait for a whole one."""

    def read():
        with contextlib.suppress(FileNotFoundError, ValueError):
            text = path.read_text("utf-8")
            return json.loads(text) and text

    return wait_until(read, what=f"the whole of {path.name}")


def saved_notebook(path):
    return json.loads(saved_text(path))


def saved_forms(path):
    """The HTML of each output in a notebook's file, which is what nbconvert exports of a view."""
    outputs = (each for cell in saved_notebook(path)["cells"] for each in cell["outputs"])
    return ["".join(each.get("data", {}).get("text/html", "")) for each in outputs]


def wait_for_requests_to_stop(page, url_part):
    """Until there has been none for longer than the slowest poll."""
    made = [time.monotonic()]

    def note(request):
        if url_part in request.url:
            made.append(time.monotonic())

    def is_quiet():
        page.wait_for_timeout(100)  # Playwright delivers events only while it is called.
        return time.monotonic() - made[-1] > 3

    page.on("request", note)
    wait_until(is_quiet, what=f"requests for {url_part} to stop")
    page.remove_listener("request", note)
