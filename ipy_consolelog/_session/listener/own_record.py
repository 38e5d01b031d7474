"""Notices that a kernel records itself, although it seemed to lack the package.

Its Python may have been out of sight or too slow to ask, or the user may have installed the package
in mid-session. Every release stores a record with the kernel's id, so that is what is looked for.
"""

import contextlib
import os

from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.runs import records


class OwnRecordSearch:
    """A repeated search for a record that one start of a kernel has made. Each is read once."""

    def __init__(self, kernel_id: str, started_at: float) -> None:
        self._kernel_id = kernel_id
        self._started_at = started_at
        self._ruled_out: set[str] = set()

    def finds_one(self, *, made_before: float) -> bool:
        with contextlib.suppress(OSError), os.scandir(paths.records_folder()) as files:
            for file in files:
                if file.name.endswith(".json") and file.name not in self._ruled_out:
                    created = self._created_if_own(file)
                    if created is None:
                        self._ruled_out.add(file.name)
                    elif created <= made_before:
                        return True
        return False

    def _created_if_own(self, file: os.DirEntry[str]) -> float | None:
        with contextlib.suppress(OSError, ConsoleLogError):
            # Thousands of old records need not be read. The margin is for a file server's clock.
            if file.stat().st_mtime < self._started_at - 3600:
                return None
            record = records.load_stored(file.name.removesuffix(".json"))
            if record and record.kernel_id == self._kernel_id and not record.is_recorded_by_server:
                return record.created if record.created >= self._started_at else None
        return None
