"""Prints a log's lines. On a terminal they keep their colours, and unfinished ones move."""

import os
from collections.abc import Iterable

from ..._store.logs.entries import Entry, plain_text
from ..._store.queries.follow import Follower
from ..._store.queries.log import Log
from ..._store.runs.records import Record
from ..._store.terminal.colors import strip_color
from .console import Console

PROMPT = ">>> "
_TIME_WIDTH = 29
_MAX_LIVE_LENGTH = 4000


class Printer:
    def __init__(self, console: Console, *, times: bool = False) -> None:
        self._console = console
        self._times = times
        self._descriptor = console.descriptor()
        self._terminal = (
            self._descriptor is not None
            and console.out.isatty()
            and os.environ.get("TERM") != "dumb"
        )
        self._color = self._terminal and not os.environ.get("NO_COLOR")
        self._drawn: list[str] = []

    def print(self, entries: list[Entry]) -> None:
        self._redraw(entries, None, [])

    def follow(self, log: Log, cursor: str | None = None) -> Record:
        """Print until the log has ended, and return its last record."""
        follower = Follower(log, cursor, merge=not self._times)
        try:
            for update in follower:
                moving = follower.unfinished() if self._terminal else []
                self._redraw(update.lines, update.notice, moving)
                self._console.raise_if_pipe_closed()
        except KeyboardInterrupt:
            self.print(follower.unfinished())
            raise
        assert update.record is not None  # Only a record ends a follower.
        return update.record

    def _format(self, entry: Entry) -> str:
        text = entry.text if self._color and entry.kind != "log" else plain_text(entry)
        if entry.kind == "in":
            text = PROMPT + text
        return f"{entry.time or '':{_TIME_WIDTH}} {text}" if self._times else text

    def _redraw(self, finished: list[Entry], notice: str | None, moving: list[Entry]) -> None:
        rows = self._rows(moving)
        if not finished and not notice and rows == self._drawn:
            return
        output = f"\r\x1b[{len(self._drawn)}A\x1b[J" if self._drawn else ""
        output += "".join(f"{self._format(entry)}\n" for entry in finished)
        if notice:
            self._console.write(output)
            self._drawn, output = [], ""
            self._console.say(notice)
        if rows:
            # With wrapping off, each takes one row however wide it is, so we can find them again.
            output += "\x1b[?7l" + "".join(f"{row}\n" for row in rows) + "\x1b[?7h"
        self._console.write(output)  # In one piece, so that a bar doesn't flicker.
        self._drawn = rows

    def _rows(self, moving: Iterable[Entry]) -> list[str]:
        rows = [self._format(entry) for entry in moving]
        if not rows or self._descriptor is None:
            return []
        height = os.get_terminal_size(self._descriptor).lines or 24
        return [
            row if len(row) <= _MAX_LIVE_LENGTH else strip_color(row)[:_MAX_LIVE_LENGTH]
            for row in rows[-max(1, height - 1) :]
        ]
