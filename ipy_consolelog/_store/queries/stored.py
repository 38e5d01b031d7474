"""A log on disk, and where its status comes from: its record or, failing that, its own lines."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace

from .. import paths
from ..errors import ConsoleLogError
from ..runs import liveness
from ..runs.records import Record, Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..logs.reader import Reader


class StoredLog:
    """The private half of `Log`, which is all that the follower needs of it."""

    def __init__(self, path: str, id: str | None = None) -> None:
        self._path = os.path.abspath(path)
        self._id = id
        self._had_record = False

    def _reader(self) -> Reader:
        from ..logs.reader import Reader

        return Reader(self._path)

    def _record(self) -> Record | None:
        """None for a foreign file, and for one of ours that cannot tell how it ended."""
        if self._id is None:  # The file may have appeared since it was opened.
            self._id = id_in(self._reader().start_fields())
        if self._id is None:
            return None
        with contextlib.suppress(ConsoleLogError):  # A damaged record must not hide the log.
            if (record := liveness.load(self._id)) and (own := self._as_own(record)):
                self._had_record = True
                return own
        return self._record_from_markers(self._id)

    def _as_own(self, record: Record) -> Record | None:
        """None for a copy of the record's log, and for an old log whose id was used again."""
        if _is_same_file(record.path, self._path):
            return record
        if os.path.basename(record.path) != os.path.basename(self._path):
            return None
        if not os.path.exists(self._path):  # Its folder was renamed, and the record has followed.
            self._path = record.path
            return record
        has_moved_here = record.has_outcome and not os.path.exists(record.path)
        return replace(record, path=self._path) if has_moved_here else None

    def _record_from_markers(self, log_id: str) -> Record | None:
        from ..runs.last_marker import ended_by_its_log

        unknown = Record(log_id, path=self._path, status=Status.LOST)
        if record := ended_by_its_log(unknown):
            kind = "job" if "job" in (self._reader().start_fields() or {}) else "session"
            # Without its start, it has no duration.
            return replace(record, type=kind, last_output=record.ended, ended=None)
        unknown.message = "Its status record was deleted, so the outcome is unknown."
        return unknown if self._had_record else None


def id_in(start_fields: dict[str, str] | None) -> str | None:
    log_id = (start_fields or {}).get("id", "")
    return log_id if paths.is_id(log_id) else None


def _is_same_file(one: str, other: str) -> bool:
    return one == other or os.path.realpath(one) == os.path.realpath(other)
