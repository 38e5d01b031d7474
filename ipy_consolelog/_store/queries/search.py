"""Searches one log in either direction, or all logs.

A search returns or yields after a bounded amount of work, with a cursor from which to go on. So a
huge log cannot block the server, and the caller can stop at any time.
"""

import contextlib
import re
import sys
from collections.abc import Generator, Iterator
from itertools import filterfalse
from typing import NamedTuple

from ..errors import ConsoleLogError
from ..logs.cell_lookup import CellLookup
from ..logs.entries import LOG_START, Entry, EntryPage
from ..logs.matching import Matcher
from ..logs.part import Part, Position
from ..logs.reader import PAGE_BYTES, ForwardWalk, Reader
from ..runs import liveness
from ..runs.completeness import why_cut_short
from ..runs.records import Record
from . import listing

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
    cache: listing.FinishedRecordCache | None = None,
) -> Generator[Step]:
    """Search every log that passes the filters: the newest first, and each from its start.

    There is a step after each block and each log, so that the caller can stop at any time. Close
    the generator if you leave it early.
    """
    # Allocate and free one large buffer. After that, glibc reuses the memory of each block rather
    # than mapping it anew, which saves a third of the time.
    bytes(16 * _COUNT_BLOCK_BYTES)
    place = None
    if after is not None:
        place, _, cursor = after.partition("/")
        log_id, start = listing.parse_place(place)[1], Position.parse(cursor or None)
        if cursor and (record := liveness.load(log_id)):
            yield from _search_one_log(record, matcher, start, max_per_log)
    for record in listing.newest_first(filters, place, cache):
        yield from _search_one_log(record, matcher, Position(), max_per_log)


def _search_one_log(
    record: Record, matcher: Matcher, start: Position, remaining: int
) -> Iterator[Step]:
    """The steps for one log, from `start`, with at most `remaining` matches."""
    if record.is_damaged:
        yield Step(record, "", trouble=record.message)
        return
    reader = Reader(record.path)
    cells = CellLookup(reader) if record.runner in ("kernel", "terminal") else None
    try:
        with contextlib.closing(walk := ForwardWalk(reader, start, _COUNT_BLOCK_BYTES)):
            for part, offset, block in walk.blocks():
                found = list(filterfalse(_is_search_command, matcher.matches(part, offset, block)))
                running = cells.cells_of(found, part, offset, block) if cells and found else None
                for index, match in enumerate(found[:remaining]):
                    remaining -= 1
                    cursor = match.cursor if remaining else ""
                    if cells and running and (cell := running[index]):
                        line = cells.first_line_of(cell)
                        yield Step(
                            record, cursor, match, cell.execution_count, cell_first_line=line
                        )
                    else:
                        yield Step(record, cursor, match)
                if not remaining:
                    return
                yield Step(record, str(part.position(offset + len(block))))
    except ConsoleLogError as error:
        yield Step(record, "", trouble=str(error))
    else:
        yield Step(record, "", trouble=why_cut_short(record))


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
                start = _cursor_before(found[-limit], part, offset, block)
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
    total = cost = 0
    with contextlib.closing(walk := ForwardWalk(reader, Position.parse(after), _COUNT_BLOCK_BYTES)):
        for part, offset, block in walk.blocks():
            total += matcher.count(part, offset, block)
            cost += _scan_cost(part, offset, block)
            if cost >= SCAN_BYTES or total >= _MAX_COUNTED_LINES:
                return total, str(part.position(offset + len(block))), False
    return total, str(walk.end), True


def _scan_cost(part: Part, offset: int, block: bytes) -> int:
    """The work of searching a block, in units of one scanned byte."""
    return len(block) * (_REPLAY_COST if part.is_replayed(offset, block) else 1)


def _is_page_full(cost: int, found: list[Entry]) -> bool:
    return cost >= SCAN_BYTES or sum(len(each.text) for each in found) >= PAGE_BYTES


def _cursor_before(entry: Entry, part: Part, offset: int, block: bytes) -> str:
    """The cursor just before an entry of this block."""
    end, unit_size = Position.parse(entry.cursor), part.parser.unit_size
    if end.line:
        return str(end._replace(line=end.line - 1))
    without_line_end = block[: end.offset - offset - unit_size]
    previous = part.parser.rfind(without_line_end, part.parser.line_end)
    return str(part.position(offset + previous + unit_size if previous >= 0 else offset))
