"""The viewer shows a kernel's plots among its lines, and the cells that have not run."""

from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect
from support import wait_until
from support.browser import View
from support.hosts import ON
from support.kernel import Kernel
from support.logs import records
from support.outputs import send_cell

pytestmark = [pytest.mark.browser, pytest.mark.slow]

PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7" onload="top.ran = 1"/>'
DRAWS = f"""import os, time
def show(name, **data):
    display({{"text/plain": name, **data}}, raw=True)
print("before"); show("gif", **{{"image/gif": {PIXEL!r}}})
print("between"); show("svg", **{{"image/svg+xml": {SVG!r}}})
show("html", **{{"text/html": "<img src=x onerror='ran = 1'>"}})
open("drawn", "w").close()
while not os.path.exists("go"): time.sleep(0.01)
1 / 0"""


def test_images_stand_among_the_lines_and_queued_cells_become_skipped(context, server):
    with Kernel(**ON) as kernel:
        recorder = psutil.Process(wait_until(records)[0]["recorder_pid"])
        recorder.suspend()  # So that everything reaches it in the same instant.
        notes = [
            {"cell": cell, "state": "queued", "source": source}
            | {"request": send_cell(kernel.client, source, cell)}
            for cell, source in (("a", DRAWS), ("b", "evaluate('<b>')"))
        ]
        wait_until(Path("drawn").exists)
        recorder.resume()
        body = {"path": "plots.ipynb", "kernel": kernel.id, "reports": notes}
        server.http.post("consolelog/api/v1/notebook/notes", json=body).raise_for_status()
        page = context.new_page()
        page.goto(f"{server.url}consolelog?log={wait_until(records)[0]['id']}&token={server.token}")
        view = View(page.locator(".cl-viewer"))

        shown = view.root.locator("[data-kind=out], [data-kind=res], .cl-plot")
        expect(shown).to_have_text(["before", "gif", "", "between", "svg", "", "html"])
        for image, width in zip(view.root.locator(".cl-plot").all(), (1, 7), strict=True):
            image.scroll_into_view_if_needed()
            expect(image.locator("img")).to_have_js_property("naturalWidth", width)
        assert page.evaluate("window.ran") is None

        unrun = view.root.locator(".cl-unrun")
        expect(unrun).to_have_text("In [*]evaluate('<b>')queued")
        Path("go").touch()
        expect(unrun).to_have_text("In [ ]evaluate('<b>')skipped")
