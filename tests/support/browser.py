"""Drives notebooks and the viewer in Chromium."""

import json
import os
import re
import shutil
import uuid

from playwright.sync_api import expect

from . import wait_until

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


def launch(playwright):
    """Uses $CHROMIUM, else the one on PATH, else Playwright's own."""
    found = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )
    return playwright.chromium.launch(
        executable_path=found, args=["--disable-gpu", "--disable-quic"]
    )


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


class Notebook:
    _PANEL = "[...jupyterapp.shell.widgets('main')].find((each) => each.sessionContext)"

    def __init__(self, context, server, content, *, classic=False, port=None, name=None):
        self.context = context
        self.path = server.root / (name or f"{uuid.uuid4().hex[:8]}.ipynb")
        self.path.write_text(json.dumps(content))
        self._route = "notebooks" if classic else "lab/workspaces/{}/tree"
        self._root = f"http://127.0.0.1:{port or server.port}{server.base_url}"
        self._token = server.token
        self.open()

    def open(self):
        """In a new page and a new workspace, as on another computer."""
        self.page = self.context.new_page()
        route = self._route.format(uuid.uuid4().hex)
        self.page.goto(f"{self._root}{route}/{self.path.name}?token={self._token}")
        kernel = f"{self._PANEL}?.sessionContext.session?.kernel"
        self.page.wait_for_function(
            f"window.jupyterapp && {kernel}?.connectionStatus == 'connected'", polling=100
        )
        self.page.evaluate("jupyterapp.restored.then(() => {})")

    def close(self):
        self.page.evaluate(f"{self._PANEL}.context.save()")
        self.page.close()

    def start(self, index):
        self.page.evaluate(self._running(index, "void"))

    def run(self, index):
        self.page.evaluate(self._running(index, "await"))

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def reconnect(self):
        """Left alone, Jupyter waits for a random time of up to two minutes."""
        self.page.evaluate(f"{self._PANEL}.sessionContext.session.kernel.reconnect()")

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
            const panel = {self._PANEL};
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


def wait_for_requests_to_stop(page, url_part):
    """Until there has been none for longer than the slowest poll."""
    made = []
    page.on("request", lambda request: url_part in request.url and made.append(request))

    def is_quiet():
        made.clear()
        page.wait_for_timeout(3000)
        return not made

    wait_until(is_quiet, what=f"requests for {url_part} to stop")
