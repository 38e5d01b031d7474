"""The one way to follow a log: poll it until its writer has finished and it is drained.

The record is read before the log, so whatever was written before the end is still read after it.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..line_format import FINISHED, SNAPSHOT, format_time
from ..logs.entries import Assembler, Entry, EntryPage, parse_time, shown
from ..logs.part import Position
from ..logs.reader import Reader
from ..runs.info import waiting_for
from ..runs.records import Record, Status
from ..terminal.colors import strip_color
from .stored import StoredLog

_PAGE_LINES = 5000
_SHORTEST_WAIT = 0.005
_USUAL_WAIT = 0.02
_LONGEST_WAIT = 0.1
_QUIET_SECONDS = 10.0
_SNAPSHOT_LOOKBACK = 200


@dataclass(frozen=True)
class Update:
    record: Record | None  # None for a foreign file.
    page: EntryPage
    lines: list[Entry]  # Those that this page finished, whole. Once done, the unfinished ones too.
    notice: str | None  # Given once: what it waits for, or what is wrong, while it runs.
    done: bool  # If so, `record.status` says how it ended, and may be LOST.


def recorded_live(record: Record, cursor: str = "") -> list[Entry]:
    """The unfinished lines that a record tells of."""
    return [
        Entry(line["kind"], SNAPSHOT, format_time(line["time"]), line["text"], cursor)
        for line in ([] if record.has_outcome else record.live)
    ]


def _look(
    log: StoredLog, read: Callable[[Reader], EntryPage]
) -> tuple[Record | None, EntryPage, list[Entry] | None]:
    """The record, a page, and the unfinished lines: None where only the snapshots can tell."""
    record = log._record()
    page = read(log._reader())
    if page.unfinished:
        texts = page.unfinished.text.split("\n")
        return record, page, [page.unfinished._replace(text=text) for text in texts]
    live = recorded_live(record, page.end) if record else []
    unattended = record is None or record.status is Status.LOST
    return record, page, None if unattended and page.at_end and not live else live


def glance(
    log: StoredLog, read: Callable[[Reader], EntryPage], *, onwards: bool
) -> tuple[Record | None, EntryPage, list[Entry]]:
    """One poll for a view, which keeps its own place. `onwards` is whether it reads forwards."""
    record, page, live = _look(log, read)
    if live is None:
        assembler = Assembler()
        assembler.feed(log._reader().read_before(page.end, _SNAPSHOT_LOOKBACK).entries)
        live = assembler.unfinished(None)
    elif onwards and record and not record.finished:
        live = [line for line in live if not _is_completed(line, page.entries)]
    return record, page, live


class Follower:
    """Call `poll`, wait for `delay` seconds, and repeat until done. Iterating does just that.

    With `merge`, a line may be many, and has no time. With `pages_only`, there are no `lines`,
    so that a huge one is never held whole.
    """

    def __init__(
        self,
        log: StoredLog,
        cursor: str | None = None,
        limit: int = _PAGE_LINES,
        *,
        inputs: bool = True,
        merge: bool = False,
        pages_only: bool = False,
    ) -> None:
        self.delay = 0.0
        self._log = log
        self._cursor = cursor
        self._limit = limit
        self._merge = merge
        self._inputs = inputs
        self._pages_only = pages_only
        self._assembler = Assembler(cursor)
        self._notice = ""
        self._last_lines: list[Entry] = []
        self._live: list[Entry] | None = None
        self._is_current = False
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
        self._log._record()  # It tells whether the log has moved.
        reader = self._log._reader()
        beyond = Position(Position.parse(reader.read_before(None, 0).end).part, reader.size() + 1)
        while True:
            update = self.poll()
            yield update
            if update.page.at_end or Position.parse(update.page.end) >= beyond:
                return

    def poll(self) -> Update:
        began = time.monotonic()
        record, page, live = _look(self._log, self._read_on)
        done = page.at_end and record is not None and record.finished
        notice = self._describe(record, page)
        is_news = notice not in ("", self._notice)
        if page.entries:
            self._last_lines = []
        if live and page.at_end and not page.unfinished:
            # Read again, since this page may be empty, or merged and so without times.
            if not self._last_lines:
                self._last_lines = self._log._reader().read_before(page.end, 20).entries
            live = [line for line in live if not _is_overtaken(line, self._last_lines)]
        if page.entries or live != self._live:
            self._last_change = began
        self._cursor, self._live, self._notice = page.end, live, notice
        lines = [] if self._pages_only else self._assembler.feed(page.entries)
        if done:
            lines += self._assembler.unfinished(live)
        self._is_current = page.at_end and not done
        self.delay = self._next_delay(page, began)
        return Update(record, page, shown(lines, self._inputs), notice if is_news else None, done)

    def unfinished(self) -> list[Entry]:
        """The lines that are still open, as they are now. Empty until it has caught up."""
        lines = self._assembler.unfinished(self._live) if self._is_current else []
        return shown(lines, self._inputs)

    def _read_on(self, reader: Reader) -> EntryPage:
        return reader.read_after(self._cursor, self._limit, merge=self._merge)

    def _describe(self, record: Record | None, page: EntryPage) -> str:
        if record and record.is_draining:
            return record.unwritten
        if record:
            return "" if record.finished else record.message
        if not page.entries and not self._log._reader().exists():
            return waiting_for(self._log._path)
        if self._log._id:
            return "This log has no status record here, so only its last line can tell its end."
        return ""

    def _next_delay(self, page: EntryPage, began: float) -> float:
        if not page.at_end:
            return 0.0
        if page.entries:
            return _SHORTEST_WAIT
        quiet = began - self._last_change
        longest = _USUAL_WAIT if quiet < _QUIET_SECONDS else _LONGEST_WAIT
        # Where a look is costly, as on a slow mount or in a vast folder, look less often.
        thrifty = min(1.0, 4 * (time.monotonic() - began))
        return max(_SHORTEST_WAIT, min(quiet / 4, longest), thrifty)


# The record lags behind the log, which may already have a live line in its finished form.
# Text that is kept must never have it twice, so there any later line of its kind counts as that.
# A view is redrawn in a moment, and must not hide one writer's bar whenever another prints.


def _is_overtaken(live: Entry, entries: list[Entry]) -> bool:
    times = [each.time for each in entries if each.kind == live.kind and each.mark == FINISHED]
    latest, own = parse_time(times[-1] if times else None), parse_time(live.time)
    return latest is not None and own is not None and latest > own


def _is_completed(live: Entry, entries: list[Entry]) -> bool:
    texts = (each.text for each in entries if each.kind == live.kind and each.mark != SNAPSHOT)
    return any(strip_color(text).startswith(strip_color(live.text)) for text in texts)
