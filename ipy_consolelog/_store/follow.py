"""The one way to follow a log: poll it until its writer has finished and it is drained.

The record is read before the log, so whatever was written before the end is still read after it.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from .entries import Entry, Page, parse_time
from .lines import FINISHED, SNAPSHOT, format_time
from .log import Log
from .part import Position
from .reader import open_reader
from .status import Record, Status

_PAGE_LINES = 5000
_SHORTEST_WAIT = 0.005
_USUAL_WAIT = 0.02
_LONGEST_WAIT = 0.1
_QUIET_SECONDS = 10.0


@dataclass(frozen=True)
class Update:
    page: Page
    # The unfinished lines as they are now. None where only the log's snapshots can tell.
    live: list[Entry] | None
    record: Record | None  # None for a foreign file.
    notice: str | None  # Given once: what it waits for, or what is wrong, while it runs.
    done: bool  # If so, `record.status` says how it ended, and may be LOST.


def live_entries(record: Record | None, page: Page) -> list[Entry] | None:
    """The present state of the unfinished lines that follow `page`, if that is known."""
    if not page.at_end:
        return []
    if page.unfinished:
        return [page.unfinished]
    if record is None or (record.status is Status.LOST and not record.live):
        return None
    if record.finished and record.status is not Status.LOST:
        return []  # Its open lines were written whole, so any snapshot is of a line since erased.
    # The record lags behind the log, which may already have the line in its finished form.
    latest = {entry.kind: entry.time for entry in page.entries if entry.mark == FINISHED}
    return [
        Entry(line["kind"], SNAPSHOT, format_time(line["time"]), line["text"], page.end)
        for line in record.live
        if not ((when := parse_time(latest.get(line["kind"]))) and when.timestamp() > line["time"])
    ]


class Follower:
    """Call `poll`, wait for `delay` seconds, and repeat until done. Iterating does just that."""

    def __init__(
        self, log: Log, cursor: str | None = None, limit: int = _PAGE_LINES, *, merge: bool = False
    ) -> None:
        self.cursor = cursor
        self.delay = 0.0
        self._log = log
        self._reader = open_reader(log.path)
        self._limit = limit
        self._merge = merge
        self._notice = ""
        self._last_lines: list[Entry] | None = None
        self._live: list[Entry] | None = None
        self._last_change = time.monotonic()

    def __iter__(self) -> Iterator[Update]:
        while True:
            update = self.poll()
            yield update
            if update.done:
                return
            time.sleep(self.delay)

    def catch_up(self) -> Iterator[Update]:
        """The updates up to the log's present end, even if its writer outruns us."""
        last_part = Position.parse(self._reader.read_before(None, 0).end).part
        beyond = Position(last_part, self._reader.size() + 1)
        while True:
            update = self.poll()
            yield update
            if update.page.at_end or Position.parse(update.page.end) >= beyond:
                return

    def poll(self) -> Update:
        began = time.monotonic()
        record = self._log._record()
        page = self._reader.read_after(self.cursor, self._limit, merge=self._merge)
        live = self._present_state(record, page)
        done = page.at_end and record is not None and record.finished
        notice = self._describe(record, page)
        is_news = notice not in ("", self._notice)
        if page.entries or live != self._live:
            self._last_change = began
        self.cursor, self._live, self._notice = page.end, live, notice
        self.delay = self._next_delay(page, began)
        return Update(page, live, record, notice if is_news else None, done)

    def _present_state(self, record: Record | None, page: Page) -> list[Entry] | None:
        if page.entries:
            self._last_lines = None
        if record and record.live and page.at_end:
            # Read again, since this page may be empty, or merged and so without times.
            if self._last_lines is None:
                self._last_lines = self._reader.read_before(page.end, 20).entries
            page = replace(page, entries=self._last_lines)
        return live_entries(record, page)

    def _describe(self, record: Record | None, page: Page) -> str:
        if record:
            return "" if record.finished else record.message
        if not page.entries and not self._reader.exists():
            return f"Waiting for {self._log.path} to appear."
        if self._log.id:
            return "This log has no status record here, so only its last line can tell its end."
        return ""

    def _next_delay(self, page: Page, began: float) -> float:
        if not page.at_end:
            return 0.0
        if page.entries:
            return _SHORTEST_WAIT
        quiet = began - self._last_change
        longest = _USUAL_WAIT if quiet < _QUIET_SECONDS else _LONGEST_WAIT
        # Where a look is costly, as on a slow mount or in a vast folder, look less often.
        thrifty = min(1.0, 4 * (time.monotonic() - began))
        return max(_SHORTEST_WAIT, min(quiet / 4, longest), thrifty)
