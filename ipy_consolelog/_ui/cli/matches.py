"""Prints what a search of every log finds, as it finds it."""

import json
import re
from functools import lru_cache

from ..._store.logs.entries import Entry, parse_time
from ..._store.queries.search import Step
from ..._store.runs.info import info
from ..._store.runs.records import Record
from ..._store.runs.renames import notebook_of
from ..._store.runs.titles import rank_tag, title
from ..._store.terminal.colors import strip_color
from .console import Console, one_line
from .printer import PROMPT
from .summary import state_label

_CHARS_AROUND_MATCH = 150


class MatchPrinter:
    """A person gets each run's name above its matches. A program gets the id on each line."""

    def __init__(self, console: Console, text: str, *, only_ids: bool, as_json: bool) -> None:
        self.has_found = False
        self._console = console
        self._sought = re.compile(re.escape(text), re.IGNORECASE)
        self._only_ids = only_ids
        self._as_json = as_json
        self._is_for_person = console.width() is not None
        self._last_id = ""
        self._held: list[str] = []  # The matches of one block, since a write for each is slow.

    def take(self, step: Step) -> None:
        if step.match:
            self._held.append(self._format(step.record, step.match, step.cell))
            self.has_found, self._last_id = True, step.record.id
        if not (step.match and step.cursor):
            if self._held:
                self._console.write("".join(self._held))
                self._held.clear()
            self._console.check_reader()
        if step.trouble:
            self._console.say(f"Could not search all of {step.record.id}. {step.trouble}")

    def finish(self) -> None:
        if self._as_json:
            self._console.write("]\n" if self.has_found else "[]\n")

    def _format(self, record: Record, match: Entry, cell: int | None) -> str:
        text = strip_color(match.text)
        if self._as_json:
            line = {"kind": match.kind, "time": match.time, "text": text, "cursor": match.cursor}
            run = {"id": record.id, "name": record.name, "cell": cell}
            item = json.dumps(info(record) if self._only_ids else run | line)
            # Each line is whole as it is printed, so the comma is the next one's.
            return f"{',' if self.has_found else '['}{item}\n"
        if self._only_ids:
            return f"{record.id}\n"
        place = _clock(match.time)
        place += "" if cell is None else f"  cell {cell}"
        prompt = PROMPT if match.kind == "in" else ""
        if not self._is_for_person:
            return f"{record.id}  {place}  {prompt}{text}\n"
        heading = "" if record.id == self._last_id else _heading(record)
        return f"{heading}  {place}  {prompt}{self._excerpt(text)}\n"

    def _excerpt(self, text: str) -> str:
        if len(text) <= 3 * _CHARS_AROUND_MATCH or not (found := self._sought.search(text)):
            return text
        start, end = max(0, found.start() - _CHARS_AROUND_MATCH), found.end() + _CHARS_AROUND_MATCH
        return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))


def _heading(record: Record) -> str:
    rank = f"[{tag}] " if (tag := rank_tag(record)) else ""
    name = one_line(title(record, notebook_of(record)))
    return f"{record.id}  {state_label(record)}  {rank}{name}\n"


@lru_cache(maxsize=16)
def _clock(time: str | None) -> str:
    """In local time, as `list` gives it, wherever the log was written."""
    when = parse_time(time)
    return f"{when.astimezone():%Y-%m-%d %H:%M:%S}" if when else "-"
