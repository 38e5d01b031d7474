"""Searches one log in either direction, or every log. Each gives way after a bounded scan."""

import contextlib
import re
import sys
from collections.abc import Generator, Iterator
from typing import NamedTuple

from ..errors import ConsoleLogError
from ..logs.cell_lookup import Cells
from ..logs.entries import LOG_START, Entry, EntryPage
from ..logs.matching import Matcher
from ..logs.part import Part, Position
from ..logs.reader import PAGE_BYTES, Reader, Walk
from ..runs import liveness
from ..runs.completeness import why_cut_short
from ..runs.records import Record
from . import listing

SCAN_BYTES = 1 << 25
_COUNT_BLOCK_BYTES = 1 << 18  # Small enough to stay in the processor's cache.
_COUNT_LINES = 100_000  # Counting is quick where matches are rare, and slow where they are dense.
_REPLAY_EFFORT = 64  # Replaying a byte, against scanning one.
_OUR_SEARCH = re.compile(r"consolelog\s+search\b")


class Step(NamedTuple):
    """In a search of every log: a match, a log's trouble, or with neither, only progress."""

    record: Record
    cursor: str  # How far its log has been searched. Empty once that is done with.
    match: Entry | None = None
    cell: int | None = None  # The number of the cell that was running at the match.
    trouble: str = ""  # Why some or all of the log could not be searched.

    @property
    def place(self) -> str:
        """Pass this to `across` to go on after this step."""
        return f"{listing.place_of(self.record)}/{self.cursor}"


def across(
    filters: listing.Filters,
    matcher: Matcher,
    after: str | None = None,
    *,
    most_per_log: int = sys.maxsize,
    settled: listing.FinishedRecordCache | None = None,
) -> Generator[Step]:
    """The newest log first, and each from its start. Close it if you leave it early.

    There is a step after each block and each log, so that the caller can stop at any time.
    """
    # Once glibc has freed this much at once, it reuses each block's memory, saving a third.
    bytes(16 * _COUNT_BLOCK_BYTES)
    place = None
    if after is not None:
        place, _, cursor = after.partition("/")
        log_id, start = listing.parse_place(place)[1], Position.parse(cursor or None)
        if cursor and (record := liveness.load(log_id)):
            yield from _steps(record, matcher, start, most_per_log)
    for record in listing.newest_first(filters, place, settled):
        yield from _steps(record, matcher, Position(), most_per_log)


def _steps(record: Record, matcher: Matcher, start: Position, most: int) -> Iterator[Step]:
    if record.is_damaged:
        yield Step(record, "", trouble=record.message)
        return
    reader = Reader(record.path)
    cells = Cells(reader) if record.runner in ("kernel", "terminal") else None
    try:
        with contextlib.closing(walk := Walk(reader, start, _COUNT_BLOCK_BYTES)):
            for part, offset, block in (step for step in walk if not isinstance(step, Entry)):
                found = [each for each in matcher.matches(part, offset, block) if _is_find(each)]
                numbers = cells.of(found, part, offset, block) if cells and found else None
                for at, match in enumerate(found[:most]):
                    most -= 1
                    cell = numbers[at] if numbers else None
                    yield Step(record, match.cursor if most else "", match, cell)
                if not most:
                    return
                yield Step(record, str(part.position(offset + len(block))))
    except ConsoleLogError as error:
        yield Step(record, "", trouble=str(error))
    else:
        yield Step(record, "", trouble=why_cut_short(record))


def _is_find(match: Entry) -> bool:
    """A search that is typed into a recorded cell would always find itself."""
    return match.kind != "in" or not _OUR_SEARCH.search(match.text)


def forwards(reader: Reader, matcher: Matcher, after: str, limit: int) -> EntryPage:
    found: list[Entry] = []
    size = 0
    with contextlib.closing(walk := Walk(reader, Position.parse(after))):
        for part, offset, block in (step for step in walk if not isinstance(step, Entry)):
            found += matcher.matches(part, offset, block)
            size += _effort(part, offset, block)
            if len(found) >= limit:
                end = found[limit - 1].cursor
                return EntryPage(found[:limit], after, end, after == LOG_START, at_end=False)
            if _is_enough(size, found):
                end = str(part.position(offset + len(block)))
                return EntryPage(found, after, end, after == LOG_START, at_end=False)
    return EntryPage(found, after, str(walk.end), after == LOG_START, at_end=True)


def backwards(reader: Reader, matcher: Matcher, before: str | None, limit: int) -> EntryPage:
    edge = reader.read_before(before, 0)
    found: list[Entry] = []
    size = 0
    with contextlib.closing(reader.blocks_before(Position.parse(edge.end))) as blocks:
        for part, offset, block in blocks:
            found[:0] = matcher.matches(part, offset, block)
            size += _effort(part, offset, block)
            if len(found) >= limit:
                start = _start_of(found[-limit], part, offset, block)
                return EntryPage(found[-limit:], start, edge.end, start == LOG_START, edge.at_end)
            if _is_enough(size, found):
                return EntryPage(found, str(part.position(offset)), edge.end, False, edge.at_end)
    return EntryPage(found, LOG_START, edge.end, True, edge.at_end)


def count(reader: Reader, matcher: Matcher, after: str | None) -> tuple[int, str, bool]:
    """How many lines matched, where the scan stopped, and whether the log ends there."""
    total = size = 0
    with contextlib.closing(walk := Walk(reader, Position.parse(after), _COUNT_BLOCK_BYTES)):
        for part, offset, block in (step for step in walk if not isinstance(step, Entry)):
            total += matcher.count(part, offset, block)
            size += _effort(part, offset, block)
            if size >= SCAN_BYTES or total >= _COUNT_LINES:
                return total, str(part.position(offset + len(block))), False
    return total, str(walk.end), True


def _effort(part: Part, offset: int, block: bytes) -> int:
    return len(block) * (_REPLAY_EFFORT if part.is_replayed(offset, block) else 1)


def _is_enough(scanned_bytes: int, found: list[Entry]) -> bool:
    return scanned_bytes >= SCAN_BYTES or sum(len(each.text) for each in found) >= PAGE_BYTES


def _start_of(entry: Entry, part: Part, offset: int, block: bytes) -> str:
    end, unit = Position.parse(entry.cursor), part.dialect.unit
    if end.line:
        return str(end._replace(line=end.line - 1))
    without_line_end = block[: end.offset - offset - unit]
    previous = part.dialect.rfind(without_line_end, part.dialect.line_end)
    return str(part.position(offset + previous + unit if previous >= 0 else offset))
