"""The options with which `logs` chooses lines: `-n`, `--cell`, `--since` and `--until`."""

from collections.abc import Callable

from ..._store.logs.time_lookup import TimeSpan
from ..._store.queries.selecting import ALL_TIME, WHOLE_LOG, Selection
from ..._store.queries.stored import StoredLog
from ..._store.runs.records import Record
from .console import Console
from .log_times import LogTimes
from .printer import Printer


class LineOptions:
    """Prints the lines that those options ask for, and says what the lines alone do not tell."""

    def __init__(
        self,
        console: Console,
        last: int | None,
        cell: int | None,
        since: str | None,
        until: str | None,
    ) -> None:
        self.selects = any(each is not None for each in (cell, since, until))
        # A script that asks for the last N lines gets just that many.
        self.shows_cells = last is None or cell is not None or console.width() is not None
        self._console = console
        self._last = last
        self._cell = cell
        self._since, self._until = since, until
        self._log_times: LogTimes | None = None
        self._span = ALL_TIME

    def select(
        self, log: StoredLog, select: Callable[[int | None, TimeSpan], Selection]
    ) -> Selection:
        """`select` finds the lines of a cell and a span of time, here or on a server."""
        if self._since is not None or self._until is not None:
            self._log_times = LogTimes(self._console, log)
            self._span = self._log_times.span(self._since, self._until)
        return select(self._cell, self._span) if self.selects else WHOLE_LOG

    def print_so_far(self, printer: Printer, log: StoredLog, selection: Selection) -> None:
        printer.print_so_far(log, selection, self._last)
        for note in selection.notes:
            self._console.say(note)
        self._say_if_empty(printer)

    def follow(
        self, printer: Printer, log: StoredLog, selection: Selection, min_pause: float = 0.0
    ) -> Record | None:
        """As `Printer.follow_selection`."""
        for note in selection.notes:
            self._console.say(note)
        record = printer.follow_selection(log, selection, self._last, min_pause)
        if selection.awaits_cell and record and not printer.has_printed:
            self._console.say(f"In [{self._cell}] never ran.")
        else:
            self._say_if_empty(printer)
        return record

    def _say_if_empty(self, printer: Printer) -> None:
        if self._log_times and not printer.has_printed and self._last != 0:
            self._log_times.say_that_nothing_is_in(self._span, self._cell)
