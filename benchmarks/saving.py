"""The server's saving of notebooks that have no page."""

import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import psutil
from support import wait_until
from support.jupyter import Server
from support.notebooks import code, write_notebook
from support.scripted_page import ScriptedPage

from .method import Row, duration

PLOT_BYTES = 50_000
NOTEBOOKS, CELL_SECONDS = 20, 10
WARM_UP_SECONDS, MEASURED_SECONDS = 40, 60
# The server would otherwise hold every message, for a page that never asks for them.
_CONFIG = "c.MappingKernelManager.buffer_offline_messages = False"


def measure() -> Iterator[Row]:
    yield from one_large_notebook()
    yield from many_notebooks()


def one_large_notebook() -> Iterator[Row]:
    small, large = _save_once(5), _save_once(50)
    wait, during_a_pages = large["wait"], large["wait during a page's save"]
    yield Row(
        "Another request's longest wait while the server saves 50 MB",
        duration(wait),
        f"during a page's save: {duration(during_a_pages)}",
        f"{wait / during_a_pages:.2g}×",
        "< 100 ms, or ≤ 1×",
        wait < 0.1 or wait <= during_a_pages,
    )
    for name, show in (
        ("processor time", duration),
        ("added memory", lambda n: f"{n / 1e6:.0f} MB"),
    ):
        growth = large[name] / small[name]
        beside = f"at 5 MB: {show(small[name])}"
        row = f"Saving 50 MB, the server's {name}"
        yield Row(row, show(large[name]), beside, f"{growth:.2g}×", "≤ 10×", growth <= 10)


def many_notebooks() -> Iterator[Row]:
    """Each figure is all that the server's process uses, Jupyter's own work included."""
    busy, idle = _shares_of_a_core()
    notebooks = f"The server's share of a core with {NOTEBOOKS} notebooks of 1 MB and no page"
    each = f"each ending a cell every {CELL_SECONDS} s"
    yield Row(f"{notebooks}, {each}", f"{busy:.1%}", "", "", "< 5%", busy < 0.05)
    yield Row(f"{notebooks}, all idle", f"{idle:.2%}", "", "", "< 0.5%", idle < 0.005)


def _open(server: Server, name: str, megabytes: int, sources: list[str]) -> ScriptedPage:
    """A notebook of that size in saved plots, with cells to run below them."""
    plot = {"output_type": "display_data", "data": {"image/png": "x" * PLOT_BYTES}, "metadata": {}}
    plots = [code("plot()", f"p{n}", [plot] * 10, n) for n in range(megabytes * 2)]
    cells = [code(source, f"c{n}") for n, source in enumerate(sources)]
    write_notebook(*plots, *cells, path=server.root / name)
    page = ScriptedPage(server, name)
    page.run(*(each["id"] for each in cells))
    return page


def _save_once(megabytes: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), "jupyter_server") as server:
        page = _open(server, "large.ipynb", megabytes, ["print('do' + 'ne')"])
        page.wait_for("done")
        process, file = psutil.Process(server.process.pid), server.root / page.path
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # This resets the peak.
        memory, processor_time = process.memory_info().rss, _processor_time(process)

        def leave() -> None:
            written = file.stat().st_mtime_ns
            page.disconnect()
            wait_until(lambda: file.stat().st_mtime_ns != written)
            page.server.http.get(f"api/contents/{page.path}?content=0")  # This waits for the end.

        figures = {"wait": _longest_wait(server, leave)}
        figures["processor time"] = _processor_time(process) - processor_time
        status = Path(f"/proc/{process.pid}/status").read_text()
        figures["added memory"] = int(status.partition("VmHWM:")[2].split()[0]) * 1024 - memory
        body = b'{"type": "notebook", "format": "json", "content": %b}' % file.read_bytes()

        def save_as_a_page() -> None:
            server.http.put(f"api/contents/{page.path}", content=body).raise_for_status()

        waits = [_longest_wait(server, save_as_a_page) for _ in range(3)]
        return figures | {"wait during a page's save": statistics.median(waits)}


def _longest_wait(server: Server, action: Callable[[], None]) -> float:
    thread, waits = threading.Thread(target=action), [0.0]
    thread.start()
    while thread.is_alive():
        began = time.perf_counter()
        server.http.get("api")
        waits.append(time.perf_counter() - began)
        time.sleep(0.02)
    return max(waits)


def _shares_of_a_core() -> tuple[float, float]:
    """While the cells run, and once all have ended."""
    cell = (
        f"import os, time\nif not os.path.exists('end'): time.sleep({CELL_SECONDS})\nprint('done')"
    )
    cells = [cell] * ((WARM_UP_SECONDS + MEASURED_SECONDS) // CELL_SECONDS + 10)
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), "jupyter_server", config=_CONFIG) as server,
    ):
        for number in range(NOTEBOOKS):
            _open(server, f"{number}.ipynb", 1, cells).disconnect()
        process = psutil.Process(server.process.pid)
        time.sleep(WARM_UP_SECONDS)
        busy = _share_during(process, MEASURED_SECONDS)
        (server.root / "end").touch()
        # A notebook that has been busy is written less often, so its last write may come late.
        for number in range(NOTEBOOKS):
            wait_until(partial(_has_last_count, server, f"{number}.ipynb"), timeout=300)
        return busy, _share_during(process, MEASURED_SECONDS / 2)


def _has_last_count(server: Server, name: str) -> bool:
    time.sleep(0.5)
    cells = server.http.get(f"api/contents/{name}").json()["content"]["cells"]
    return cells[-1]["execution_count"] is not None


def _share_during(process: psutil.Process, seconds: float) -> float:
    before = _processor_time(process)
    time.sleep(seconds)
    return (_processor_time(process) - before) / seconds


def _processor_time(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system
