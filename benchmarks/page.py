"""The page's first screen, in Chromium, with few runs and with many."""

import contextlib
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from support.browser import VIEWPORT, launch
from support.jupyter import Server

from .finding import make_runs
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
            os.environ["IPY_CONSOLELOG_HOME"] = str(server.state)
            make_runs(count, str(server.root))
            contenders[name] = partial(_first_screen, browser, server)
        unindexed = {name: load() for name, load in contenders.items()}
        times = compare(contenders, 15)
    yield ratio("The page's first screen, with 10,000 runs", times, "100 runs", 2)
    yield ratio("The same, the once that their index is built", unindexed, "100 runs")


def _first_screen(browser: Browser, server: Server) -> float:
    with browser.new_context(viewport=VIEWPORT) as context:
        context.add_init_script(_FIRST_SCREEN)
        page = context.new_page()
        page.goto(f"{server.url}consolelog?token={server.token}")
        return float(page.evaluate("window.firstScreen"))
