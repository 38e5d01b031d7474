"""Finds lines in either direction, covering a bounded stretch of the log at each call."""

from __future__ import annotations

import contextlib
from collections.abc import Generator

from ..._store.entries import LOG_START, Entry, Page
from ..._store.part import Part, Position
from ..._store.reader import Reader, Walk
from ..._store.search import Query

SCAN_BYTES = 1 << 25
_COUNT_LINES = 100_000  # Counting is quick where matches are rare, and slow where they are dense.
_PAGE_CHARS = 1 << 20
_MARKER = b" log | "
_MARKER_COLUMN = 29

_Block = tuple[Part, int, bytes]


class Finder:
    """Matches printed lines that hold `text` in any case or, with `markers`, our own lines."""

    def __init__(self, text: str | None, *, markers: bool = False) -> None:
        self._query = None if text is None else Query(text, match_case=False)
        self._markers = markers

    def matches(self, part: Part, offset: int, block: bytes) -> list[Entry]:
        if self._markers or self._query is None:
            return self._matching_markers(part, offset, block)
        found = self._query.matches(part, offset, block, len(block))
        return [entry for entry in found if entry.kind != "log"]

    def count(self, part: Part, offset: int, block: bytes) -> int:
        total = self._query.count(part, offset, block) if self._query else 0
        return total and total - len(self._matching_markers(part, offset, block))

    def _matching_markers(self, part: Part, offset: int, block: bytes) -> list[Entry]:
        found: list[Entry] = []
        hit = block.find(_MARKER) if part.is_ours else -1
        while hit >= 0:
            start = block.rfind(b"\n", 0, hit) + 1
            end = block.find(b"\n", hit) + 1 or len(block)
            if hit - start == _MARKER_COLUMN:
                found += part.entries(offset + start, block[start:end])
            hit = block.find(_MARKER, end)
        return [each for each in found if not self._query or self._query.is_in(each.text)]


def forwards(reader: Reader, finder: Finder, after: str, limit: int) -> Page:
    found: list[Entry] = []
    size = 0
    with contextlib.closing(walk := Walk(reader, Position.parse(after))):
        for part, offset, block in (step for step in walk if not isinstance(step, Entry)):
            found += finder.matches(part, offset, block)
            size += len(block)
            if len(found) >= limit:
                return Page(
                    found[:limit], after, found[limit - 1].cursor, after == LOG_START, False
                )
            if _is_enough(size, found):
                end = str(part.position(offset + len(block)))
                return Page(found, after, end, after == LOG_START, at_end=False)
    return Page(found, after, str(walk.end), after == LOG_START, at_end=True)


def backwards(reader: Reader, finder: Finder, before: str | None, limit: int) -> Page:
    edge = reader.read_before(before, 0)
    found: list[Entry] = []
    size = 0
    with contextlib.closing(_blocks_before(reader, Position.parse(edge.end))) as blocks:
        for part, offset, block in blocks:
            found[:0] = finder.matches(part, offset, block)
            size += len(block)
            if len(found) >= limit:
                start = _start_of(found[-limit], part, offset, block)
                return Page(found[-limit:], start, edge.end, start == LOG_START, edge.at_end)
            if _is_enough(size, found):
                return Page(found, str(part.position(offset)), edge.end, False, edge.at_end)
    return Page(found, LOG_START, edge.end, True, edge.at_end)


def count(reader: Reader, text: str, after: str) -> tuple[int, str, bool]:
    """How many lines match in the next stretch, where that ends, and whether the log does too."""
    finder = Finder(text)
    total = size = 0
    with contextlib.closing(walk := Walk(reader, Position.parse(after))):
        for part, offset, block in (step for step in walk if not isinstance(step, Entry)):
            total += finder.count(part, offset, block)
            size += len(block)
            if size >= SCAN_BYTES or total >= _COUNT_LINES:
                return total, str(part.position(offset + len(block))), False
    return total, str(walk.end), True


def _is_enough(scanned_bytes: int, found: list[Entry]) -> bool:
    return scanned_bytes >= SCAN_BYTES or sum(len(each.text) for each in found) >= _PAGE_CHARS


def _blocks_before(reader: Reader, end: Position) -> Generator[_Block]:
    for number in reversed(reader._numbers()):
        if number <= end.part and (part := reader._open(number)):
            with part:
                offset = part.end_of_lines()
                if number == end.part:
                    offset = min(offset, end.offset)
                while offset and (block := part.block_before(offset)):
                    offset -= len(block)
                    yield part, offset, block


def _start_of(entry: Entry, part: Part, offset: int, block: bytes) -> str:
    unit = part.dialect.unit
    without_line_end = block[: Position.parse(entry.cursor).offset - offset - unit]
    previous = part.dialect.rfind(without_line_end, part.dialect.line_end)
    return str(part.position(offset + previous + unit if previous >= 0 else offset))
