"""A log on disk, and where its status comes from: its record or, failing that, its own lines."""

from __future__ import annotations

import contextlib
import os

from . import paths, status
from .errors import ConsoleLogError
from .lines import parse_marker
from .status import Record, Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .reader import Reader


class StoredLog:
    """The private half of `Log`, which is all that the follower needs of it."""

    def __init__(self, path: str, id: str | None = None) -> None:
        self._path = os.path.abspath(path)
        self._id = id
        self._had_record = False

    def _reader(self) -> Reader:
        from .reader import Reader

        return Reader(self._path)

    def _record(self) -> Record | None:
        """None for a foreign file, and for one of ours that cannot tell how it ended."""
        if self._id is None:  # The file may have appeared since it was opened.
            self._id = id_in(self._reader().start_fields())
        if self._id is None:
            return None
        with contextlib.suppress(ConsoleLogError):  # A damaged record must not hide the log.
            # A copy of a log, or an old log whose id was used again, is not this record's.
            if (record := status.load(self._id)) and _is_same_file(record.path, self._path):
                self._had_record = True
                return record
        return self._record_from_markers(self._id)

    def _record_from_markers(self, log_id: str) -> Record | None:
        record = Record(log_id, path=self._path, status=Status.LOST)
        reader = self._reader()
        # Not just the last line: a background child may print after the end.
        for entry in reversed(reader.read_before(None, 200).entries):
            keyword, fields = parse_marker(entry.text) if entry.kind == "log" else ("", {})
            if keyword in ("end", "died"):
                usual = Status.SUCCEEDED if keyword == "end" else Status.FAILED
                record.status = Status.__members__.get(fields.get("status", "").upper(), usual)
                record.message = fields.get("reason", "")
                record.type = "job" if "job" in (reader.start_fields() or {}) else "session"
                with contextlib.suppress(KeyError, ValueError):
                    record.exit_code = int(fields["exit_code"])
                return record
        record.message = "Its status record was deleted, so the outcome is unknown."
        return record if self._had_record else None


def id_in(start_fields: dict[str, str] | None) -> str | None:
    log_id = (start_fields or {}).get("id", "")
    return log_id if paths.is_id(log_id) else None


def _is_same_file(one: str, other: str) -> bool:
    return one == other or os.path.realpath(one) == os.path.realpath(other)
