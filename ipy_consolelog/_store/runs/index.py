"""Sorts the records without reading them all, using an index of what each said when last read.

The index file is only a cache. An entry is valid while its record's file has the same modification
time and size, so a change is seen whichever release or host made it. Any reader may replace the
index, atomically. If two do so at once, the only cost is that one's work is done again later.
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

# Reading fewer records than this takes less time than writing a large index.
_MIN_CHANGES_TO_SAVE = 20

# An `IndexEntry` as the list that JSON gives. Making a named tuple for every record is too slow.
_StoredEntry = list[Any]
_ID, _VERSION, _OUTCOME = 1, 2, 3  # The places of these fields in that list.


class IndexEntry(NamedTuple):
    """A summary of one record: enough to sort it, and to skip it when filtering."""

    created: float
    id: str
    version: int  # A number that changes whenever the record's file does.
    outcome: str  # The final status. Until there is one it is empty, and the record must be loaded.
    ended: float
    is_failure: bool  # This is meaningful only once there is an outcome.


def scan() -> Iterator[IndexEntry]:
    """An entry for each record, newest first. Only records that have changed are read."""
    versions, cached = _file_versions(), _load()
    valid = [entry for entry in cached if versions.get(entry[_ID]) == entry[_VERSION]]
    changed_ids = filter(paths.is_id, versions.keys() - {entry[_ID] for entry in valid})
    fresh = [list(_read_entry(log_id, versions[log_id])) for log_id in changed_ids]
    entries = sorted(valid + fresh, reverse=True)
    # The record of an unfinished run changes with every heartbeat, so those changes do not count.
    added_or_deleted = abs(len(entries) - len(cached))
    newly_finished = sum(bool(entry[_OUTCOME]) for entry in fresh)
    if added_or_deleted + newly_finished >= _MIN_CHANGES_TO_SAVE:
        _save(entries)
    return map(IndexEntry._make, entries)


def _file_versions() -> dict[str, int]:
    """The version of each record's file, by id."""
    versions = {}
    with contextlib.suppress(OSError), os.scandir(paths.records_folder()) as files:
        for file in files:
            if file.name.endswith(".json"):
                try:
                    stat = file.stat()
                except OSError:  # The file has just been deleted.
                    continue
                versions[file.name.removesuffix(".json")] = stat.st_mtime_ns + stat.st_size
    return versions


def _read_entry(log_id: str, version: int) -> IndexEntry:
    with contextlib.suppress(ConsoleLogError):
        if record := records.load_stored(log_id):
            outcome = record.status.name if record.has_outcome else ""
            return IndexEntry(
                record.created, log_id, version, outcome, record.last_alive, is_failure(record)
            )
    # An unreadable record counts as being as old as its file. No file has the version -1, so the
    # next scan reads it again.
    return IndexEntry(version / 1e9, log_id, -1, "", 0, False)


def _load() -> list[_StoredEntry]:
    """The cached entries. There are none if the index is missing, damaged or in another format."""
    with contextlib.suppress(OSError), open(paths.index_path(), "rb") as file:
        header, data = file.readline(), file.read()
        if header == _header(data):
            entries: list[_StoredEntry] = json.loads(data)
            return entries
    return []


def _save(entries: list[_StoredEntry]) -> None:
    data = json.dumps(entries).encode()
    with contextlib.suppress(OSError):  # Without an index, listing is slower but still right.
        write_whole(paths.index_path(), _header(data) + data)


def _header(data: bytes) -> bytes:
    """The index's first line. Checking its checksum is much faster than validating each entry."""
    return b"format=2 crc32=%d\n" % zlib.crc32(data)
