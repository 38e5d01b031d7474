"""Folds a foreign file whose redraws span several lines, as a recorder would have folded them.

Folding from the file's start would take unbounded time, and folding from wherever a reader happens
to be would give each reader different lines. So the file is cut into fixed segments. The lines of a
segment are found by replaying it on a `Screen`, between the segment before and the segment after.
Byte offsets serve as that screen's clock, so the time of each line is its place in the file. Where
no escape sequence nearby moves the terminal cursor to another row, nothing is replayed.

A row belongs at the offset where the terminal cursor last left it. So a row that is redrawn after
it was read comes again, after every cursor that readers have been given. A row that the next
segment neither rewrites nor leaves for good belongs at the end of its own segment, since the replay
of a later segment could not see its text.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from ..terminal.cursor_scan import is_only_redrawn, leaves_line
from ..terminal.fold import MAX_ROWS, Screen
from .line_parsers import ForeignTextParser

SEGMENT_BYTES = 100_000
_SLACK_BYTES = 4096  # A segment ends up to this much early, so that it ends with a whole line.


class ReplayedLine(NamedTuple):
    """A folded line, and its place in the file."""

    offset: int  # The last code unit of the file's line in which the terminal cursor left this row.
    number: int  # Its place among the lines that have this offset, counted from 1.
    text: str


class Segment(NamedTuple):
    """The result of replaying the bytes from `start` to `end`."""

    start: int
    end: int
    lines: list[ReplayedLine]
    finished_end: int  # If the file ends soon after, lines past this offset may still be redrawn.
    open_rows: list[str]  # In the last segment, the rows that the terminal cursor has not left.


class Replay:
    """Finds the folded lines of one foreign file, a segment at a time."""

    def __init__(
        self,
        read: Callable[[int, int], bytes],
        size: int,
        parser: ForeignTextParser,
        version: Hashable,
    ) -> None:
        """`read` gives the bytes between two offsets. `version` changes whenever the file does."""
        self._read = read
        self._size = size
        self._parser = parser
        self._last_index = (size - 1) // SEGMENT_BYTES
        self._scan_results = _scan_results_of(version)

    def covers(self, start: int, end: int) -> bool:
        """Whether any of these bytes may need replaying."""
        return any(map(self._needs_replay, self._indexes(start, end)))

    def segments(self, start: int, end: int) -> Iterator[Segment]:
        """The segments that overlap these bytes and need replaying."""
        for index in self._indexes(start, end):
            segment = self._segment(index)
            if segment and segment.start < end and start < segment.end:
                yield segment

    @cached_property
    def finished_end(self) -> int | None:
        """The offset where the finished lines end. None if the file's end needs no replaying."""
        if not (last := self._segment(self._last_index)):
            return None
        if last.finished_end == last.start:  # The unfinished lines may begin a segment earlier.
            earlier = self._segment(self._last_index - 1)
            if earlier and earlier.end == last.start:
                return earlier.finished_end
        return last.finished_end

    def finished_end_up_to(self, offset: int) -> int | None:
        """`finished_end`, if that is not past `offset`. Far from the file's end, this is free."""
        is_near_end = offset + _SLACK_BYTES >= (self._last_index - 1) * SEGMENT_BYTES
        end = self.finished_end if is_near_end else None
        return end if end is not None and end <= offset else None

    def unfinished(self, offset: int) -> list[str]:
        """The text of each row from `offset` to the end of the file."""
        segments = list(self.segments(min(offset, self._size - 1), self._size))
        texts = [line.text for each in segments for line in each.lines if line.offset >= offset]
        return texts + [text for each in segments for text in each.open_rows]

    def _indexes(self, start: int, end: int) -> range:
        """The indexes of the segments that may overlap these bytes."""
        return range(start // SEGMENT_BYTES, (end + _SLACK_BYTES) // SEGMENT_BYTES + 1)

    def _needs_replay(self, index: int) -> bool:
        neighbourhood = (index - 1, index, index + 1)
        return 0 <= index <= self._last_index and any(map(self._moves_between_rows, neighbourhood))

    def _moves_between_rows(self, index: int) -> bool:
        """Whether an escape sequence in this segment moves the terminal cursor to another row."""
        if index not in self._scan_results:
            start, end = index * SEGMENT_BYTES, (index + 1) * SEGMENT_BYTES
            data = self._read(max(0, start - _SLACK_BYTES), end) if start < self._size else b""
            self._scan_results[index] = leaves_line(self._parser.with_ascii_controls(data))
        return self._scan_results[index]

    def _start_of_segment(self, index: int) -> int:
        """A segment starts after a line end if it can, else at an escape, else at a character."""
        if index <= 0:
            return 0
        if index > self._last_index:
            return self._size
        parser, earliest = self._parser, index * SEGMENT_BYTES - _SLACK_BYTES
        data = self._read(earliest, earliest + _SLACK_BYTES + parser.unit_size)
        if (found := parser.rfind(data[:_SLACK_BYTES], parser.line_end)) >= 0:
            return earliest + found + parser.unit_size
        if (found := parser.rfind(data, "\x1b".encode(parser.encoding))) >= 0:
            return earliest + found
        return earliest + parser.start_of_last_character(data)

    def _segment(self, index: int) -> Segment | None:
        """None if the segment's lines can be read one by one, without a replay."""
        if not self._needs_replay(index):
            return None
        parser = self._parser
        before_start, start, end, after_end = map(
            self._start_of_segment, range(index - 1, index + 3)
        )
        before, middle = self._read(before_start, start), self._read(start, end)
        after = self._read(end, after_end) if index < self._last_index else None
        is_midway = before_start > 0
        if (
            is_midway
            and after
            and is_only_redrawn(*map(parser.with_ascii_controls, (before, middle, after)))
        ):
            return Segment(start, end, [], end, [])
        segment = _play(parser.encoding, start, before, middle, after)
        if (
            is_midway
            and not self._moves_between_rows(index - 1)
            and parser.find(before, parser.line_end) < 0
        ):
            # The first line began before all that was replayed, so the caller reads it by itself.
            if (found := parser.find(middle, parser.line_end)) < 0:
                return None
            start += found + parser.unit_size
            lines = [line for line in segment.lines if line.offset >= start]
            return Segment(start, end, lines, max(start, segment.finished_end), segment.open_rows)
        return segment


@lru_cache(maxsize=16)
def _scan_results_of(version: Hashable) -> dict[int, bool]:
    """The cache of `_moves_between_rows` for a file, which each poll and each page opens anew."""
    return {}


@lru_cache(maxsize=8)
def _play(encoding: str, start: int, before: bytes, middle: bytes, after: bytes | None) -> Segment:
    """Replay the segment `middle`, which begins at `start`. `after` is None for the last one."""
    parser, is_midway = ForeignTextParser(encoding), start > len(before)
    *whole_lines, rest = parser.split(middle)
    lengths = (len(line) + parser.unit_size for line in whole_lines)
    line_ends = list(accumulate(lengths, initial=start))
    if rest and after is not None:
        line_ends.append(start + len(middle))
    *texts, rest_text = parser.decode_block(middle).split("\n")
    screen = Screen(color=True, line=MAX_ROWS if is_midway else 0, keeps_restarted_bars=False)
    screen.play(
        [
            (parser.decode_block(before), start),
            *((f"{text}\n", end) for text, end in zip(texts, line_ends[1:], strict=False)),
            (rest_text, start + len(middle)),
            (parser.decode_block(after or b""), math.inf),
        ]
    )
    finished = screen.release(math.inf, at_once=True)
    live = screen.finish()

    # Each row's `time` is now the offset at which the terminal cursor last left it, and its
    # `changed_at` is the offset at which it was last written.
    end = line_ends[-1]
    lines: list[ReplayedLine] = []
    open_rows = []
    for row in (*finished, *live):
        was_written_earlier, was_left = (row.changed_at or 0) <= start, row.time <= end
        # A blank row from an earlier segment may only stand for one whose text was not replayed.
        is_placeholder = was_written_earlier and not row.text and (is_midway or not was_left)
        if after is None and not was_left:
            open_rows.append(row.text)
        elif row.time > start and (was_written_earlier or was_left) and not is_placeholder:
            offset = int(min(row.time, end)) - parser.unit_size
            number = lines[-1].number + 1 if lines and lines[-1].offset == offset else 1
            lines.append(ReplayedLine(offset, number, row.text))

    # A live row from an earlier segment will belong at this segment's end at the latest, and that
    # may be where the file ends now.
    live_offsets = (
        min(row.time, end) if (row.changed_at or 0) <= start else row.time for row in live
    )
    first_live_offset = min(live_offsets, default=math.inf)
    finished_end = max((each for each in line_ends if each < first_live_offset), default=start)
    return Segment(start, start + len(middle), lines, finished_end, open_rows)
