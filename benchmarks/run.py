"""What `run` costs on a terminal, beside `script`."""

import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from support.cli import CLI
from support.logs import log_files
from support.terminal import Terminal

from .method import Row, compare, duration, ratio
from .sessions import LOOP, PRINTS, time_the_loop, under_script


def measure(rounds: int = 15) -> Iterator[Row]:
    Path("loop.py").write_text(f"input('ready\\n')\n{LOOP}\ninput()")
    times = _compare(time_the_loop, (sys.executable, "loop.py"), rounds)
    logged = sum(file.read_bytes().count(b" out | step ") for file in log_files())
    assert logged == rounds * PRINTS, f"{logged} lines were logged"
    yield ratio("200,000 prints under `run`, on a terminal", times, "`script`", 1)
    yield ratio("", times, "alone")
    yield from start_to_end()


def start_to_end(rounds: int = 21) -> Iterator[Row]:
    """`jupyter` is a Python program too, which finds `jupyter-consolelog` and becomes it."""
    scripts = Path(sysconfig.get_path("scripts"))
    commands = {
        "`script`": under_script(("true",)),
        "`jupyter-consolelog`": (str(scripts / "jupyter-consolelog"), "run", "--", "true"),
        "`jupyter consolelog`": (str(scripts / "jupyter"), "consolelog", "run", "--", "true"),
    }
    times = compare({name: partial(_whole, each) for name, each in commands.items()}, rounds)
    logged = sum(b"command=true" in file.read_bytes() for file in log_files())
    assert logged == 2 * rounds, f"{logged} runs were logged"
    direct, through_jupyter = times["`jupyter-consolelog`"], times["`jupyter consolelog`"]
    for name, taken, beside in (
        ("jupyter-consolelog", direct, f"`script`: {duration(times['`script`'])}"),
        (
            "jupyter consolelog",
            through_jupyter,
            f"`jupyter`'s own: {duration(through_jupyter - direct)}",
        ),
    ):
        measure = f"`{name} run -- true`, from start to end"
        yield Row(measure, duration(taken), beside, "", "≤ 120 ms", taken <= 0.12)


def _compare(
    timed: Callable[..., float], command: tuple[str, ...], rounds: int
) -> dict[str, float]:
    commands = {
        "alone": command,
        "`script`": under_script(command),
        "ours": (*CLI, "run", "--", *command),
    }
    return compare({name: partial(timed, each) for name, each in commands.items()}, rounds)


def _whole(command: tuple[str, ...]) -> float:
    started = time.perf_counter()
    with Terminal(*command) as terminal:
        assert terminal.finish() == 0
        return time.perf_counter() - started
