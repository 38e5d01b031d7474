"""Finds the lines of a span of time by bisection, reading little of a large log.

Timestamps are compared as instants, so a change of time zone does not disturb their order. They run
backwards only where the clock was set back, and a span of time may then have several stretches. So
this is no plain binary search: it keeps halving every piece of a file that lies near a bound of the
span, or whose ends are out of order.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ..line_format import MAX_PIECE_BYTES
from .entries import Stretch, seconds_of
from .part import Part, Position
from .reader import Reader

_SMALL_LOG_BYTES = 1 << 20  # Each line of a log up to this size is looked at.
_SMALL_PIECE_BYTES = 1 << 13  # In a larger log, a piece of this size is no longer halved.
_MIN_PIECES = 64  # This many are always probed, in case the clock was wrong for a while.
_PROBE_BYTES = 512
_TIMESTAMP_LENGTH = 29


class TimeSpan(NamedTuple):
    """The time between two instants, both included, in seconds since the epoch."""

    since: float = -math.inf
    until: float = math.inf

    def side_of(self, time: float) -> int:
        """-1 for a time before the span, 0 for one inside it, and 1 for one after it."""
        return (time > self.until) - (time < self.since)


class _TimedLine(NamedTuple):
    """The offset at which a line starts, and its time."""

    offset: int
    time: float


def stretches_in(reader: Reader, span: TimeSpan) -> tuple[list[Stretch], Position]:
    """The stretches whose lines are in the span, and the position of the log's present end.

    The gap of a deleted part belongs to a stretch if that part may have had such lines.
    """
    size = reader.size()
    small_piece = _SMALL_LOG_BYTES if size <= _SMALL_LOG_BYTES else _SMALL_PIECE_BYTES
    edges: list[Position] = []  # Stretches start and end at these in turn.

    def note(is_inside: bool, position: Position) -> None:
        if is_inside != len(edges) % 2:
            edges.append(position)

    end, last_side, next_number = Position(), -1, 0
    for part in reader.open_parts():
        bisection = _Bisection(part, span, small_piece, size // _MIN_PIECES)
        for index, line in enumerate(bisection.lines()):
            side = span.side_of(line.time)
            if index == 0 and part.number != next_number:
                note(side == 0 or side != last_side, end)
            if (side == 0) != len(edges) % 2:
                note(side == 0, part.position(line.offset if index else 0))
            last_side = side
        end, next_number = part.position(bisection.end), part.number + 1
    note(False, end)
    cursors = [str(each) for each in edges]
    return list(map(Stretch, cursors[::2], cursors[1::2])), end


class _Bisection:
    """Picks lines of one part, such that those left out are on the same side as the one before."""

    def __init__(self, part: Part, span: TimeSpan, small_piece: int, large_piece: int) -> None:
        self.end = part.end_of_lines()
        self._part = part
        self._span = span
        self._small_piece = small_piece
        self._large_piece = large_piece

    def lines(self) -> Iterator[_TimedLine]:
        """In the order of the file."""
        # The `start` marker is left out. Its time is when it was written, which may be after that
        # of the lines that follow it.
        if not (first := self._probe(0, self.end)):
            return
        last, distance = None, _PROBE_BYTES
        while not last and self.end - distance > first.offset:
            last, distance = self._probe(self.end - distance, self.end), distance * 4
        if last:
            yield from self._between(first, last, math.inf)
        yield from self._each_line((last or first).offset, self.end)

    def _between(self, first: _TimedLine, last: _TimedLine, margin: float) -> Iterator[_TimedLine]:
        """From `first` up to `last`. `margin` is the duration of the piece that was halved.

        A step back of the clock makes a piece look shorter than it is, and can so hide a bound. A
        step that is longer than the margin would have shown in the larger piece.
        """
        size, duration = last.offset - first.offset, last.time - first.time
        side_of = self._span.side_of
        is_clear = duration >= 0 and side_of(first.time - margin) == side_of(last.time + margin)
        if is_clear and self._small_piece < size <= self._large_piece:
            yield first
        elif size > self._small_piece and (
            middle := self._probe(first.offset + size // 2, last.offset)
        ):
            yield from self._between(first, middle, abs(duration))
            yield from self._between(middle, last, abs(duration))
        else:
            yield from self._each_line(first.offset, last.offset)

    def _probe(self, after: int, before: int) -> _TimedLine | None:
        """The first line with a time that starts between two offsets, if there is one nearby."""
        parser, length = self._part.parser, _PROBE_BYTES
        after -= after % parser.unit_size
        while True:
            data = self._part.read(after, min(before, after + length))
            cut_line = parser.find(data, parser.line_end) + parser.unit_size
            if cut_line >= parser.unit_size:
                for line in self._timed_lines(after + cut_line, data[cut_line:]):
                    return line
            if after + length >= before or length > 4 * MAX_PIECE_BYTES:
                return None
            length *= 4

    def _each_line(self, start: int, end: int) -> Iterator[_TimedLine]:
        while start < end and (block := self._part.block_after(start, _SMALL_PIECE_BYTES)):
            yield from self._timed_lines(start, block[: end - start])
            start += len(block)

    def _timed_lines(self, offset: int, data: bytes) -> Iterator[_TimedLine]:
        """A damaged line has no time, and is left out."""
        parser = self._part.parser
        for line in parser.split(data):
            head = line[: _TIMESTAMP_LENGTH * parser.unit_size].decode(parser.encoding, "replace")
            if len(head) == _TIMESTAMP_LENGTH and (time := seconds_of(head)) is not None:
                yield _TimedLine(offset, time)
            offset += len(line) + parser.unit_size
