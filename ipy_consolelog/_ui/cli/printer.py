"""Prints a log's lines, for `logs` and `submit`."""

import os
from collections.abc import Iterable

from ..._store.logs.entries import Entry, plain_text
from ..._store.queries.follow import Follower
from ..._store.queries.stored import StoredLog
from ..._store.queries.tail import last_lines, lines_so_far, start_of_last
from ..._store.runs.records import Record
from ..._store.terminal.colors import strip_color
from .console import Console

PROMPT = ">>> "  # It marks the lines of a cell's source.
_TIMESTAMP_WIDTH = 29
_MAX_UNFINISHED_CHARS = 4000

_WRAPPING_OFF = "\x1b[?7l"
_WRAPPING_ON = "\x1b[?7h"


class Printer:
    """Prints lines to a console, with their timestamps if `times` is set.

    On a terminal the lines keep their colours. Unfinished lines, such as progress bars, are drawn
    below the finished ones, and are erased and drawn again whenever they change.
    """

    def __init__(self, console: Console, *, times: bool = False) -> None:
        self._console = console
        self._times = times
        self._descriptor = console.descriptor()
        self._is_terminal = (
            self._descriptor is not None
            and console.out.isatty()
            and os.environ.get("TERM") != "dumb"
        )
        self._use_color = self._is_terminal and not os.environ.get("NO_COLOR")
        self._drawn_rows: list[str] = []  # The unfinished lines that are on the screen now.

    def print(self, entries: list[Entry]) -> None:
        """Print lines for good, in place of any unfinished lines on the screen."""
        self._redraw(entries, None, [])

    def say(self, message: str) -> None:
        """Print a message of our own, without leaving unfinished lines on the screen above it."""
        self._redraw([], message, [])

    def print_so_far(self, log: StoredLog, last: int | None) -> None:
        """Print the lines that the log has now, or only the last few of them."""
        if last is not None:
            self.print(last_lines(log, last, inputs=True))
            return
        for batch in lines_so_far(log, None, inputs=True, merge=not self._times):
            self.print(batch)

    def follow(self, log: StoredLog, last: int | None = None, min_pause: float = 0.0) -> Record:
        """Print until the log has ended, and return its last record.

        Once it has caught up, it polls at most every `min_pause` seconds.
        """
        cursor = None if last is None else start_of_last(log, last, True)
        follower = Follower(log, cursor, merge=not self._times)
        try:
            for update in follower:
                unfinished = follower.unfinished() if self._is_terminal else []
                self._redraw(update.lines, update.notice, unfinished)
                self._console.raise_if_pipe_closed()
                if update.page.at_end and not update.done:
                    follower.delay = max(follower.delay, min_pause)
        except KeyboardInterrupt:
            self.print(follower.unfinished())
            raise
        assert update.record is not None  # A follower stops only when a record says so.
        return update.record

    def _format(self, entry: Entry) -> str:
        text = entry.text if self._use_color and entry.kind != "log" else plain_text(entry)
        if entry.kind == "in":
            text = PROMPT + text
        return f"{entry.time or '':{_TIMESTAMP_WIDTH}} {text}" if self._times else text

    def _redraw(self, finished: list[Entry], notice: str | None, unfinished: list[Entry]) -> None:
        rows = self._unfinished_rows(unfinished)
        if not finished and not notice and rows == self._drawn_rows:
            return
        output = _erase_rows_above(len(self._drawn_rows))
        output += "".join(f"{self._format(entry)}\n" for entry in finished)
        if notice:
            self._console.write(output)
            self._drawn_rows, output = [], ""
            self._console.say(notice)
        if rows:
            # With wrapping off, a line takes one row however long it is, so the next redraw knows
            # how many rows to erase.
            output += _WRAPPING_OFF + "".join(f"{row}\n" for row in rows) + _WRAPPING_ON
        self._console.write(output)  # Erasing and drawing in one write prevents flicker.
        self._drawn_rows = rows

    def _unfinished_rows(self, unfinished: Iterable[Entry]) -> list[str]:
        """Format the unfinished lines, keeping only as many of the last as fit the screen."""
        rows = [self._format(entry) for entry in unfinished]
        if not rows or self._descriptor is None:
            return []
        height = os.get_terminal_size(self._descriptor).lines or 24
        return [
            row if len(row) <= _MAX_UNFINISHED_CHARS else strip_color(row)[:_MAX_UNFINISHED_CHARS]
            for row in rows[-max(1, height - 1) :]
        ]


def _erase_rows_above(count: int) -> str:
    """Return the codes that move the terminal cursor up, and erase everything from there down."""
    return f"\r\x1b[{count}A\x1b[J" if count else ""
