"""Counting the matches in a 1 GB log, as the viewer's search does."""

import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ipy_consolelog._journal.writer import marker_line
from ipy_consolelog._store.lines import format_lines
from ipy_consolelog._store.reader import open_reader

from .jobs import LINE
from .method import Row, compare, ratio, seconds

LOG = "console_search.log"


def measure() -> Iterator[Row]:
    block = format_lines(time.time(), "out", "|", LINE * 7300 + "CUDA error: out of memory")
    with Path(LOG).open("wb") as file:
        file.write(marker_line("start", {"format": 1, "id": "search", "part": 0}))
        for _ in range(10**9 // len(block)):
            file.write(block)
    count = open_reader(LOG).count
    for kind, text in (("rare text", "CUDA error"), ("text on every line", "INFO")):
        assert count(text) == _grep(text)
        contenders = {
            "`grep -c`": partial(seconds, partial(_grep, text)),
            "ours": partial(seconds, partial(count, text)),
        }
        yield ratio(f"Searching a 1 GB log for {kind}", compare(contenders, 5), "`grep -c`", 3)


def _grep(text: str) -> int:
    return int(subprocess.run(["grep", "-c", text, LOG], capture_output=True).stdout)
