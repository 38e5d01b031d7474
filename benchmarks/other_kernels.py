"""What it costs when the server records a kernel that lacks the package."""

import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from support import wait_until
from support.jupyter import Server
from support.logs import texts
from support.notebooks import code, write_notebook
from support.other_kernels import BARE_PYTHON, IPYKERNEL, register
from support.scripted_page import ScriptedPage

from .method import Row, excess, ratio, take_turns

ROUNDS = 21
# By name: how many lines a loop prints, and whether it flushes each.
LOOPS = {"prints": (200_000, False), "flushed prints": (3000, True)}
_LOOP = """
import json, os, time
print('be' + 'gin', flush=True)
began = time.perf_counter()
for n in range({lines}): print(f"line {{n}} loss {{1 / (n + 1)}}", flush={flush})
with open("result.tmp", "w") as file: json.dump(time.perf_counter() - began, file)
os.replace("result.tmp", "result")
"""
# The server would otherwise hold every message, for a page that never asks for them.
_CONFIG = "c.MappingKernelManager.buffer_offline_messages = False"
_MAX_LOOP_SECONDS = 60
_PAUSE_SECONDS = 0.3  # The last lines of one round must not slow the next.


def measure() -> Iterator[Row]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), "jupyter_server", config=_CONFIG) as server,
    ):
        pages = {"ours": _open(server, "on"), "unrecorded": _open(server, "off")}
        for name, (lines, _) in LOOPS.items():
            runs = {each: partial(_run, page, name) for each, page in pages.items()}
            samples = take_turns(runs, ROUNDS)
            times = {each: statistics.median(run[0] for run in samples[each]) for each in pages}
            kernel = f"{lines:,} {name} in a kernel that the server records"
            yield ratio(kernel, times, "unrecorded", most=1.1)
            ours, theirs = ([run[1] for run in samples[each]] for each in pages)
            wait = f"Another request's longest wait during those {name}"
            yield excess(wait, ours, "unrecorded", theirs, most=0.1)
        printed = ROUNDS * sum(1 + lines for lines, _ in LOOPS.values())
        assert len(texts("out", folder=server.root)) == printed


def _open(server: Server, switch: str) -> ScriptedPage:
    kernel = register(server.home, switch, BARE_PYTHON, *IPYKERNEL, IPY_CONSOLELOG_TO_FILE=switch)
    cells = [
        code(_LOOP.format(lines=n, flush=flush), name[:5]) for name, (n, flush) in LOOPS.items()
    ]
    write_notebook(*cells, path=server.root / f"{switch}.ipynb")
    return ScriptedPage(server, f"{switch}.ipynb", kernel=kernel, autosave=False)


def _run(page: ScriptedPage, loop: str) -> tuple[float, float]:
    """The loop's seconds with its page closed, and the longest wait of a request meanwhile."""
    server, result, waits = page.server, page.server.root / "result", [0.0]
    result.unlink(missing_ok=True)
    page.connect()
    page.run(loop[:5])
    page.wait_for("begin")  # Jupyter drops a request whose connection is closed at once.
    page.disconnect()
    deadline = time.perf_counter() + _MAX_LOOP_SECONDS
    while not result.exists():
        began = time.perf_counter()
        assert began < deadline, "The loop has not ended."
        server.http.get("api")
        waits.append(time.perf_counter() - began)
        time.sleep(0.02)
    state = f"api/kernels/{page.kernel}"
    wait_until(lambda: server.http.get(state).json()["execution_state"] == "idle")
    time.sleep(_PAUSE_SECONDS)
    return json.loads(result.read_text()), max(waits)
