"""Reads a job's self-report: a file that a job writes about itself, if submitted from here.

The job writes one line as it starts, and another with its exit code. `script` arranges that.
"""

import os
import re
from typing import NamedTuple

from .files import open_fresh


class SelfReport(NamedTuple):
    """What the job's latest attempt has written. `written` is the time of its last line."""

    restarts: int
    number: str
    host: str
    exit_code: int | None
    written: float
    sluid: str = ""


def read_report(path: str, task: str) -> SelfReport | None:
    """The self-report of a job or task, or None if it has not written one.

    All tasks of an array have the same `path`. It is empty for a job that was submitted elsewhere.
    """
    if not path:
        return None
    try:
        with open_fresh(f"{path}_{task}" if task else path) as file:
            text, written = os.fsdecode(file.read(1000)), os.fstat(file.fileno()).st_mtime
    except OSError:
        return None
    if found := re.match(r"(\d+) (\d+) (\S*) ?(\S*)\n(?:(-?\d+)\n)?", text):
        code = int(found[5]) if found[5] else None
        return SelfReport(int(found[1]), found[2], found[3], code, written, found[4])
    return None
