"""What keeping widgets costs a real kernel, in time and on disk."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from support import wait_until
from support.hosts import ON
from support.jupyter import FIGURES_PYTHON
from support.kernel import Kernel

from ipy_consolelog._store.files import folder_size

from .method import Row, compare, ratio

UPDATES = 100_000
FIGURES = 10
ROUNDS = 3

_LOOP = """
import ipywidgets
display(slider := ipywidgets.IntSlider(max={0}))
started = time.perf_counter()
for n in range({0}):
    slider.value = n + 1
open(seconds_path, "w").write(str(time.perf_counter() - started))
"""
_FIGURES = f"""
import plotly.graph_objects as go
for n in range({FIGURES}):
    display(go.FigureWidget(go.Scatter(y=[n, 1, 2])))
open(seconds_path, "w").write("0")
"""


def measure() -> Iterator[Row]:
    yield from updates()
    yield from figures()


def updates() -> Iterator[Row]:
    sizes = []

    def loop(env: dict[str, str]) -> float:
        seconds, size = _run(_LOOP.format(UPDATES), env)
        sizes.append(size)
        return seconds

    times = compare({"ours": partial(loop, ON), "recording off": partial(loop, {})}, ROUNDS)
    yield ratio(f"Updating a widget {UPDATES:,} times", times, "recording off", 1.2)
    yield _size_row("The kept outputs of that", max(sizes), 1)


def figures() -> Iterator[Row]:
    _, size = _run(_FIGURES, ON | {"python": str(FIGURES_PYTHON)})
    yield _size_row(f"The kept outputs of {FIGURES} `FigureWidget`s", size, 10)


def _size_row(measure: str, size: int, most_mb: int) -> Row:
    return Row(measure, f"{size / 1e6:.2f} MB", "", "", f"< {most_mb} MB", size < most_mb * 1e6)


def _run(code: str, env: dict[str, str]) -> tuple[float, int]:
    """The seconds that a cell reports, and the bytes that it leaves. No client listens."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state:
        seconds, outputs = Path(state, "seconds"), Path(state, "outputs")
        with Kernel(IPY_CONSOLELOG_HOME=state, **env) as kernel:
            kernel.client.iopub_channel.stop()
            code = f"import time\nseconds_path = {str(seconds)!r}\n{code}"
            reply = kernel.client.execute(code, reply=True, timeout=600)["content"]
            assert reply["status"] == "ok", reply
            if env:
                wait_until(
                    lambda: any('"end"' in each.read_text() for each in outputs.glob("*/index.*")),
                    what="the cell's end to be kept",
                )
        return float(seconds.read_text()), folder_size(str(outputs))
