"""A log as a file to save."""

import itertools
import os
import re
import time
from collections.abc import Iterator

from ..._store.errors import ConsoleLogError
from ..._store.queries.log import Log
from ..._store.runs.completeness import why_incomplete
from ..._store.runs.renames import notebook_of

_MAX_NAME_CHARS = 50  # At four bytes each, this leaves room for the date in a file's name.


def file_name(log: Log) -> str:
    """By run and date, such as bert_2026-03-02_18-04-11.log."""
    record = log._record()
    if record is None or not record.runner:
        return log.path.name
    name = notebook_of(record) or record.name
    if record.runner == "kernel":
        words = [os.path.basename(name).removesuffix(".ipynb")]
    else:
        words = [os.path.basename(word) for word in name.split()]
    run = "-".join(re.findall(r"\w[\w.]*", " ".join(words)))[:_MAX_NAME_CHARS] or record.id
    return f"{run}_{time.strftime('%Y-%m-%d_%H-%M-%S', time.localtime(record.created))}.log"


def chunks(log: Log) -> Iterator[bytes]:
    """Refuses at once a log that has gone, which would pass for one that printed nothing."""
    record = log._record()
    stored = log._reader().chunks()
    first = next(stored, b"")
    if not first and record and (why := why_incomplete(record)):
        raise ConsoleLogError(why)
    if not first and not record and not log.path.exists():
        raise ConsoleLogError(f"There is no file {log.path}.")
    return itertools.chain([first], stored)
