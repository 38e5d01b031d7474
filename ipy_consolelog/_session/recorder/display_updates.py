"""Logs a display that is updated again and again, such as a table of training losses.

A line that changes in place is folded, so that only its last state is logged. A row that is added
and then stays is logged soon after it appears. To tell the two apart, the display's states are
compared about once a second, and not at each update, of which there may be thousands.
"""

import time
from collections import Counter
from collections.abc import Hashable

from ..._journal.journal import Journal
from ..._store.terminal.progress_bars import restarted_lines

_DRAWING_SECONDS = 0.5  # For this long, a display that has shrunk may be only half redrawn.
_MAX_BUFFERED_LENGTH = 1 << 16
_COMPARED_LENGTH = 200


class UpdatedDisplay:
    """The current lines of one display, or of one area that is cleared and redrawn.

    The lines that are not in the log yet are buffered in the journal, which writes them when a cell
    ends.
    """

    def __init__(self, journal: Journal, key: Hashable) -> None:
        self._journal = journal
        self._key = key
        self._lines: list[str] = []
        self._drawn_at = 0.0
        # These four have normalized lines: those at the last check, those that it found to be new,
        # those that have taken another's place, and those that are in the log already.
        self._last_checked: list[str] = []
        self._added: set[str] = set()
        self._changed: set[str] = set()
        self._written: Counter[str] = Counter()

    def draw(self, text: str) -> None:
        """Replace the display's text."""
        if self._key not in self._journal.buffers:
            # The journal has closed this display's buffer, and so has logged all of its lines.
            self._last_checked = [*map(_normalize, self._lines)]
            self._written, self._added = Counter(self._last_checked), set()
        lines = text.removesuffix("\n").split("\n") if text else []
        self._log_restarted_bars(lines)
        self._lines, self._drawn_at = lines, time.monotonic()
        self._last_checked = self._last_checked or [*map(_normalize, self._lines)]
        self._buffer_unwritten()
        if len(text) > _MAX_BUFFERED_LENGTH:
            self.finish()

    def finish(self) -> None:
        """Log the lines that are still buffered."""
        self._journal.close_buffer(self._key)

    def log_new_rows(self) -> None:
        """Log the rows that the last check found to be new, if they remain, and find more."""
        is_half_drawn = time.monotonic() - self._drawn_at < _DRAWING_SECONDS
        is_half_drawn &= len(self._lines) < len(self._last_checked)
        if is_half_drawn or self._key not in self._journal.buffers:
            return
        lines = [*map(_normalize, self._lines)]
        if rows := [index for index, line in enumerate(lines) if line in self._added]:
            if rows[0] and not self._written:  # A table's heading may change with its first row.
                self._changed.discard(lines[rows[0] - 1])
            self._log_stable_rows(rows[-1])
        self._added = set()
        if lines != self._last_checked:
            self._added, changed = _compare(self._last_checked, lines)
            self._changed = self._changed.intersection(lines) | changed
            self._written &= Counter(lines)
            self._last_checked = lines

    def _log_stable_rows(self, last_row: int) -> None:
        """Log the lines up to `last_row` that have stayed the same and are not in the log yet."""
        stable = set(self._last_checked) - self._changed
        rows = [
            line
            for index, line in self._unwritten()
            if index <= last_row and _normalize(line) in stable
        ]
        self._written.update(map(_normalize, rows))
        self._log(rows)
        self._buffer_unwritten()

    def _log_restarted_bars(self, new_lines: list[str]) -> None:
        """Log the last state of each progress bar that starts again in `new_lines`."""
        if restarted := restarted_lines(self._lines, new_lines):
            self._log([line.rstrip() for index, line in self._unwritten() if index in restarted])

    def _log(self, lines: list[str]) -> None:
        self._journal.feed("rows", "res", _encode(lines))
        self._journal.close_buffer("rows")

    def _buffer_unwritten(self) -> None:
        """Buffer the unlogged lines in the journal, where views show them as unfinished."""
        buffer = self._journal.buffer(self._key)
        buffer.may_be_replaced = True
        buffer.screen.clear()
        self._journal.feed(self._key, "res", _encode([line for _, line in self._unwritten()]))

    def _unwritten(self) -> list[tuple[int, str]]:
        """The index and text of each line that is not in the log yet."""
        written, lines = self._written.copy(), []
        for index, line in enumerate(self._lines):
            if written and written[normalized := _normalize(line)]:
                written[normalized] -= 1
            else:
                lines.append((index, line))
        return lines


def _normalize(line: str) -> str:
    """Collapse a line's spaces, so that a row stays the same when its table's columns widen."""
    return " ".join(line.split())


def _encode(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")


def _compare(old: list[str], new: list[str]) -> tuple[set[str], set[str]]:
    """The lines that were added, and the lines that took another's place."""
    from difflib import SequenceMatcher

    def similarity(one: str, other: str) -> float:
        return SequenceMatcher(None, one[:_COMPARED_LENGTH], other[:_COMPARED_LENGTH]).ratio()

    added: set[str] = set()
    changed: set[str] = set()
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "equal":
            continue
        lines, replaced = new[new_start:new_end], end - start
        extra = max(0, len(lines) - replaced)
        # The extra lines are above the changed ones if the first old line is more like the line
        # that follows them than like the first new line.
        are_above = (
            extra
            and replaced
            and similarity(old[start], lines[extra]) > similarity(old[start], lines[0])
        )
        added.update(lines[:extra] if are_above else lines[replaced:])
        changed.update(lines[extra:] if are_above else lines[:replaced])
    return added - {""}, changed - added
