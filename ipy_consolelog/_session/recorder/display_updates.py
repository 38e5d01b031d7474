"""A display that is drawn again and again. What changes in place folds, and new rows are history.

Frames are compared about once a second, not at each redraw, which may come thousands of times.
"""

import time
from collections import Counter
from collections.abc import Hashable

from ..._journal.journal import Journal
from ..._store.terminal.progress_bars import restarted_lines

_DRAWING_SECONDS = 0.5
_MAX_HELD_LENGTH = 1 << 16
_COMPARED_LENGTH = 200


class UpdatedDisplay:
    """One display, or one area that is cleared, as the lines of its latest frame.

    The journal holds the lines that are not in the log yet, and writes them when a cell ends.
    """

    def __init__(self, journal: Journal, key: Hashable) -> None:
        self._journal = journal
        self._key = key
        self._lines: list[str] = []
        self._drawn = 0.0
        self._seen: list[str] = []  # At the last look.
        self._added: set[str] = set()
        self._changed: set[str] = set()
        self._written: Counter[str] = Counter()

    def draw(self, text: str) -> None:
        if self._key not in self._journal.sources:
            self._seen = [*map(_words, self._lines)]
            self._written, self._added = Counter(self._seen), set()
        lines = text.removesuffix("\n").split("\n") if text else []
        self._write_restarted_bars(lines)
        self._lines, self._drawn = lines, time.monotonic()
        self._seen = self._seen or [*map(_words, self._lines)]
        self._hold()
        if len(text) > _MAX_HELD_LENGTH:
            self.finish()

    def finish(self) -> None:
        self._journal.close_source(self._key)

    def look(self) -> None:
        """Write the rows that the last look found, if they still stand, and find the new ones."""
        is_half_drawn = time.monotonic() - self._drawn < _DRAWING_SECONDS
        is_half_drawn &= len(self._lines) < len(self._seen)
        if is_half_drawn or self._key not in self._journal.sources:
            return
        lines = [*map(_words, self._lines)]
        if rows := [place for place, line in enumerate(lines) if line in self._added]:
            if rows[0] and not self._written:  # A table's heading may change with its first row.
                self._changed.discard(lines[rows[0] - 1])
            self._write(rows[-1])
        self._added = set()
        if lines != self._seen:
            self._added, changed = _compare(self._seen, lines)
            self._changed = self._changed.intersection(lines) | changed
            self._written &= Counter(lines)
            self._seen = lines

    def _write(self, last_row: int) -> None:
        still = set(self._seen) - self._changed
        rows = [
            line for place, line in self._unwritten() if place <= last_row and _words(line) in still
        ]
        self._written.update(map(_words, rows))
        self._log(rows)
        self._hold()

    def _write_restarted_bars(self, new_lines: list[str]) -> None:
        if restarted := restarted_lines(self._lines, new_lines):
            self._log([line.rstrip() for place, line in self._unwritten() if place in restarted])

    def _log(self, lines: list[str]) -> None:
        self._journal.feed("rows", "res", _encode(lines))
        self._journal.close_source("rows")

    def _hold(self) -> None:
        source = self._journal.source(self._key)
        source.held = True
        source.screen.clear()
        self._journal.feed(self._key, "res", _encode([line for _, line in self._unwritten()]))

    def _unwritten(self) -> list[tuple[int, str]]:
        written, lines = self._written.copy(), []
        for place, line in enumerate(self._lines):
            if written and written[words := _words(line)]:
                written[words] -= 1
            else:
                lines.append((place, line))
        return lines


def _words(line: str) -> str:
    """A table's columns widen as it grows, and its rows are the same for all that."""
    return " ".join(line.split())


def _encode(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")


def _compare(old: list[str], new: list[str]) -> tuple[set[str], set[str]]:
    """The lines that were added, and those that took another's place."""
    from difflib import SequenceMatcher

    def likeness(one: str, other: str) -> float:
        return SequenceMatcher(None, one[:_COMPARED_LENGTH], other[:_COMPARED_LENGTH]).ratio()

    added: set[str] = set()
    changed: set[str] = set()
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        lines, replaced = new[new_start:new_end] if kind != "equal" else [], end - start
        extra = max(0, len(lines) - replaced)
        are_above = (
            extra
            and replaced
            and likeness(old[start], lines[extra]) > likeness(old[start], lines[0])
        )
        added.update(lines[:extra] if are_above else lines[replaced:])
        changed.update(lines[extra:] if are_above else lines[:replaced])
    return added - {""}, changed - added
