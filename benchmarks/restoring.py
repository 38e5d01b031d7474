"""Reopening a notebook that missed many plots and lines, in JupyterLab."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright
from support import wait_until
from support.browser import PATIENCE_MS, VIEWPORT, Lab, launch
from support.jupyter import Server
from support.restoring import PANEL, SETUP, Run

from .method import Row, duration

PLOTS, LINES = 200, 10_000
ROUNDS = 3

# Drawing each would take minutes. What follows a PNG's end is ignored, and makes each one distinct.
_SETUP = f"""{SETUP}
import io, random
import matplotlib.pyplot as plt
from IPython.display import Image
plt.plot([random.random() for _ in range(50)])
plt.savefig(drawn := io.BytesIO())
plt.close()
"""
_PLOTS = "gate('away')\nfor n in range({}): display(Image(drawn.getvalue() + b'%d' % n))"
_LINES = "for n in range({}): print(f'epoch {{n:6}}  loss {{1 / (n + 1):.6f}}  accuracy 0.9871')"

_WATCH = f"""(plots) => {{
    window.measured = new Promise((resolve) => {{
        let appeared, whole, last = performance.now(), freeze = 0, wasWhole = false;
        const frame = () => {{
            const now = performance.now();
            freeze = Math.max(freeze, now - last);
            last = now;
            if (wasWhole) whole ??= now;
            // Lab may put off drawing until it is idle.
            if (now - whole > 3000) return resolve([(whole - appeared) / 1000, freeze / 1000]);
            const panel = window.jupyterapp && {PANEL};
            const cells = panel?.context.isReady ? [...panel.context.model.cells] : [];
            if (cells.length) appeared ??= now;
            wasWhole = cells[1]?.outputs.length == plots && cells[2].executionCount;
            requestAnimationFrame(() => setTimeout(frame));
        }};
        frame();
    }});
}}"""


def measure() -> Iterator[Row]:
    with sync_playwright() as playwright, launch(playwright) as browser:
        small, large = (_reopen(browser, scale) for scale in (1, 10))
    yield Row(
        f"Reopening a notebook that missed {PLOTS} plots and {LINES:,} lines, until it is whole",
        duration(small["time"]),
        "",
        "",
        "≤ 2 s",
        small["time"] <= 2,
    )
    for name, key, show in [
        ("time", "time", duration),
        ("the server's added memory", "server", _megabytes),
        ("the page's added memory", "page", _megabytes),
    ]:
        growth = large[key] / small[key]
        beside = f"at the smaller size: {show(small[key])}"
        measure = f"At ten times that, {name}"
        yield Row(measure, show(large[key]), beside, f"{growth:.2g}×", "≤ 10×", growth <= 10)
    yield Row(
        "At ten times that, the page's longest freeze",
        duration(large["freeze"]),
        f"had it been saved whole: {duration(large['saved freeze'])}",
        f"{large['freeze'] / large['saved freeze']:.2g}×",
    )


def _reopen(browser, scale: int) -> dict[str, float]:
    """Each size has a new server, since memory that one has taken it does not give back."""
    cells = {
        "plots": _PLOTS.format(PLOTS * scale),
        "lines": _LINES.format(LINES * scale),
        "last": "gate('end')",
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        # The server would otherwise hold every message, for a page that never asks for them.
        Server(
            Path(folder), config="c.MappingKernelManager.buffer_offline_messages = False"
        ) as server,
        browser.new_context(viewport=VIEWPORT) as context,
    ):
        context.set_default_timeout(5 * PATIENCE_MS)
        run = Run(Lab(context, server), cells, setup=_SETUP)
        run.release("end")
        run.run_all()
        run.wait_at("away")
        run.save()
        run.leave()
        wait_until(lambda: not server.http.get("api/kernels").json()[0]["connections"])
        run.release("away")
        run.wait_at("end")

        peak, heap = _peak_bytes(server), _heap_bytes(run.page)
        rounds = [_open(run, scale)]
        added = {"server": _peak_bytes(server) - peak, "page": _heap_bytes(run.page) - heap}
        for _ in range(ROUNDS - 1):
            run.leave()
            rounds.append(_open(run, scale))
        run.save()
        run.leave()
        figures = [*map(statistics.median, zip(*rounds, strict=True)), _open(run, scale)[1]]
    return added | dict(zip(("time", "freeze", "saved freeze"), figures, strict=True))


def _open(run: Run, scale: int) -> list[float]:
    """Seconds from its appearing to the first frame that is whole, and its longest freeze."""
    run.page.evaluate(_WATCH, PLOTS * scale)
    run.lab.show(run.file.name)
    figures = run.page.evaluate("measured")
    last_line = run.on_cell(
        "lines", "return String(cell.model.outputs.toJSON()[0].text).slice(-60)"
    )
    assert f"epoch {LINES * scale - 1:6}" in last_line
    return figures


def _peak_bytes(server: Server) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def _heap_bytes(page) -> int:
    session = page.context.new_cdp_session(page)
    session.send("HeapProfiler.collectGarbage")
    usage = session.send("Runtime.getHeapUsage")
    return usage["usedSize"] + usage.get("backingStorageSize", 0)


def _megabytes(size: float) -> str:
    return f"{size / 1e6:.0f} MB"
