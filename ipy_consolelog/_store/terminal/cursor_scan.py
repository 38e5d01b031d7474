"""Tells how output moves the cursor, far faster than folding it would. No I/O."""

import re
from functools import lru_cache
from typing import NamedTuple

from .fold import MAX_REDRAWN_LENGTH, MAX_ROWS

# Whatever `Screen` obeys that can change the row, but for a line feed.
_LEAVES_LINE = re.compile(rb"\x1b(?:\[[\d;:]*[ABEFHLMdfu]|[8DEM])")
_TEXT_AND_CONTROLS = re.compile(rb"([^\0-\x1f]*)((?:\x1b\[[0-?]*[@-~]|[\0-\x1f])*)")
_CONTROL = re.compile(rb"\n|\x1b\[(\d{0,4})([ABEF])|\x1b\[[0-?]*[CDGJKhlm]|(\x1b)")


class _Path(NamedTuple):
    """Rows are counted downwards from where the cursor began."""

    top: int
    end: int
    written: frozenset[int] = frozenset()


def leaves_line(data: bytes) -> bool:
    return b"\x1b" in data and _LEAVES_LINE.search(data) is not None


def is_only_redrawn(before: bytes, own: bytes, after: bytes) -> bool:
    """True only if `own` finishes no row, and all that `before` left in reach is written again."""
    if not ((middle := _path(own)) and (last := _path(after)) and (first := _path(before))):
        return False
    top = middle.end + last.top
    rewritten = middle.written | {middle.end + row for row in last.written}
    earlier = (row - first.end for row in first.written)
    return top <= middle.top and all(row < top or row in rewritten for row in earlier)


@lru_cache(maxsize=8)
def _path(data: bytes) -> _Path | None:
    """None unless it is plainly a few rows, and simple steps between them."""
    row = top = 0
    written = set()
    for text, controls in _TEXT_AND_CONTROLS.findall(data):
        if text:
            written.add(row)
        step = _step(controls)
        if not step or len(text) > MAX_REDRAWN_LENGTH:
            return None
        if row + step.top < top:
            top = row + step.top
        row += step.end
    return _Path(top, row, frozenset(written)) if max([row, *written]) - top < MAX_ROWS else None


@lru_cache(maxsize=256)
def _step(controls: bytes) -> _Path | None:
    row = top = 0
    for control in _CONTROL.finditer(controls):
        number, command, unknown = control.groups()
        if unknown:
            return None
        if command or control[0] == b"\n":
            row += (int(number or 0) or 1) * (-1 if command in (b"A", b"F") else 1)
            top = min(top, row)
    return _Path(top, row)
