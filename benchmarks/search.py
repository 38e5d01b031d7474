"""Counting the matches in a 1 GB log, as the viewer's search does, and finding a time in one."""

import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from ipy_consolelog import open_log
from ipy_consolelog._journal.writer import marker_line
from ipy_consolelog._store.line_format import format_lines
from ipy_consolelog._ui.view import line_pages

from .jobs import LINE
from .method import Row, compare, ratio, seconds

LOG = "console_search.log"


def measure() -> Iterator[Row]:
    yield from counting()
    yield from finding_a_time()


def finding_a_time() -> Iterator[Row]:
    """One second of a log that has 73 lines a second, beside printing as many from its end."""
    start, lines = time.time() // 1 - 200_000, (LINE * 73).removesuffix("\n")
    with Path(LOG).open("wb") as file:
        file.write(marker_line("start", {"format": 1, "id": "search", "part": 0}))
        for second in range(10**9 // len(format_lines(start, "out", "|", lines))):
            file.write(format_lines(start + second, "out", "|", lines))
    moment = datetime.fromtimestamp(start + 33_333).astimezone().isoformat()

    def logs(*options: str) -> None:
        command = [sys.executable, "-m", "ipy_consolelog", "logs", LOG, *options]
        assert subprocess.check_output(command, text=True) == LINE * 73

    contenders = {
        "`logs -n`": partial(seconds, partial(logs, "-n", "73")),
        "ours": partial(seconds, partial(logs, "--since", moment, "--until", moment)),
    }
    yield ratio("Finding a time in a 1 GB log", compare(contenders, 9), "`logs -n`", 2)


def counting() -> Iterator[Row]:
    block = format_lines(time.time(), "out", "|", LINE * 7300 + "CUDA error: out of memory")
    with Path(LOG).open("wb") as file:
        file.write(marker_line("start", {"format": 1, "id": "search", "part": 0}))
        for _ in range(10**9 // len(block)):
            file.write(block)
    for kind, text in (("rare text", "CUDA error"), ("text on every line", "INFO")):
        assert _count(text) == _grep(text)
        contenders = {
            "`grep -ci`": partial(seconds, partial(_grep, text)),
            "ours": partial(seconds, partial(_count, text)),
        }
        yield ratio(f"Searching a 1 GB log for {kind}", compare(contenders, 5), "`grep -ci`", 3)


def _count(text: str) -> int:
    """The `count` route's function, asked again until the log's end."""
    log, total, after = open_log(LOG), 0, None
    while True:
        answer = line_pages.count(log, line_pages.Query(after, q=text))
        total, after = total + answer["count"], answer["end"]
        if answer["at_end"]:
            return total


def _grep(text: str) -> int:
    return int(subprocess.run(["grep", "-ci", text, LOG], capture_output=True).stdout)
