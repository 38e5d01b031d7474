"""Finding a run among many: `list` and `search`, each timed as a command, start-up included."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil

from ipy_consolelog._journal.writer import marker_line
from ipy_consolelog._store import paths
from ipy_consolelog._store.line_format import format_lines
from ipy_consolelog._store.runs import records
from ipy_consolelog._store.runs.records import Record, Status

from .jobs import LINE
from .method import Row, compare, duration, ratio, seconds

CLI = [sys.executable, "-m", "ipy_consolelog"]
RARE_LINE = "CUDA error: the loss is NaN"


def measure() -> Iterator[Row]:
    yield from listing()
    yield from searching()


def make_runs(count: int, folder: str, lines: int = 10) -> None:
    """Finished runs of one script, an hour apart, in the state folder that the environment names.

    Their logs share one folder, which is the hardest case. One in a hundred ends in `RARE_LINE`.
    """
    os.makedirs(folder, exist_ok=True)
    body = format_lines(time.time(), "out", "|", (LINE * lines).rstrip())
    for number in range(count):
        log_id, created = paths.new_id(), time.time() - 3600 * (count - number)
        data = marker_line("start", {"format": 1, "id": log_id, "part": 0}) + body
        if number % 100 == 0:
            data += format_lines(time.time(), "err", "|", RARE_LINE)
        data += marker_line("end", {"status": "SUCCEEDED", "exit_code": 0})
        path = Path(folder, f"console_{number:05d}.log").absolute()
        path.write_bytes(data)
        record = Record(log_id, runner="script", name="train.py", path=str(path), written=len(data))
        record.command = ["python", "train.py", "--epochs", "90", "--seed", str(number)]
        record.cwd, record.status, record.exit_code = str(path.parent), Status.SUCCEEDED, 0
        record.created = created
        record.ended = record.last_output = record.heartbeat = created + 1800
        records.save(record)


def listing() -> Iterator[Row]:
    def newest_20(home: str) -> float:
        os.environ["IPY_CONSOLELOG_HOME"] = home
        return _time([*CLI, "list", "-n", "20"], 21)

    few, many = _new_home(100), _new_home(10_000)
    first = newest_20(many)
    times = compare({"ours": partial(newest_20, many), "100 runs": partial(newest_20, few)}, 9)
    yield ratio("`list -n 20` among 10,000 runs", times, "100 runs", 2)
    yield Row("The same, while it makes its index", duration(first), "", "")


def searching(logs: int = 1000) -> Iterator[Row]:
    home = _new_home(logs, lines=10**6 // len(format_lines(0, "out", "|", LINE.rstrip())))
    matches, folder = len(range(0, logs, 100)), f"{home}/logs"
    for text in ("CUDA error", "NaN"):  # The shorter the text, the slower the search.
        commands = {"ours": [*CLI, "search", text], "`grep -r`": ["grep", "-r", text, folder]}
        runs = {name: partial(_time, command, matches) for name, command in commands.items()}
        measure = f"`search` for {text} over {logs / 1000:g} GB in {logs:,} logs"
        yield ratio(measure, compare(runs, 5), "`grep -r`", 3)
    peak, least = _peak_mb("NaN"), _peak_mb("NaN", "--running")
    yield Row("Its peak memory", f"{peak:.0f} MB", f"with no log to read: {least:.0f} MB", "")
    shutil.rmtree(home)


def _new_home(count: int, lines: int = 10) -> str:
    home = os.environ["IPY_CONSOLELOG_HOME"] = os.path.abspath(tempfile.mkdtemp(dir="."))
    make_runs(count, f"{home}/logs", lines)
    return home


def _time(command: list[str], lines: int) -> float:
    def run() -> None:
        assert subprocess.run(command, capture_output=True).stdout.count(b"\n") == lines

    return seconds(run)


def _peak_mb(*arguments: str) -> float:
    """Sampled, since the system's own figure for a child starts at its parent's."""
    null, peak = subprocess.DEVNULL, 0
    search = psutil.Popen([*CLI, "search", *arguments], stdout=null, stderr=null)
    while search.poll() is None:
        peak = max(peak, search.memory_info().rss)
        time.sleep(0.005)
    return peak / 1e6
