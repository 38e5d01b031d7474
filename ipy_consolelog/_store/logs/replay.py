"""Folds another program's file where its cursor leaves the line, as a recorder would have.

Folding from the start would be unbounded, and from wherever a reader stands would give each reader
other lines. So the file is cut into fixed segments, and a segment's lines are found by playing it
between its two neighbours, with offsets for a clock. Far from any movement, nothing is played.

A row belongs where the cursor last left it, so one that is redrawn after it was read comes again,
after every cursor given out. A row that the next segment neither rewrites nor leaves for good
belongs to that segment's end, since no later one could see its text.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from ..terminal.cursor_scan import is_only_redrawn, leaves_line
from ..terminal.fold import MAX_ROWS, Screen
from .line_parsers import ForeignText

SEGMENT_BYTES = 100_000
_SLACK_BYTES = 4096  # A segment ends up to this much early, so as to end with a line.


class Line(NamedTuple):
    offset: int  # Of the last code unit of the file's line in which the cursor left it.
    number: int  # Among those with this offset, from 1.
    text: str


class Segment(NamedTuple):
    start: int
    end: int
    lines: list[Line]
    settled: int  # If the file ends soon after, the lines from here on may yet be redrawn.
    open_rows: list[str]  # In the last segment, those that the cursor has not left.


class Replay:
    def __init__(
        self, read: Callable[[int, int], bytes], size: int, dialect: ForeignText, version: Hashable
    ) -> None:
        """`version` changes whenever the file does."""
        self._read = read
        self._size = size
        self._dialect = dialect
        self._last = (size - 1) // SEGMENT_BYTES
        self._scanned = _scans_of(version)

    def covers(self, start: int, end: int) -> bool:
        return any(map(self._is_near_movement, self._indexes(start, end)))

    def segments(self, start: int, end: int) -> Iterator[Segment]:
        """Those that overlap these bytes and need playing."""
        for index in self._indexes(start, end):
            segment = self._segment(index)
            if segment and segment.start < end and start < segment.end:
                yield segment

    @cached_property
    def settled(self) -> int | None:
        """Where the finished lines end. None if the file's end needs no playing."""
        if not (last := self._segment(self._last)):
            return None
        earlier = self._segment(self._last - 1) if last.settled == last.start else None
        return earlier.settled if earlier and earlier.end == last.start else last.settled

    def settled_by(self, offset: int) -> int | None:
        """As `settled`, if that is no later than `offset`. Far from the end, it costs nothing."""
        is_near_end = offset + _SLACK_BYTES >= (self._last - 1) * SEGMENT_BYTES
        settled = self.settled if is_near_end else None
        return settled if settled is not None and settled <= offset else None

    def unfinished(self, offset: int) -> list[str]:
        segments = list(self.segments(min(offset, self._size - 1), self._size))
        texts = [line.text for each in segments for line in each.lines if line.offset >= offset]
        return texts + [text for each in segments for text in each.open_rows]

    def _indexes(self, start: int, end: int) -> range:
        return range(start // SEGMENT_BYTES, (end + _SLACK_BYTES) // SEGMENT_BYTES + 1)

    def _is_near_movement(self, index: int) -> bool:
        return 0 <= index <= self._last and any(map(self._moves, (index - 1, index, index + 1)))

    def _moves(self, index: int) -> bool:
        if index not in self._scanned:
            start, end = index * SEGMENT_BYTES, (index + 1) * SEGMENT_BYTES
            data = self._read(max(0, start - _SLACK_BYTES), end) if start < self._size else b""
            self._scanned[index] = leaves_line(self._dialect.to_ascii(data))
        return self._scanned[index]

    def _edge(self, index: int) -> int:
        if not 0 < index <= self._last:
            return self._size if index > 0 else 0
        dialect, start = self._dialect, index * SEGMENT_BYTES - _SLACK_BYTES
        data = self._read(start, start + _SLACK_BYTES + dialect.unit)
        if (found := dialect.rfind(data[:_SLACK_BYTES], dialect.line_end)) >= 0:
            return start + found + dialect.unit
        if (found := dialect.rfind(data, "\x1b".encode(dialect.encoding))) >= 0:
            return start + found
        return start + dialect.last_character(data)

    def _segment(self, index: int) -> Segment | None:
        if not self._is_near_movement(index):
            return None
        dialect = self._dialect
        first, start, end, last = map(self._edge, range(index - 1, index + 3))
        before, own = self._read(first, start), self._read(start, end)
        after = self._read(end, last) if index < self._last else None
        if first and after and is_only_redrawn(*map(dialect.to_ascii, (before, own, after))):
            return Segment(start, end, [], end, [])
        segment = _play(dialect.encoding, start, before, own, after)
        if first and not self._moves(index - 1) and dialect.find(before, dialect.line_end) < 0:
            # The first line began out of sight, so it is left to be read by itself.
            if (found := dialect.find(own, dialect.line_end)) < 0:
                return None
            start += found + dialect.unit
            lines = [line for line in segment.lines if line.offset >= start]
            return Segment(start, end, lines, max(start, segment.settled), segment.open_rows)
        return segment


@lru_cache(maxsize=16)  # A file is opened again at every poll, and for every page.
def _scans_of(version: Hashable) -> dict[int, bool]:
    return {}


@lru_cache(maxsize=8)
def _play(encoding: str, start: int, before: bytes, own: bytes, after: bytes | None) -> Segment:
    """`after` is None where the file ends in this segment."""
    dialect, is_midway = ForeignText(encoding), start > len(before)
    *whole, rest = dialect.split(own)
    ends = list(accumulate((len(line) + dialect.unit for line in whole), initial=start))
    if rest and after is not None:
        ends.append(start + len(own))
    *texts, rest_text = dialect.decode_block(own).split("\n")
    screen = Screen(color=True, line=MAX_ROWS if is_midway else 0, keeps_restarted_bars=False)
    screen.play(
        [
            (dialect.decode_block(before), start),
            *((f"{text}\n", end) for text, end in zip(texts, ends[1:], strict=False)),
            (rest_text, start + len(own)),
            (dialect.decode_block(after or b""), math.inf),
        ]
    )
    finished = screen.release(math.inf, at_once=True)
    live = screen.finish()

    end = ends[-1]
    lines: list[Line] = []
    open_rows = []
    for row in (*finished, *live):
        is_old, is_left = (row.changed or 0) <= start, row.time <= end
        # A blank row that old may only stand for one whose text is out of sight.
        is_filler = is_old and not row.text and (is_midway or not is_left)
        if after is None and not is_left:
            open_rows.append(row.text)
        elif row.time > start and (is_old or is_left) and not is_filler:
            offset = int(min(row.time, end)) - dialect.unit
            is_beside = lines and lines[-1].offset == offset
            lines.append(Line(offset, lines[-1].number + 1 if is_beside else 1, row.text))

    # An old row will belong to the segment's end, which may be where the file ends now.
    due = (min(row.time, end) if (row.changed or 0) <= start else row.time for row in live)
    first_due = min(due, default=math.inf)
    settled = max((each for each in ends if each < first_due), default=start)
    return Segment(start, start + len(own), lines, settled, open_rows)
