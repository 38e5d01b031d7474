"""What a job that we submitted writes of itself: one line as it starts, and then its exit code."""

import os
import re
from typing import NamedTuple

from .files import open_fresh


class Report(NamedTuple):
    restarts: int
    number: str
    host: str
    exit_code: int | None
    written: float


def read_report(path: str, task: str) -> Report | None:
    """The tasks of an array share a `path`. Someone else's job has none."""
    if not path:
        return None
    try:
        with open_fresh(f"{path}_{task}" if task else path) as file:
            text, written = os.fsdecode(file.read(1000)), os.fstat(file.fileno()).st_mtime
    except OSError:
        return None
    if found := re.match(r"(\d+) (\d+) (\S*)\n(?:(-?\d+)\n)?", text):
        code = int(found[4]) if found[4] else None
        return Report(int(found[1]), found[2], found[3], code, written)
    return None
