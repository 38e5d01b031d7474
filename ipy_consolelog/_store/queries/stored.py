"""Pairs a log's files with its record, or with what its markers say if it has no record."""

from __future__ import annotations

import contextlib
import os

from .. import paths
from ..errors import ConsoleLogError
from ..runs import liveness
from ..runs.records import Record, Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..logs.reader import Reader


class StoredLog:
    """The private base of `Log`: the path of a log, and the way to its reader and its record.

    `follow` and `tail` need only this much, so they need not import `log`, which imports them.
    """

    def __init__(self, path: str, id: str | None = None) -> None:
        self._path = os.path.abspath(path)
        self._id = id
        self._had_record = False

    def _reader(self) -> Reader:
        from ..logs.reader import Reader

        return Reader(self._path)

    def _record(self) -> Record | None:
        """The log's current record. None for a foreign file, and if nothing tells its status."""
        if self._id is None:  # The file may have appeared since it was opened.
            self._id = id_in_start_fields(self._reader().start_fields())
        if self._id is None:
            return None
        with contextlib.suppress(ConsoleLogError):  # A damaged record must not hide the log.
            record = liveness.load(self._id)
            if record and (matching := self._record_if_for_this_file(record)):
                self._had_record = True
                return matching
        return self._record_from_markers(self._id)

    def _record_if_for_this_file(self, record: Record) -> Record | None:
        """The record, if it describes this file, which may have been moved.

        None if this file is a copy of the record's log, or an old log whose id was used again.
        """
        if _is_same_file(record.path, self._path):
            return record
        if os.path.basename(record.path) != os.path.basename(self._path):
            return None
        if not os.path.exists(self._path):
            # The log's folder was renamed, and the record already has the new path.
            self._path = record.path
            return record
        has_moved_here = record.has_outcome and not os.path.exists(record.path)
        return record.replace(path=self._path) if has_moved_here else None

    def _record_from_markers(self, log_id: str) -> Record | None:
        """A substitute for a missing record, made from the log's own markers."""
        from ..runs.last_marker import with_outcome_from_log

        unknown = Record(log_id, path=self._path, status=Status.LOST)
        if record := with_outcome_from_log(unknown):
            run_type = "job" if "job" in (self._reader().start_fields() or {}) else "session"
            # The start time is unknown, so an end time would make views show a wrong duration.
            return record.replace(type=run_type, last_output=record.ended, ended=None)
        unknown.message = "Its status record was deleted, so the outcome is unknown."
        return unknown if self._had_record else None


def id_in_start_fields(start_fields: dict[str, str] | None) -> str | None:
    """The run's id in the fields of a `start` marker, if they have a valid one."""
    log_id = (start_fields or {}).get("id", "")
    return log_id if paths.is_id(log_id) else None


def _is_same_file(one: str, other: str) -> bool:
    return one == other or os.path.realpath(one) == os.path.realpath(other)
