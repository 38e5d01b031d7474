"""Works out which span of time `logs --since` and `--until` mean, for one log."""

import math
import re
import time
from datetime import datetime

import click

from ..._store.logs.entries import parse_time
from ..._store.logs.time_lookup import TimeSpan
from ..._store.queries.stored import StoredLog
from ..._store.queries.times import instants_of_clock_time, parse_since
from .console import Console

_LINES_AT_EDGE = 20
_REST_OF_SECOND = 0.9995
_EARLIEST, _LATEST = 1e6, 1e10  # Every system can make a date of the times between these.


class LogTimes:
    """When a log begins and ends. A bare time of day, such as 03:00, is looked for in between."""

    def __init__(self, console: Console, log: StoredLog) -> None:
        self._console = console
        record, reader = log._record(), log._reader()
        pages = reader.read_after(None, _LINES_AT_EDGE), reader.read_before(None, _LINES_AT_EDGE)
        parsed = (parse_time(entry.time) for page in pages for entry in page.entries)
        self._times = [each for each in parsed if each and each.tzinfo]
        seconds = [each.timestamp() for each in self._times] or [time.time()]
        self._first, self._last = min(seconds), max(seconds)
        self._is_running = bool(record and not record.finished)

    def span(self, since_text: str | None, until_text: str | None) -> TimeSpan:
        since = -math.inf if since_text is None else parse_since(since_text)
        until = math.inf if until_text is None else parse_since(until_text)
        since_days, until_days = self._instants(since_text), self._instants(until_text)
        if since_text and since_days:
            in_order = [each for each in since_days if until_days or each <= until]
            since = self._choose(since_text, in_order or since_days)
        if until_text and until_days:
            if since_text is None:
                until = self._choose(until_text, until_days)
            else:
                start = min(max(since, _EARLIEST), _LATEST)
                later = instants_of_clock_time(until_text, start, start)
                until = min(each for each in later if each >= start)
        if since > until:
            raise click.UsageError(
                f"--since is {_format(since)}, which is after --until, {_format(until)}."
            )
        # Lines are timed to the millisecond, but people copy the whole seconds that we show.
        if until.is_integer() and not re.search(r":\d\d[.,]\d", until_text or ""):
            until += _REST_OF_SECOND
        return TimeSpan(since, until)

    def say_that_nothing_is_in(self, span: TimeSpan, cell: int | None) -> None:
        bounds = zip(("since", "until"), span, strict=True)
        when = " ".join(f"{word} {_format(each)}" for word, each in bounds if math.isfinite(each))
        extent = f" The log goes from {_format(self._first)} to {_format(self._last)}."
        subject = "There are" if cell is None else f"In [{cell}] has"
        self._console.say(f"{subject} no lines {when}.{extent if self._times else ''}")

    def _instants(self, text: str | None) -> list[float]:
        return instants_of_clock_time(text, self._first, self._end()) if text else []

    def _end(self) -> float:
        return max(self._last, time.time()) if self._is_running else self._last

    def _choose(self, text: str, instants: list[float]) -> float:
        """The latest instant that the log has reached, or else the one nearest to its run."""
        inside = [each for each in instants if self._first <= each <= self._last]
        if self._is_running and not inside:
            inside = [each for each in instants if self._first <= each <= self._end()][:1]
        nearest = min(instants, key=lambda each: max(self._first - each, each - self._end()))
        chosen = inside[-1] if inside else nearest
        if any(each.utcoffset() != each.astimezone().utcoffset() for each in self._times):
            local = datetime.fromtimestamp(chosen).astimezone().isoformat(" ", "seconds")
            self._console.say(f"{text} is taken as {local}. The log has another time zone.")
        elif len(inside) > 1:
            self._console.say(f"{text} is taken as {_format(chosen)}. Add a date for another day.")
        return chosen


def _format(seconds: float) -> str:
    try:
        return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"
    except (ValueError, OverflowError, OSError):  # An age such as 5000y is before any date.
        return "long ago"
