"""Cells for the browser tests. Each runs until the test creates a file in the server's root."""

from playwright.sync_api import expect

import ipy_consolelog as cl

from . import wait_until
from .browser import is_firefox, notebook_json

MAX_ROWS = 5000

# It slows down so that, even on a loaded machine, a view's first page reaches back to line 0.
_COUNT = """
import itertools, os, time
for number in itertools.count():
    if os.path.exists({end!r}):
        break
    print("line", number, flush=True)
    time.sleep(0.05 if number < 400 else 0.25)
print("the end")
"""

_FLOOD = """
import itertools, os, time
began = time.monotonic()
for batch in itertools.takewhile(lambda _: not os.path.exists("end-job"), itertools.count()):
    print(*(f"line {batch * 1000 + each}" for each in range(1000)), sep="\\n", flush=True)
    time.sleep(max(0, began + batch / 100 - time.monotonic()))
print("the end")
"""

_SUBMIT = "import sys, ipy_consolelog as cl\njob = cl.submit([sys.executable, '-c', {!r}])\njob"

SUBMIT_COUNTER = _SUBMIT.format(_COUNT.format(end="end-job"))
BUSY_COUNTING = _COUNT.format(end="end-cell")
BUSY = """
import os, time; print("busy")
while not os.path.exists("end-cell"): time.sleep(0.05)
print("idle")
"""


def wait_for_more_lines(count):
    """Until the newest job has printed this many more. Returns the last one's number."""
    log = cl.list_logs()[0]

    def last():
        return int(wait_until(lambda: log.tail(2)[:-1])[0].text.removeprefix("line "))

    goal = last() + count
    wait_until(lambda: last() >= goal)
    return goal


def assert_survives_a_flood(lab):
    """A job prints 100,000 lines a second, while the user prints too and uses the view."""
    notebook = lab.open(notebook_json(_SUBMIT.format(_FLOOD), BUSY_COUNTING))
    notebook.run(0)
    notebook.start(1)
    view = notebook.view(0)
    view.root.scroll_into_view_if_needed()

    def shows_a_line_past(goal):
        numbers = view.numbers()
        assert len(numbers) <= MAX_ROWS
        assert not numbers or numbers == list(range(numbers[0], numbers[-1] + 1))
        notebook.page.wait_for_timeout(200)
        return numbers and numbers[-1] > goal

    wait_until(lambda: shows_a_line_past(200_000))
    tells_heap = not is_firefox(notebook.page)
    heap_before = _heap_bytes(notebook.page) if tells_heap else None
    view.button("Show times").click()
    expect(view.button("Show times")).to_have_attribute("aria-pressed", "true")
    goal = wait_for_more_lines(500_000)
    wait_until(lambda: shows_a_line_past(goal))
    if tells_heap:
        assert _heap_bytes(notebook.page) - heap_before < 15e6

    for name in ("end-job", "end-cell"):
        (lab.server.root / name).touch()
    expect(view.state).to_have_text("Succeeded")
    expect(view.rows.last).to_have_text("the end")
    expect(notebook.output(1)).to_contain_text("the end")
    *own, _ = notebook.output(1).inner_text().strip().splitlines()
    assert own == [f"line {number}" for number in range(len(own))]


def _heap_bytes(page):
    session = page.context.new_cdp_session(page)
    session.send("HeapProfiler.collectGarbage")
    return session.send("Runtime.getHeapUsage")["usedSize"]
