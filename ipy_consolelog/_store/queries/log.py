"""The public API for reading logs: `Log`, `Line`, `open_log` and `list_logs`.

Every kernel imports this module as it starts, so the log reader is imported only on first use.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from .. import paths
from ..errors import ConsoleLogError
from ..runs import records
from ..runs.records import Status
from .stored import StoredLog, id_in_start_fields
from .viewable import Viewable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Iterator
    from datetime import datetime
    from typing import Any

    from ..logs.entries import Entry
    from .follow import Update

_LINES_PER_TURN = 200  # How many lines `afollow` gives before other tasks get a turn.


@dataclass(frozen=True, slots=True)
class Line:
    """One line of a log."""

    text: str
    """The text, without colours or a line end."""
    kind: str
    """`out`, `err`, `res`, `exc`, `in`, or `log` where something was lost or died."""
    time: datetime | None
    """When it was printed. None in another program's file."""
    cursor: str
    """Pass this to `follow` to go on after this line."""


class Log(StoredLog, Viewable):
    """A session's or job's log, or any text file. Get one from `open_log` or `list_logs`.

    Reading gives what was printed, and a line of kind `log` wherever output was lost or the
    process died. `inputs=True` adds the source of each cell. Reading an incomplete log also gives
    one warning, through `logging`.
    """

    @property
    def id(self) -> str | None:
        """The id of the session or job. None for another program's file."""
        return self._id

    @property
    def name(self) -> str:
        """Its notebook, script or command, or the name that its job was given; else its file's."""
        record = self._record()
        return (record and record.name) or os.path.basename(self._path)

    @property
    def path(self) -> Path:
        """The file, or the first one if the log has rotated. It may not exist yet."""
        if self._id and not os.path.exists(self._path):
            self._record()  # This updates `_path` if the log's folder has been renamed.
        return Path(self._path)

    def __repr__(self) -> str:
        return f"<Log {self._id} {self._path}>" if self._id else f"<Log {self._path}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Log) and other.path == self.path

    def __hash__(self) -> int:
        return hash(os.path.basename(self._path))  # The folder may change, but a hash must not.

    def status(self) -> Status:
        """The state of the log's run. `LOST` if that is unknown, as for another program's file."""
        record = self._record()
        return record.status if record else Status.LOST

    def info(self) -> dict[str, Any]:
        """What `status --json` gives. Its `incomplete` says why the log lacks something."""
        from ..runs.info import info

        return info(self._record(), self._path)

    def read(self, *, inputs: bool = False) -> str:
        """The whole log so far, with a line feed after each line."""
        from .tail import text_so_far

        text = text_so_far(self, inputs)
        return text + "".join(f"{line.text}\n" for line in _incompleteness_lines(self._record()))

    def tail(self, n: int = 10, *, inputs: bool = False) -> list[Line]:
        """The last `n` lines, unfinished ones included. Takes as long for any size of log."""
        from ..logs.entries import LOG_START
        from .tail import last_lines

        if not isinstance(n, int) or n < 0:
            raise ConsoleLogError(f"Cannot give the last {n!r} lines. Ask for 0 or more.")
        lines = list(_to_lines(last_lines(self, n, inputs)))
        lines += _incompleteness_lines(self._record(), lines[-1].cursor if lines else LOG_START)
        return lines[max(0, len(lines) - n) :]

    def follow(self, *, cursor: str | None = None, inputs: bool = False) -> Iterator[Line]:
        """Each line from the start, or after `cursor`, as it is finished.

        This ends once the job or session has ended and its last line has been given. For another
        program's file, it never ends.
        """
        from .follow import Follower

        for update in Follower(self, cursor, inputs=inputs):
            yield from _lines_of_update(update)

    async def afollow(
        self, *, cursor: str | None = None, inputs: bool = False
    ) -> AsyncIterator[Line]:
        """As `follow`, for `async for`. It never blocks the event loop."""
        import asyncio

        from .follow import Follower

        follower = Follower(self, cursor, inputs=inputs)
        while True:
            # A poll is short and closes what it opens, so cancelling this leaks nothing.
            update = await asyncio.to_thread(follower.poll)
            for number, line in enumerate(_lines_of_update(update), 1):
                yield line
                if number % _LINES_PER_TURN == 0:
                    await asyncio.sleep(0)
            if update.done:
                return
            await asyncio.sleep(follower.delay)


def _to_lines(entries: list[Entry]) -> Iterator[Line]:
    from ..logs.entries import parse_time, plain_text

    for entry in entries:
        yield Line(plain_text(entry), entry.kind, parse_time(entry.time), entry.cursor)


def _lines_of_update(update: Update) -> Iterator[Line]:
    """An update's lines, and after the last update, lines that say what the log lacks."""
    if update.notice:
        _warn(update.notice)
    yield from _to_lines(update.lines)
    if update.done:
        yield from _incompleteness_lines(update.record, update.page.end)
    if update.done and update.record and update.record.status is Status.LOST:
        yield Line(f"[consolelog: lost] {update.record.message}", "log", None, update.page.end)


def _incompleteness_lines(record: records.Record | None, cursor: str = "") -> Iterator[Line]:
    """Warn if the log is incomplete, and give a line for what no marker in it reports."""
    from ..runs.completeness import why_cut_short, why_incomplete

    if record and (why := why_incomplete(record)):
        _warn_once(f"The log of {record.id} is incomplete. {why}")
        if cut := why_cut_short(record):
            yield Line(f"[consolelog: incomplete] {cut}", "log", None, cursor)


def _warn(message: str) -> None:
    import logging

    logging.getLogger("ipy_consolelog").warning("consolelog: %s", message)


_warn_once = lru_cache(maxsize=256)(_warn)


def open_log(id_or_path: str | os.PathLike[str]) -> Log:
    """Open a session's or job's log by its id, or any text file by its path.

    A file need not exist yet, so that it can be followed from its start.
    """
    if not isinstance(id_or_path, str | os.PathLike):
        raise ConsoleLogError(f"{id_or_path!r:.80} is not an id or a path. For a job, use job.log.")
    name = os.fspath(id_or_path)
    if isinstance(id_or_path, str):
        if paths.is_id(name) and (record := records.load_stored(name)):
            return Log(record.path, record.id)
        if not (os.path.lexists(name) or "." in name or os.path.dirname(name)):
            from ..runs.aliases import looks_like_alias

            if looks_like_alias(name):
                raise ConsoleLogError(
                    f"{name!r} is no log's id. If it names a job, use get_job({name!r}).log."
                )
            raise ConsoleLogError(
                f"There is no log with the id {name!r}, and no such file. "
                "`jupyter consolelog list` shows the ids."
            )
    path = os.path.abspath(os.path.expanduser(name))
    fields = Log(path)._reader().start_fields()
    if fields and fields.get("part", "").isdecimal():
        # The path of any part opens the whole log.
        suffix = paths.part_path("", int(fields["part"]))
        if suffix and path.endswith(suffix):
            path = path.removesuffix(suffix) + ".log"
    if not fields and paths.is_log_name(path):
        # The file was emptied or deleted, so only the records can tell its id.
        from .listing import newest_first

        return Log(path, next((each.id for each in newest_first() if each.path == path), None))
    return Log(path, id_in_start_fields(fields))


def list_logs() -> list[Log]:
    """The logs of this user's sessions and jobs, newest first."""
    from .listing import load_all

    records = load_all()
    for damaged in (each for each in records if each.is_damaged):
        _warn_once(damaged.message)
    return [Log(each.path, each.id) for each in records if not each.is_damaged]
