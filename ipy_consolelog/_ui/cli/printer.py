"""Prints a log's lines, for `logs` and `submit`."""

import os
from collections.abc import Iterable

from ..._store.logs.entries import Entry, is_cell_marker
from ..._store.queries import selecting
from ..._store.queries.follow import Follower
from ..._store.queries.selecting import WHOLE_LOG, LinePicker, Selection
from ..._store.queries.stored import StoredLog
from ..._store.runs.records import Record
from ..._store.terminal.colors import strip_color
from ..view.plain_lines import line_text
from .console import Console

_TIMESTAMP_WIDTH = 29
_MAX_UNFINISHED_CHARS = 4000

_WRAPPING_OFF = "\x1b[?7l"
_WRAPPING_ON = "\x1b[?7h"


class Printer:
    """Prints lines to a console, with their timestamps if `times` is set.

    On a terminal the lines keep their colours. Unfinished lines, such as progress bars, are drawn
    below the finished ones, and are erased and drawn again whenever they change.
    """

    def __init__(self, console: Console, *, times: bool = False, cells: bool = True) -> None:
        """`cells` adds a line for the start of each cell, and one for its outcome."""
        self.has_printed = False
        self._console = console
        self._cells = cells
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

    def print_so_far(self, log: StoredLog, selection: Selection, last: int | None) -> None:
        """Print the selected lines that the log has now, or only the last few of them."""
        if last is not None:
            self.print(selecting.last_lines(log, selection, last))
            return
        for batch in selecting.lines_so_far(log, selection, merge=not self._times):
            self.print(batch)

    def follow(self, log: StoredLog) -> Record:
        """Print until the log has ended, and return its last record."""
        record = self.follow_selection(log, WHOLE_LOG, None)
        assert record is not None  # A follower stops only when a record says so.
        return record

    def follow_selection(
        self, log: StoredLog, selection: Selection, last: int | None, min_pause: float = 0.0
    ) -> Record | None:
        """Like `follow`, but if the selection ends before the log does, this returns None then.

        Once it has caught up, it polls at most every `min_pause` seconds.
        """
        if last is not None:
            selection = selecting.only_last(log, selection, last)
        for batch in selecting.closed_lines(log, selection, merge=not self._times):
            self.print(batch)
        if selection.open_start is None:
            return None
        picker = LinePicker(selection)
        merge = not self._times and not picker.needs_times
        follower = Follower(log, selection.open_start, cells=True, merge=merge)
        try:
            for update in follower:
                lines = picker.pick(update.lines, is_caught_up=update.page.at_end)
                unfinished = picker.pick_unfinished(follower.unfinished())
                self._redraw(lines, update.notice, unfinished if self._is_terminal else [])
                self._console.raise_if_pipe_closed()
                if picker.is_done:
                    return None
                if update.page.at_end and not update.done:
                    follower.delay = max(follower.delay, min_pause)
        except KeyboardInterrupt:
            self.print(picker.pick_unfinished(follower.unfinished()))
            raise
        return update.record

    def _format(self, entry: Entry) -> str:
        text = line_text(entry, color=self._use_color)
        return f"{entry.time or '':{_TIMESTAMP_WIDTH}} {text}" if self._times else text

    def _redraw(self, finished: list[Entry], notice: str | None, unfinished: list[Entry]) -> None:
        rows = self._unfinished_rows(unfinished)
        if not self._cells:
            finished = [entry for entry in finished if not is_cell_marker(entry)]
        self.has_printed |= bool(finished)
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
