"""The public face of a log. Every kernel imports this, so the reader is imported on first use."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from . import paths, status
from .errors import ConsoleLogError
from .lines import parse_marker
from .status import Record, Status
from .viewable import Viewable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Iterator
    from datetime import datetime

    from .reader import Reader


@dataclass(frozen=True, slots=True)
class Line:
    """One line of a log."""

    text: str
    """Without colours or a line end."""
    kind: str
    """`out`, `err`, `res`, `exc`, `in`, or `log` where something was lost or died."""
    time: datetime | None
    """When it was printed. None in another program's file."""
    cursor: str
    """Pass this to `follow` to go on after this line."""


class Log(Viewable):
    """A session's or job's log, or any text file. Get one from `open_log` or `list_logs`.

    Reading gives what was printed, and a line of kind `log` wherever output was lost or the
    process died. `inputs=True` adds the source of each cell.
    """

    def __init__(self, path: str, id: str | None = None) -> None:
        self._path = os.path.abspath(path)
        self._id = id
        self._had_record = False

    @property
    def id(self) -> str | None:
        """The id of the session or job. None for another program's file."""
        return self._id

    @property
    def path(self) -> Path:
        """The file, or the first one if the log has rotated. It may not exist yet."""
        return Path(self._path)

    def __repr__(self) -> str:
        return f"<Log {self._id} {self._path}>" if self._id else f"<Log {self._path}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Log) and other._path == self._path

    def __hash__(self) -> int:
        return hash(self._path)

    def status(self) -> Status:
        """The state of whatever writes the log. `LOST` if we cannot know, as for a foreign file."""
        record = self._record()
        return record.status if record else Status.LOST

    def read(self, *, inputs: bool = False) -> str:
        """The whole log so far, with a line feed after each line."""
        from . import line_stream

        return line_stream.read_text(self, inputs)

    def tail(self, n: int = 10, *, inputs: bool = False) -> list[Line]:
        """The last `n` lines, unfinished ones included. Takes as long for any size of log."""
        from . import line_stream

        if not isinstance(n, int) or n < 0:
            raise ConsoleLogError(f"Cannot give the last {n!r} lines. Ask for 0 or more.")
        return line_stream.tail(self, n, inputs)

    def follow(self, *, cursor: str | None = None, inputs: bool = False) -> Iterator[Line]:
        """Each line from the start, or after `cursor`, as it is finished.

        Ends when the job or session has ended and the log is drained: never, for a foreign file.
        """
        from . import line_stream

        return line_stream.follow(self, cursor, inputs)

    def afollow(self, *, cursor: str | None = None, inputs: bool = False) -> AsyncIterator[Line]:
        """As `follow`, for `async for`. It never blocks the event loop."""
        from . import line_stream

        return line_stream.afollow(self, cursor, inputs)

    def _reader(self) -> Reader:
        from .reader import open_reader

        return open_reader(self._path)

    def _require_file(self) -> None:
        """Ours read as empty until they exist. Any other missing file is a mistake."""
        if self._id is None and not self._reader().exists():
            raise ConsoleLogError(
                f"There is no file {self._path}. Check the path, or follow it to wait for it."
            )

    def _record(self) -> Record | None:
        """The status record or, failing that, what the log's own lines say of how it ended."""
        if self._id is None:  # The file may have appeared since it was opened.
            self._id = _id_in(self._reader().start_fields())
        if self._id is None:
            return None
        try:
            record = status.load(self._id)
        except ConsoleLogError:
            record = None  # A damaged record must not hide the log.
        # A copy of a log, or an old log whose id was used again, is not this record's.
        if record and _is_same_file(record.path, self._path):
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


def open_log(id_or_path: str | os.PathLike[str]) -> Log:
    """Open a session's or job's log by its id, or any text file by its path.

    A file need not exist yet, so that it can be followed from its start.
    """
    if not isinstance(id_or_path, str | os.PathLike):
        raise ConsoleLogError(f"{id_or_path!r:.80} is not an id or a path. For a job, use job.log.")
    name = os.fspath(id_or_path)
    if isinstance(id_or_path, str):
        if paths.is_id(name) and (record := status.load_stored(name)):
            return Log(record.path, record.id)
        if not (os.path.lexists(name) or "." in name or os.path.dirname(name)):
            raise ConsoleLogError(
                f"There is no log with the id {name!r}, and no such file. "
                "`jupyter consolelog list` shows the ids."
            )
    path = os.path.abspath(os.path.expanduser(name))
    fields = Log(path)._reader().start_fields()
    if fields and fields.get("part", "").isdecimal():
        # Any part opens the whole log.
        suffix = paths.part_path("", int(fields["part"]))
        if suffix and path.endswith(suffix):
            path = path.removesuffix(suffix) + ".log"
    return Log(path, _id_in(fields))


def list_logs() -> list[Log]:
    """The logs of this user's sessions and jobs, newest first."""
    return [Log(record.path, record.id) for record in status.load_all()]


def _id_in(start_fields: dict[str, str] | None) -> str | None:
    log_id = (start_fields or {}).get("id", "")
    return log_id if paths.is_id(log_id) else None


def _is_same_file(one: str, other: str) -> bool:
    return one == other or os.path.realpath(one) == os.path.realpath(other)
