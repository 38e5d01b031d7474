"""The name and the contents of a log that the user downloads."""

import itertools
import os
import re
import time
from collections.abc import Iterator

from ..._store.errors import ConsoleLogError
from ..._store.queries.log import Log
from ..._store.runs.completeness import why_incomplete
from ..._store.runs.renames import notebook_of

# A file's name may have 255 bytes. Even at four bytes a character, the date still fits after these.
_MAX_NAME_CHARS = 50


def file_name(log: Log) -> str:
    """Name a download after its run and start time, such as bert_2026-03-02_18-04-11.log."""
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
    """Return the bytes of all the log's parts, a piece at a time.

    If the log has been deleted, this raises at once. An empty download would look like a run that
    printed nothing.
    """
    record = log._record()
    stored = log._reader().chunks()
    first = next(stored, b"")
    if not first and record and (reason := why_incomplete(record)):
        raise ConsoleLogError(reason)
    if not first and not record and not log.path.exists():
        raise ConsoleLogError(f"There is no file {log.path}.")
    return itertools.chain([first], stored)
