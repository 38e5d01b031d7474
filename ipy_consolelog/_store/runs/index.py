"""Puts the records in order without reading them all, by a file of what each said when last read.

The file is only a cache. An entry counts while its record's file has the same time and size, so
whoever wrote a record, in any release and on any host, it is seen. The file is replaced whole, and
any reader may do so: if two do it at once, the loser's work is merely done again.
"""

import contextlib
import json
import os
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import paths
from ..errors import ConsoleLogError
from ..files import write_whole
from . import records
from .failures import is_failure

_WORTH_SAVING = 20  # Fewer records are read in less time than a large index is written.

_Row = list[Any]  # The fields of an `Indexed`, which takes too long to make for every record.


class Indexed(NamedTuple):
    """What the index knows of one record: enough to sort it, and to skip it when filtering."""

    created: float
    id: str
    version: int  # Of the record's file.
    outcome: str  # Empty until its recorder has seen it end: only loading it then tells its status.
    ended: float
    is_failure: bool  # Meaningful only once there is an outcome.


def scan() -> Iterator[Indexed]:
    """One for each record, newest first."""
    versions, known = _versions(), _load()
    rows = [row for row in known if versions.get(row[1]) == row[2]]
    changed = filter(paths.is_id, versions.keys() - {row[1] for row in rows})
    fresh = [list(_read(log_id, versions[log_id])) for log_id in changed]
    # A running log's record changes with every heartbeat, which is no news.
    news = abs(len(rows) + len(fresh) - len(known)) + sum(bool(row[3]) for row in fresh)
    rows = sorted(rows + fresh, reverse=True)
    if news >= _WORTH_SAVING:
        _save(rows)
    return map(Indexed._make, rows)


def _versions() -> dict[str, int]:
    versions = {}
    with contextlib.suppress(OSError), os.scandir(paths.records_folder()) as files:
        for file in files:
            if file.name.endswith(".json"):
                try:
                    stat = file.stat()
                except OSError:  # It has just been deleted.
                    continue
                versions[file.name[:-5]] = stat.st_mtime_ns + stat.st_size
    return versions


def _read(log_id: str, version: int) -> Indexed:
    with contextlib.suppress(ConsoleLogError):
        if record := records.load_stored(log_id):
            outcome = record.status.name if record.has_outcome else ""
            return Indexed(
                record.created, log_id, version, outcome, record.last_alive, is_failure(record)
            )
    # An unreadable record counts as being as old as its file. No file has the version -1, so the
    # next scan reads it again.
    return Indexed(version / 1e9, log_id, -1, "", 0, False)


def _load() -> list[_Row]:
    with contextlib.suppress(OSError), open(paths.index_path(), "rb") as file:
        if file.readline() == _head(data := file.read()):
            rows: list[_Row] = json.loads(data)
            return rows
    return []


def _save(rows: list[_Row]) -> None:
    data = json.dumps(rows).encode()
    with contextlib.suppress(OSError):  # Listing is then slower, and no less right.
        write_whole(paths.index_path(), _head(data) + data)


def _head(data: bytes) -> bytes:
    """One sum is checked far sooner than every row."""
    return b"format=2 crc32=%d\n" % zlib.crc32(data)
