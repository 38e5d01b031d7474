"""Follows a log: polls it until its run has ended and its last line has been read.

Each poll reads the record before the log. So if the record says that the run has ended, the read
that follows sees everything that the run wrote.

The live lines are those that are still unfinished, such as a progress bar. A running recorder keeps
them in its record. If it has gone, the snapshots in the log are all that is left of them.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..line_format import FINISHED, SNAPSHOT, format_time
from ..logs.entries import Entry, EntryPage, LineAssembler, parse_time, visible_entries
from ..logs.part import Position
from ..logs.reader import Reader
from ..runs.info import waiting_for
from ..runs.records import Record, Status
from ..terminal.colors import strip_color
from .stored import StoredLog

_PAGE_LINES = 5000
# The seconds between polls. The delay grows with the time for which the log has not changed.
_MIN_DELAY = 0.005
_MAX_DELAY_WHILE_ACTIVE = 0.02
_MAX_DELAY_WHILE_QUIET = 0.1
_QUIET_SECONDS = 10.0  # A log counts as quiet after this long without a change.
_SNAPSHOT_LOOKBACK_LINES = 200


@dataclass(frozen=True)
class Update:
    """The result of one poll of a log."""

    record: Record | None  # None for a foreign file.
    page: EntryPage
    lines: list[Entry]  # The lines that this poll finished. If `done`, the unfinished ones too.
    notice: str | None  # What the run waits for, or what is wrong. Each notice is given once.
    done: bool  # Whether this is the last update. `record.status` then says how the run ended.


def live_lines_of(record: Record, cursor: str = "") -> list[Entry]:
    """The live lines in a record, as entries."""
    return [
        Entry(line["kind"], SNAPSHOT, format_time(line["time"]), line["text"], cursor)
        for line in ([] if record.has_outcome else record.live)
    ]


def _read_with_record(
    log: StoredLog, read: Callable[[Reader], EntryPage]
) -> tuple[Record | None, EntryPage, list[Entry] | None]:
    """The record, a page of lines, and the live lines, or None if only snapshots have those."""
    record = log._record()
    page = read(log._reader())
    if page.unfinished:
        texts = page.unfinished.text.split("\n")
        return record, page, [page.unfinished._replace(text=text) for text in texts]
    live = live_lines_of(record, page.end) if record else []
    has_no_recorder = record is None or record.status is Status.LOST
    if has_no_recorder and page.at_end and not live:
        return record, page, None
    return record, page, live


def poll_once(
    log: StoredLog, read: Callable[[Reader], EntryPage], *, forwards: bool
) -> tuple[Record | None, EntryPage, list[Entry]]:
    """One poll for a view that keeps its own cursor: the record, a page of lines, and live lines.

    `forwards` says whether `read` reads towards the end of the log.
    """
    record, page, live = _read_with_record(log, read)
    if live is None:
        assembler = LineAssembler()
        assembler.feed(log._reader().read_before(page.end, _SNAPSHOT_LOOKBACK_LINES).entries)
        live = assembler.unfinished(None)
    elif forwards and record and not record.finished:
        live = [line for line in live if not _has_finished_form(line, page.entries)]
    return record, page, live


class Follower:
    """Follows one log from a cursor.

    Call `poll`, wait for `delay` seconds, and repeat until an update is `done`. Iterating does just
    that. With `merge`, an entry may hold many lines, and has no time. With `pages_only`, updates
    have no `lines`, so that the pieces of a huge line are never joined in memory. With `cells`, the
    lines include the markers of cells.
    """

    def __init__(
        self,
        log: StoredLog,
        cursor: str | None = None,
        limit: int = _PAGE_LINES,
        *,
        inputs: bool = True,
        cells: bool = False,
        merge: bool = False,
        pages_only: bool = False,
    ) -> None:
        self.delay = 0.0
        self._log = log
        self._cursor = cursor
        self._limit = limit
        self._merge = merge
        self._inputs = inputs
        self._cells = cells
        self._pages_only = pages_only
        self._assembler = LineAssembler(cursor)
        self._notice = ""
        self._last_lines: list[Entry] = []
        self._live: list[Entry] | None = None
        self._has_caught_up = False
        self._last_change = time.monotonic()

    def __iter__(self) -> Iterator[Update]:
        while True:
            update = self.poll()
            yield update
            if update.done:
                return
            time.sleep(self.delay)

    def catch_up(self) -> Iterator[Update]:
        """The updates up to the log's present end. They stop even if the log grows faster."""
        self._log._record()  # This updates the log's path if its folder has been renamed.
        reader = self._log._reader()
        last_part = Position.parse(reader.read_before(None, 0).end).part
        past_present_end = Position(last_part, reader.size() + 1)
        while True:
            update = self.poll()
            yield update
            if update.page.at_end or Position.parse(update.page.end) >= past_present_end:
                return

    def poll(self) -> Update:
        """Read what is new, without waiting, and set `delay`."""
        poll_start = time.monotonic()
        record, page, live = _read_with_record(self._log, self._read_next_page)
        done = page.at_end and record is not None and record.finished
        notice = self._current_notice(record, page)
        is_new_notice = notice not in ("", self._notice)
        if page.entries:
            self._last_lines = []
        if live and page.at_end and not page.unfinished:
            # The last lines are read again, since `page` may be empty, or merged and without times.
            if not self._last_lines:
                self._last_lines = self._log._reader().read_before(page.end, 20).entries
            live = [line for line in live if not _has_later_line(line, self._last_lines)]
        if page.entries or live != self._live:
            self._last_change = poll_start
        self._cursor, self._live, self._notice = page.end, live, notice
        lines = [] if self._pages_only else self._assembler.feed(page.entries)
        if done:
            lines += self._assembler.unfinished(live)
        self._has_caught_up = page.at_end and not done
        self.delay = self._next_delay(page, poll_start)
        lines = visible_entries(lines, self._inputs, cells=self._cells)
        return Update(record, page, lines, notice if is_new_notice else None, done)

    def unfinished(self) -> list[Entry]:
        """The live lines as of the last poll. Empty unless that reached the end of the log."""
        lines = self._assembler.unfinished(self._live) if self._has_caught_up else []
        return visible_entries(lines, self._inputs)

    def _read_next_page(self, reader: Reader) -> EntryPage:
        return reader.read_after(self._cursor, self._limit, merge=self._merge)

    def _current_notice(self, record: Record | None, page: EntryPage) -> str:
        if record and record.is_draining:
            return record.unwritten
        if record:
            return "" if record.finished else record.message
        if not page.entries and not self._log._reader().exists():
            return waiting_for(self._log._path)
        if self._log._id:
            return (
                "This log has no status record here, "
                "so only its last line can show that it has ended."
            )
        return ""

    def _next_delay(self, page: EntryPage, poll_start: float) -> float:
        if not page.at_end:
            return 0.0
        if page.entries:
            return _MIN_DELAY
        quiet_seconds = poll_start - self._last_change
        max_delay = (
            _MAX_DELAY_WHILE_ACTIVE if quiet_seconds < _QUIET_SECONDS else _MAX_DELAY_WHILE_QUIET
        )
        # Where a poll is slow, as on a network mount or in a huge folder, poll less often.
        delay_for_cost = min(1.0, 4 * (time.monotonic() - poll_start))
        return max(_MIN_DELAY, min(quiet_seconds / 4, max_delay), delay_for_cost)


def _has_later_line(live: Entry, entries: list[Entry]) -> bool:
    """Whether a line of the same kind was finished after this live line was noted.

    The record lags behind the log, which may already have a live line in its finished form. A
    follower's text is kept and must never have a line twice, so any later line counts as that form.
    """
    times = [each.time for each in entries if each.kind == live.kind and each.mark == FINISHED]
    latest, live_time = parse_time(times[-1] if times else None), parse_time(live.time)
    return latest is not None and live_time is not None and latest > live_time


def _has_finished_form(live: Entry, entries: list[Entry]) -> bool:
    """Whether one of these entries is the finished form of this live line.

    This test is narrower than `_has_later_line`. A view is redrawn in a moment, so a repeat does no
    harm there, and it must not hide one writer's bar whenever another writer prints.
    """
    texts = (each.text for each in entries if each.kind == live.kind and each.mark != SNAPSHOT)
    return any(strip_color(text).startswith(strip_color(live.text)) for text in texts)
