"""Tells how output moves the terminal cursor between rows. No I/O.

A scan is far faster than folding, so readers use it to skip the folding that would change nothing.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from .fold import MAX_REDRAWN_LENGTH, MAX_ROWS

# Each sequence that `Screen` obeys and that can move to another row, except for a line feed.
_LEAVES_LINE = re.compile(rb"\x1b(?:\[[\d;:]*[ABEFHLMdfu]|[8DEM])")
_TEXT_AND_CONTROLS = re.compile(rb"([^\0-\x1f]*)((?:\x1b\[[0-?]*[@-~]|[\0-\x1f])*)")
# A line feed, a vertical move, a sequence that stays on its row, or any other sequence.
_CONTROL = re.compile(rb"\n|\x1b\[(\d{0,4})([ABEF])|\x1b\[[0-?]*[CDGJKhlm]|(\x1b)")


class _CursorPath(NamedTuple):
    """Where the terminal cursor went. Rows count downwards from the one where it began."""

    top: int  # The highest row that it reached.
    end: int  # The row on which it ended.
    written: frozenset[int] = frozenset()  # The rows on which text was written.


def leaves_line(data: bytes) -> bool:
    """Whether an escape sequence in this output moves the terminal cursor to another row."""
    return b"\x1b" in data and _LEAVES_LINE.search(data) is not None


def is_only_redrawn(before: bytes, middle: bytes, after: bytes) -> bool:
    """Whether the middle of three consecutive stretches of output yields no finished line.

    That is so if `after` goes back up over every row that `middle` reached, and each of those rows
    that `before` wrote on is written again. The answer is False if the scan cannot tell.
    """
    if not (
        (middle_path := _path_of_output(middle))
        and (after_path := _path_of_output(after))
        and (before_path := _path_of_output(before))
    ):
        return False
    # From here on, rows count from the one on which `middle` begins.
    top_of_after = middle_path.end + after_path.top
    rewritten = middle_path.written | {middle_path.end + row for row in after_path.written}
    written_before = (row - before_path.end for row in before_path.written)
    return top_of_after <= middle_path.top and all(
        row < top_of_after or row in rewritten for row in written_before
    )


@lru_cache(maxsize=8)
def _path_of_output(data: bytes) -> _CursorPath | None:
    """None unless the output covers few rows, and moves between them by simple steps."""
    row = top = 0
    written = set()
    for text, controls in _TEXT_AND_CONTROLS.findall(data):
        if text:
            written.add(row)
        step = _path_of_controls(controls)
        if not step or len(text) > MAX_REDRAWN_LENGTH:
            return None
        if row + step.top < top:
            top = row + step.top
        row += step.end
    if max([row, *written]) - top >= MAX_ROWS:
        return None
    return _CursorPath(top, row, frozenset(written))


@lru_cache(maxsize=256)
def _path_of_controls(controls: bytes) -> _CursorPath | None:
    """None if one of these controls has an effect that this scan cannot follow."""
    row = top = 0
    for control in _CONTROL.finditer(controls):
        number, command, unknown = control.groups()
        if unknown:
            return None
        if command or control[0] == b"\n":
            distance = int(number or 0) or 1
            row += -distance if command in (b"A", b"F") else distance
            top = min(top, row)
    return _CursorPath(top, row)
