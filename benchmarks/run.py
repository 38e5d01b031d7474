"""What `run` costs on a terminal, beside `script`."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from support.cli import CLI
from support.logs import log_files
from support.terminal import Terminal

from .method import Row, compare, ratio
from .sessions import LOOP, PRINTS, time_the_loop, under_script


def measure(rounds: int = 15) -> Iterator[Row]:
    Path("loop.py").write_text(f"input('ready\\n')\n{LOOP}\ninput()")
    times = _compare(time_the_loop, (sys.executable, "loop.py"), rounds)
    logged = sum(file.read_bytes().count(b" out | step ") for file in log_files())
    assert logged == rounds * PRINTS, f"{logged} lines were logged"
    yield ratio("200,000 prints under `run`, on a terminal", times, "`script`", 1)
    yield ratio("", times, "alone")
    yield ratio("`run` from start to end, for `true`", _compare(_whole, ("true",), 11), "`script`")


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
        terminal.finish()
        return time.perf_counter() - started
