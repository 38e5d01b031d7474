"""The page's first screen, in Chromium, with few runs and with many."""

import contextlib
import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from support.browser import VIEWPORT, launch
from support.jupyter import Server

from ipy_consolelog._store import status
from ipy_consolelog._store.lines import format_lines

from .method import Row, compare, ratio

# By the page's own clock, which starts with the navigation: its list and its log have been painted.
_FIRST_SCREEN = """
window.firstScreen = new Promise((resolve) => {
  new MutationObserver(() => {
    if (document.querySelector(".cl-run") && document.querySelector(".cl-row")) {
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() / 1000)));
    }
  }).observe(document, { childList: true, subtree: true });
})"""


def measure() -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        browser = stack.enter_context(launch(stack.enter_context(sync_playwright())))
        contenders = {}
        for name, count in (("ours", 10_000), ("100 runs", 100)):
            (folder := Path(str(count)).absolute()).mkdir()
            server = stack.enter_context(Server(folder, app="jupyter_server"))
            _make_runs(server, count)
            contenders[name] = partial(_first_screen, browser, server)
        unindexed = {name: load() for name, load in contenders.items()}
        times = compare(contenders, 15)
    yield ratio("The page's first screen, with 10,000 runs", times, "100 runs", 2)
    yield ratio("The same, the once that their index is built", unindexed, "100 runs")


def _make_runs(server: Server, count: int) -> None:
    os.environ["IPY_CONSOLELOG_HOME"] = str(server.state)
    log = server.root / "console_page.log"
    log.write_bytes(format_lines(time.time(), "out", "|", "\n".join(["loss 0.25"] * 100)))
    for seed in range(count):
        created = time.time() - 600 * (count - seed)
        record = status.Record(f"run{seed}", runner="script", name="train.py", path=str(log))
        record.command = ["python", "train.py", "--data", "data/wiki", "--seed", str(seed)]
        record.status, record.created, record.ended = status.Status.SUCCEEDED, created, created + 60
        status.save(record)


def _first_screen(browser: Browser, server: Server) -> float:
    with browser.new_context(viewport=VIEWPORT) as context:
        context.add_init_script(_FIRST_SCREEN)
        page = context.new_page()
        page.goto(f"{server.url}consolelog?token={server.token}")
        return float(page.evaluate("window.firstScreen"))
