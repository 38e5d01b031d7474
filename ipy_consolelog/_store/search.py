"""Searches a log in either direction. Each call scans a bounded number of bytes, then gives way."""

import contextlib

from .entries import LOG_START, Entry, Page
from .matching import Matcher
from .part import Part, Position
from .reader import PAGE_BYTES, Reader, Walk

SCAN_BYTES = 1 << 25
_COUNT_BLOCK_BYTES = 1 << 18  # Small enough to stay in the processor's cache.
_COUNT_LINES = 100_000  # Counting is quick where matches are rare, and slow where they are dense.
_REPLAY_EFFORT = 64  # Replaying a byte, against scanning one.


def forwards(reader: Reader, matcher: Matcher, after: str, limit: int) -> Page:
    found: list[Entry] = []
    size = 0
    with contextlib.closing(walk := Walk(reader, Position.parse(after))):
        for part, offset, block in (step for step in walk if not isinstance(step, Entry)):
            found += matcher.matches(part, offset, block)
            size += _effort(part, offset, block)
            if len(found) >= limit:
                end = found[limit - 1].cursor
                return Page(found[:limit], after, end, after == LOG_START, at_end=False)
            if _is_enough(size, found):
                end = str(part.position(offset + len(block)))
                return Page(found, after, end, after == LOG_START, at_end=False)
    return Page(found, after, str(walk.end), after == LOG_START, at_end=True)


def backwards(reader: Reader, matcher: Matcher, before: str | None, limit: int) -> Page:
    edge = reader.read_before(before, 0)
    found: list[Entry] = []
    size = 0
    with contextlib.closing(reader.blocks_before(Position.parse(edge.end))) as blocks:
        for part, offset, block in blocks:
            found[:0] = matcher.matches(part, offset, block)
            size += _effort(part, offset, block)
            if len(found) >= limit:
                start = _start_of(found[-limit], part, offset, block)
                return Page(found[-limit:], start, edge.end, start == LOG_START, edge.at_end)
            if _is_enough(size, found):
                return Page(found, str(part.position(offset)), edge.end, False, edge.at_end)
    return Page(found, LOG_START, edge.end, True, edge.at_end)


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
