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
from ipy_consolelog._os import process
from ipy_consolelog._store import paths
from ipy_consolelog._store.line_format import format_lines
from ipy_consolelog._store.outputs import page_reports
from ipy_consolelog._store.outputs.values import CellReport
from ipy_consolelog._store.queries.listing import load_all
from ipy_consolelog._store.runs import records
from ipy_consolelog._store.runs.activity import Batch
from ipy_consolelog._store.runs.records import Record, Status

from .jobs import LINE
from .method import Row, compare, duration, ratio, seconds

CLI = [sys.executable, "-m", "ipy_consolelog"]
RARE_LINE = "CUDA error: the loss is NaN"
BAR = "Epoch 3:  45%|█████████           | 450/1000 [04:10<05:05, 1.80it/s]"


def measure() -> Iterator[Row]:
    yield from listing()
    yield from listing_running_runs()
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


def listing_running_runs(count: int = 50, log_bytes: int = 10**9) -> Iterator[Row]:
    """Running jobs with a bar, and busy kernels with a queue, against finished runs' small logs.

    This process stands in for their recorders. The large logs are sparse files, whose middle takes
    no disk space but would take as long to read.
    """
    finished, running = _new_home(count), _new_home(count)
    for number, record in enumerate(load_all()):
        with open(record.path, "r+b") as log:
            log.seek(log_bytes)
            log.write(b"\n" + format_lines(time.time(), "out", "|", LINE.rstrip()))
            record.written = log.tell()
        record.status, record.exit_code, record.ended = Status.RUNNING, None, None
        record.recorder, record.last_line = process.identify(os.getpid()), LINE.rstrip()
        record.live = [{"kind": "err", "text": BAR, "time": time.time()}]
        if number % 2:
            _make_busy_kernel(record)
        records.save(record)

    def list_in(home: str) -> float:
        os.environ["IPY_CONSOLELOG_HOME"] = home
        return _time([*CLI, "list"], count + 1)

    shown = subprocess.check_output([*CLI, "list"], encoding="utf-8")
    assert (shown.count("45% 450/1000"), shown.count("[29 queued]")) == (count, count // 2)
    times = compare({"ours": partial(list_in, running), "finished": partial(list_in, finished)}, 15)
    measure = f"`list` with {count} running runs of {log_bytes / 1e9:g} GB logs"
    yield ratio(measure, times, "finished", 1.5)
    shutil.rmtree(running)


def _make_busy_kernel(record: Record) -> None:
    """Make it a kernel that runs the first of 30 cells, which a page has reported."""
    now, notebook = time.time(), os.path.realpath(f"{record.id}.ipynb")
    record.runner, record.name, record.kernel_id = "kernel", notebook, record.id
    record.cell = {"n": 1, "id": "0", "started": now, "first_line": "model.fit(data)"}
    record.activity = {"state": "busy", "since": now}
    record.batch = Batch(now, None, 1, 0, None, None, ["0"])._asdict()
    cells = {str(n): CellReport(str(n), kernel=record.id, sent=now + n) for n in range(30)}
    page_reports.save(page_reports.NotebookState(notebook, [record.id], cells))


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
