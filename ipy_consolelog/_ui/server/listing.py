"""Lists records for pages that ask every few seconds, in a home that may hold thousands."""

from __future__ import annotations

import contextlib
import os

from ..._store import paths, status
from ..._store.errors import ConsoleLogError
from ..._store.status import Record, Status

_Version = tuple[str, int, int]


class Listing:
    """A finished record is read again only when its file has changed."""

    def __init__(self) -> None:
        self._settled: dict[_Version, Record] = {}

    def records(self) -> list[Record]:
        """Newest first, but unfinished ones before all others: a long run must stay in sight."""
        found: dict[_Version, Record] = {}
        with contextlib.suppress(OSError), os.scandir(paths.records_folder()) as files:
            for file in files:
                with contextlib.suppress(OSError, ConsoleLogError):
                    log_id, extension = os.path.splitext(file.name)
                    version = (log_id, file.inode(), file.stat().st_mtime_ns)
                    if extension == ".json" and (record := self._load(version)):
                        found[version] = record
        self._settled = {
            version: record
            for version, record in found.items()
            if record.finished and record.status is not Status.LOST  # That is a guess, not stored.
        }
        return sorted(found.values(), key=lambda record: (record.finished, -record.created))

    def _load(self, version: _Version) -> Record | None:
        return self._settled.get(version) or status.load(version[0])
