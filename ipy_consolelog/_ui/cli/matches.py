"""Prints the matches of `search` as they are found."""

import json
import re
from functools import lru_cache

from ..._store.logs.entries import Entry, parse_time, plain_text
from ..._store.queries.search import Step
from ..._store.runs.info import info
from ..._store.runs.records import Record
from ..._store.runs.renames import notebook_of
from ..._store.runs.titles import name_cell, rank_tag, shorten_end, title
from .. import presenter
from ..view.plain_lines import PROMPT
from .console import Console, one_line

_CHARS_AROUND_MATCH = 150


class MatchPrinter:
    """Prints the steps of one search, as text or as JSON.

    On a screen, each run's name is a heading above its matches. In a pipe or a file, each line
    begins with its run's id instead, so that a program can use the line alone.
    """

    def __init__(
        self, console: Console, text: str, *, only_ids: bool, as_json: bool, has_context: bool
    ) -> None:
        self.has_found = False
        self._console = console
        self._pattern = re.compile(re.escape(text), re.IGNORECASE)
        self._only_ids = only_ids
        self._as_json = as_json
        self._has_context = has_context
        self._is_on_screen = console.width() is not None
        self._last_id = ""
        # The matches in one block of a log are written together, since a write for each is slow.
        self._buffered: list[str] = []

    def take(self, step: Step) -> None:
        """Print one step of the search, or buffer it if more of its block may follow."""
        if step.match:
            self._buffered.append(self._format(step, step.match))
            self.has_found, self._last_id = True, step.record.id
        is_end_of_block = not step.match or not step.cursor
        if is_end_of_block:
            if self._buffered:
                self._console.write("".join(self._buffered))
                self._buffered.clear()
            self._console.raise_if_pipe_closed()
        if step.trouble:
            self._console.say(f"Could not search all of {step.record.id}. {step.trouble}")

    def finish(self) -> None:
        """Close the JSON array, if that is what is being printed."""
        if self._as_json:
            self._console.write("]\n" if self.has_found else "[]\n")

    def _format(self, step: Step, match: Entry) -> str:
        record, text = step.record, plain_text(match)
        if self._as_json:
            line = {"kind": match.kind, "time": match.time, "text": text, "cursor": match.cursor}
            run = {"id": record.id, "name": record.name, "cell": step.cell}
            if self._has_context:
                run |= {"match": not step.is_context, "starts_group": step.starts_group}
            item = json.dumps(info(record) if self._only_ids else run | line)
            # A line is printed before we know whether another follows, so commas come first.
            return f"{',' if self.has_found else '['}{item}\n"
        if self._only_ids:
            return f"{record.id}\n"
        place = _local_time(match.time)
        if step.cell is not None:
            place += f"  {name_cell(step.cell, step.cell_first_line)}"
        prompt = PROMPT if match.kind == "in" else ""
        if not self._is_on_screen:
            # As in grep's output, one dash marks a line of context, and two separate the groups.
            separator = "--\n" if step.starts_group and self.has_found else ""
            sign = "-" if step.is_context else " "
            return f"{separator}{record.id}{sign} {place}  {prompt}{text}\n"
        separator = "  --\n" if step.starts_group else ""
        heading = separator if record.id == self._last_id else _heading(record)
        sign = ">" if self._has_context and not step.is_context else " "
        return f"{heading}{sign} {place}  {prompt}{self._excerpt(text)}\n"

    def _excerpt(self, text: str) -> str:
        """Cut a long line down to the text around its first match, or else to its start."""
        if len(text) <= 3 * _CHARS_AROUND_MATCH:
            return text
        if not (found := self._pattern.search(text)):
            return shorten_end(text, 3 * _CHARS_AROUND_MATCH)
        start, end = max(0, found.start() - _CHARS_AROUND_MATCH), found.end() + _CHARS_AROUND_MATCH
        return f"{'…' if start > 0 else ''}{text[start:end]}{'…' if end < len(text) else ''}"


def _heading(record: Record) -> str:
    rank = f"[{tag}] " if (tag := rank_tag(record)) else ""
    name = one_line(title(record, notebook_of(record)))
    return f"{record.id}  {presenter.short_status(record)}  {rank}{name}\n"


@lru_cache(maxsize=16)
def _local_time(timestamp: str | None) -> str:
    """Format a line's timestamp in this machine's zone, as `list` does, wherever it was written."""
    parsed = parse_time(timestamp)
    return f"{parsed.astimezone():%Y-%m-%d %H:%M:%S}" if parsed else "-"
