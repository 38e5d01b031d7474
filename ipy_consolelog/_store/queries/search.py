"""Searches one log in either direction, or all logs.

A search returns or yields after a bounded amount of work, with a cursor from which to go on. So a
huge log cannot block the server, and the caller can stop at any time.
"""

import contextlib
import re
import sys
from collections import deque
from collections.abc import Generator, Iterator
from itertools import filterfalse
from typing import NamedTuple

from ..errors import ConsoleLogError
from ..line_format import SNAPSHOT
from ..logs.cell_lookup import CellLookup
from ..logs.entries import LOG_START, Entry, EntryPage, Stretch, visible_entries
from ..logs.matching import Matcher
from ..logs.part import Part, Position
from ..logs.reader import PAGE_BYTES, ForwardWalk, PartBlock, Reader
from ..runs import liveness
from ..runs.completeness import why_cut_short
from ..runs.records import Record
from . import listing
from .selecting import may_have_cells
from .tail import start_of_last

SCAN_BYTES = 1 << 25  # One call scans at most about this much of a log.
_COUNT_BLOCK_BYTES = 1 << 18  # A block of this size stays in the processor's cache.
_MAX_COUNTED_LINES = 100_000  # Counting is slow where matches are dense, so a call stops here too.
_REPLAY_COST = 64  # Replaying a byte takes about this many times as long as scanning it.
_SEARCH_COMMAND = re.compile(r"consolelog\s+search\b")


class Step(NamedTuple):
    """One step in a search of all logs: a match, a problem with a log, or only progress."""

    record: Record
    cursor: str  # How far the log has been searched. It is empty in the last step for a log.
    match: Entry | None = None
    cell: int | None = None  # The execution count of the cell that was running at the match.
    trouble: str = ""  # Why some or all of the log could not be searched.
    cell_first_line: str = ""  # The first line of that cell's source, if the log has it.
    is_context: bool = False  # The line in `match` is no match, but is near one.
    starts_group: bool = False  # With context: the line before this one in the log was not given.

    @property
    def place(self) -> str:
        """Pass this to `in_all_logs` to go on after this step."""
        return f"{listing.place_of(self.record)}/{self.cursor}"


def in_all_logs(
    filters: listing.Filters,
    matcher: Matcher,
    after: str | None = None,
    *,
    max_per_log: int = sys.maxsize,
    context: int | None = None,
    cache: listing.FinishedRecordCache | None = None,
) -> Generator[Step]:
    """Search every log that passes the filters: the newest first, and each from its start.

    There is a step after each block and each log, so that the caller can stop at any time. Close
    the generator if you leave it early. `context` adds that many lines to each side of a match.
    """
    _have_memory_reused()
    place = None
    if after is not None:
        place, _, cursor = after.partition("/")
        log_id, start = listing.parse_place(place)[1], Position.parse(cursor or None)
        if cursor and (record := liveness.load(log_id)):
            yield from _search_one_log(record, matcher, start, max_per_log, context)
    for record in listing.newest_first(filters, place, cache):
        yield from _search_one_log(record, matcher, Position(), max_per_log, context)


def _search_one_log(
    record: Record, matcher: Matcher, start: Position, remaining: int, context: int | None
) -> Iterator[Step]:
    """The steps for one log, from `start`, with at most `remaining` matches."""
    if record.is_damaged:
        yield Step(record, "", trouble=record.message)
        return
    reader = Reader(record.path)
    maker = _StepMaker(record, reader)
    around = None if context is None else _MatchContext(reader, maker, start, context)
    try:
        with contextlib.closing(walk := ForwardWalk(reader, start, _COUNT_BLOCK_BYTES)):
            for step in walk:
                if isinstance(step, Entry):
                    yield from around.gap(step) if around else ()
                    continue
                part, offset, block = step
                found = list(filterfalse(_is_search_command, matcher.matches(part, offset, block)))
                if around:
                    yield from around.block(found, step)
                elif found:
                    for each in maker.steps(found[:remaining], step):
                        remaining -= 1
                        yield each if remaining else each._replace(cursor="")
                if not remaining:
                    return
                yield Step(record, str(part.position(offset + len(block))))
    except ConsoleLogError as error:
        yield Step(record, "", trouble=str(error))
    else:
        yield Step(record, "", trouble=why_cut_short(record))


class _StepMaker:
    """Makes a step of each line of one log, with the line's cell. Blocks must come in order."""

    def __init__(self, record: Record, reader: Reader) -> None:
        self.record = record
        self._cells = CellLookup(reader) if may_have_cells(record) else None

    def steps(self, lines: list[Entry], block: PartBlock) -> Iterator[Step]:
        cells = self._cells
        running = cells.cells_of(lines, *block) if cells else [None] * len(lines)
        for line, cell in zip(lines, running, strict=True):
            if cells and cell:
                source = cells.first_line_of(cell)
                yield Step(self.record, line.cursor, line, cell.execution_count, "", source)
            else:
                yield Step(self.record, line.cursor, line)


class _MatchContext:
    """Gives the matches of one log with the lines around them, and each line only once.

    A block that is far from any match is not parsed. The lines before a match are read again.
    """

    def __init__(self, reader: Reader, maker: _StepMaker, start: Position, lines: int) -> None:
        self._reader = reader
        self._maker = maker
        self._lines = lines
        self._parsed_end = start
        self._has_skipped = False
        self._lines_due = 0  # How many more are to follow the latest match.
        self._has_given_any = False
        # The latest lines that were not given. One more than is needed shows that some stay out.
        self._held = deque[Step](maxlen=lines + 1)

    def gap(self, gap: Entry) -> Iterator[Step]:
        if not self._has_skipped:
            self._parsed_end = Position.parse(gap.cursor)
            yield from self._take(Step(self._maker.record, gap.cursor, gap), is_match=False)

    def block(self, matches: list[Entry], block: PartBlock) -> Iterator[Step]:
        part, offset, data = block
        if not matches and not self._lines_due:
            self._has_skipped = True
            return
        if self._has_skipped:
            self._hold_lines_before(part.position(offset))
        cursors = {each.cursor for each in matches}
        for step in self._steps(block):
            yield from self._take(step, is_match=step.cursor in cursors)
        self._parsed_end, self._has_skipped = part.position(offset + len(data)), False

    def _steps(self, block: PartBlock) -> Iterator[Step]:
        part, offset, data = block
        entries = visible_entries(part.entries(offset, data), inputs=True)
        return self._maker.steps([each for each in entries if each.mark != SNAPSHOT], block)

    def _hold_lines_before(self, end: Position) -> None:
        skipped = Stretch(str(self._parsed_end), str(end))
        start, _ = start_of_last(self._reader, skipped, self._lines + 1, inputs=True)
        with contextlib.closing(ForwardWalk(self._reader, Position.parse(start))) as walk:
            for step in walk:
                if isinstance(step, Entry):
                    self._held.append(Step(self._maker.record, step.cursor, step))
                    continue
                part, offset, data = step
                if (part.number, offset) >= (end.part, end.offset):
                    return
                length = end.offset - offset if part.number == end.part else len(data)
                self._held.extend(self._steps((part, offset, data[:length])))

    def _take(self, step: Step, *, is_match: bool) -> Iterator[Step]:
        if is_match:
            is_apart = len(self._held) > self._lines
            lines = [each._replace(is_context=True) for each in self._held][is_apart:]
            first, *rest = *lines, step
            yield first._replace(starts_group=is_apart or not self._has_given_any)
            yield from rest
            self._held.clear()
            self._lines_due, self._has_given_any = self._lines, True
        elif self._lines_due:
            self._lines_due -= 1
            yield step._replace(is_context=True)
        else:
            self._held.append(step)


def _is_search_command(match: Entry) -> bool:
    """Whether this is a search that was typed into a recorded cell, and so would find itself."""
    return match.kind == "in" and _SEARCH_COMMAND.search(match.text) is not None


def forwards(reader: Reader, matcher: Matcher, after: str, limit: int) -> EntryPage:
    """Up to `limit` matches after a cursor. Fewer may not mean the end: see `at_end`."""
    found: list[Entry] = []
    cost = 0
    with contextlib.closing(walk := ForwardWalk(reader, Position.parse(after))):
        for part, offset, block in walk.blocks():
            found += matcher.matches(part, offset, block)
            cost += _scan_cost(part, offset, block)
            if len(found) >= limit:
                end = found[limit - 1].cursor
                return EntryPage(found[:limit], after, end, after == LOG_START, at_end=False)
            if _is_page_full(cost, found):
                end = str(part.position(offset + len(block)))
                return EntryPage(found, after, end, after == LOG_START, at_end=False)
    return EntryPage(found, after, str(walk.end), after == LOG_START, at_end=True)


def backwards(reader: Reader, matcher: Matcher, before: str | None, limit: int) -> EntryPage:
    """Up to `limit` matches before a cursor, or before the end of the log, oldest first."""
    empty_page = reader.read_before(before, 0)  # This resolves the cursor at which to start.
    found: list[Entry] = []
    cost = 0
    with contextlib.closing(reader.blocks_before(Position.parse(empty_page.end))) as blocks:
        for part, offset, block in blocks:
            found[:0] = matcher.matches(part, offset, block)
            cost += _scan_cost(part, offset, block)
            if len(found) >= limit:
                start = str(part.position_before(found[-limit], offset, block))
                return EntryPage(
                    found[-limit:], start, empty_page.end, start == LOG_START, empty_page.at_end
                )
            if _is_page_full(cost, found):
                return EntryPage(
                    found, str(part.position(offset)), empty_page.end, False, empty_page.at_end
                )
    return EntryPage(found, LOG_START, empty_page.end, True, empty_page.at_end)


def count(reader: Reader, matcher: Matcher, after: str | None) -> tuple[int, str, bool]:
    """How many lines matched, where the scan stopped, and whether the log ends there."""
    _have_memory_reused()
    total = cost = 0
    with contextlib.closing(walk := ForwardWalk(reader, Position.parse(after), _COUNT_BLOCK_BYTES)):
        for part, offset, block in walk.blocks():
            total += matcher.count(part, offset, block)
            cost += _scan_cost(part, offset, block)
            if cost >= SCAN_BYTES or total >= _MAX_COUNTED_LINES:
                return total, str(part.position(offset + len(block))), False
    return total, str(walk.end), True


def _have_memory_reused() -> None:
    """Allocate and free one large buffer.

    After that, glibc reuses the memory of each block rather than mapping it anew, which saves a
    third of the time.
    """
    bytes(16 * _COUNT_BLOCK_BYTES)


def _scan_cost(part: Part, offset: int, block: bytes) -> int:
    """The work of searching a block, in units of one scanned byte."""
    return len(block) * (_REPLAY_COST if part.is_replayed(offset, block) else 1)


def _is_page_full(cost: int, found: list[Entry]) -> bool:
    return cost >= SCAN_BYTES or sum(len(each.text) for each in found) >= PAGE_BYTES
