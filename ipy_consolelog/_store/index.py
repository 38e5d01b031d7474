"""Puts the records in order without reading them all, by a file of what each said when last read.

The file is only a cache. An entry counts while its record's file has the same time and size, so
whoever wrote a record, in any release and on any host, it is seen. The file is replaced whole, and
any reader may do so: if two do it at once, the loser's work is merely done again.
"""

import contextlib
import json
import os
from typing import Any, NamedTuple

from . import paths, status
from .errors import ConsoleLogError
from .files import write_whole

_WORTH_SAVING = 20  # Fewer records are read in less time than a large index is written.


class Indexed(NamedTuple):
    created: float
    id: str
    version: str  # Of the record's file.
    outcome: str  # Empty until its recorder has seen it end: only loading it then tells its status.
    ended: float


def scan() -> list[Indexed]:
    """One for each record, newest first."""
    known = _load()
    found: list[Indexed] = []
    news = 0
    with contextlib.suppress(OSError), os.scandir(paths.records_folder()) as files:
        for file in files:
            log_id, _, extension = file.name.rpartition(".")
            if extension != "json" or not paths.is_id(log_id):
                continue
            try:
                stat = file.stat()
            except OSError:  # It has just been deleted.
                continue
            version = f"{stat.st_mtime_ns}-{stat.st_size}"
            match known.pop(log_id, None):
                case [float(created), str(seen), str(outcome), float(ended)] if seen == version:
                    found.append(Indexed(created, log_id, version, outcome, ended))
                case earlier:
                    found.append(_read(log_id, version, stat.st_mtime))
                    news += bool(found[-1].outcome or not earlier)  # A heartbeat is none.
    found.sort(reverse=True)
    if news + len(known) >= _WORTH_SAVING:
        _save(found)
    return found


def _read(log_id: str, version: str, modified: float) -> Indexed:
    with contextlib.suppress(ConsoleLogError):
        if record := status.load_stored(log_id):
            outcome = record.status.name if record.has_outcome else ""
            return Indexed(float(record.created), log_id, version, outcome, record.last_alive)
    return Indexed(modified, log_id, "", "", modified)  # With no version, it is tried again.


def _load() -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError), open(paths.index_path(), "rb") as file:
        if isinstance(known := json.load(file), dict):
            return known
    return {}


def _save(found: list[Indexed]) -> None:
    known = {log_id: [created, *rest] for created, log_id, *rest in found}
    with contextlib.suppress(OSError):  # Listing is then slower, and no less right.
        write_whole(paths.index_path(), json.dumps(known).encode())
