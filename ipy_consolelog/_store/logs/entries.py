"""The entries that a reader returns, and how they are joined into whole lines. No I/O."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from ..line_format import CONTINUED, FINISHED, SNAPSHOT, format_marker
from ..terminal.colors import strip_color

LOG_START = "0-0-0"  # The cursor before the first entry.


class Entry(NamedTuple):
    """One line of a file, which may be only a snapshot or a piece of a printed line."""

    kind: str  # See docs/log-format.md. It is always "out" in a foreign file.
    mark: str  # `FINISHED`, `SNAPSHOT` or `CONTINUED`.
    time: str | None  # ISO 8601. None where the file doesn't say.
    text: str  # The only control sequences in it are colour codes.
    cursor: str  # The place just after this entry.


@dataclass(frozen=True)
class EntryPage:
    """A page of lines: consecutive entries, oldest first, and the cursors around them."""

    entries: list[Entry]
    start: str
    end: str
    at_start: bool  # Whether the log has nothing before `start`.
    at_end: bool  # Whether the log has, so far, nothing after `end`.
    # A foreign file's unfinished lines, as one entry. They follow `end`, so they are read again.
    unfinished: Entry | None = None


class Stretch(NamedTuple):
    """The entries between two cursors. With no `end`, it goes on for as long as the log does."""

    start: str = LOG_START
    end: str | None = None


def gap_entry(reason: str, cursor: str) -> Entry:
    """A `gap` marker that is not in the file, for something that the reader found missing."""
    return Entry("log", FINISHED, None, format_marker("gap", {"reason": reason}), cursor)


def visible_entries(entries: list[Entry], inputs: bool, *, cells: bool = False) -> list[Entry]:
    """The entries to show a user, which have no routine markers.

    `inputs` adds the source of cells, and `cells` the markers of their starts and ends.
    """
    hidden_kinds = ("log",) if inputs else ("log", "in")
    return [
        entry
        for entry in entries
        if entry.kind not in hidden_kinds
        or _is_important_marker(entry)
        or (cells and is_cell_marker(entry))
    ]


def is_cell_marker(entry: Entry) -> bool:
    return entry.kind == "log" and entry.text.startswith("cell ")


def _is_important_marker(entry: Entry) -> bool:
    """Whether this is a marker that no reader may hide."""
    return entry.kind == "log" and (
        entry.text.partition(" ")[0] in ("gap", "died", "requeued")
        or entry.text.startswith("kernel state=died")
    )


def plain_text(entry: Entry) -> str:
    """An entry as people read it: without colours, and with a marker set apart in brackets."""
    return f"[consolelog: {entry.text}]" if entry.kind == "log" else strip_color(entry.text)


@lru_cache(maxsize=16)  # Neighbouring lines mostly share their time.
def parse_time(time: str | None) -> datetime | None:
    """An entry's time, or None if it has none that is valid."""
    try:
        return datetime.fromisoformat(time) if time else None
    except ValueError:
        return None


@lru_cache(maxsize=16)
def seconds_of(time: str | None) -> float | None:
    """An entry's time in seconds since the epoch, or None if it has none that is valid."""
    parsed = parse_time(time)
    return parsed.timestamp() if parsed and parsed.tzinfo else None


class LineAssembler:
    """Turns entries, which are fed in order, into finished lines.

    It joins the pieces of a long line. It keeps the latest snapshots of each kind aside, until a
    finished line of that kind replaces them.
    """

    def __init__(self, cursor: str | None = None) -> None:
        # This cursor follows the last whole line, so resuming there repeats and skips nothing.
        self._cursor = cursor or LOG_START
        self._pieces: list[Entry] = []
        self._snapshots: dict[str, list[Entry]] = {}

    def feed(self, entries: Iterable[Entry]) -> list[Entry]:
        """The lines that these entries finish."""
        finished = []
        for entry in entries:
            if self._pieces and entry.kind != self._pieces[0].kind:
                # A gap has cut the long line short.
                finished.append(self._join_pieces()._replace(mark=FINISHED))
            if self._pieces or entry.mark == CONTINUED:
                self._pieces.append(entry)
                if entry.mark == CONTINUED:
                    self._snapshots.pop(entry.kind, None)
                    continue
                entry = self._join_pieces()
            self._cursor = entry.cursor
            if entry.mark == SNAPSHOT:
                self._keep_snapshot(entry)
                continue
            if self._snapshots:
                self._snapshots.pop(entry.kind, None)
            finished.append(entry)
        return finished

    def unfinished(self, live: list[Entry] | None) -> list[Entry]:
        """The lines that are still unfinished.

        `live` is those lines according to a running recorder. If it is None, the latest snapshots
        take its place. A long line's pieces so far are put in front of its unfinished end.
        """
        if live is None:
            snapshots = [entry for group in self._snapshots.values() for entry in group]
            live = [entry._replace(cursor=self._cursor) for entry in snapshots]
        if not self._pieces:
            return live
        first = self._pieces[0]
        rest = next((entry for entry in live if entry.kind == first.kind), None)
        text = "".join(piece.text for piece in self._pieces) + (rest.text if rest else "")
        others = [entry for entry in live if entry is not rest]
        return [first._replace(mark=SNAPSHOT, text=text, cursor=self._cursor), *others]

    def _join_pieces(self) -> Entry:
        pieces, self._pieces = self._pieces, []
        return pieces[-1]._replace(time=pieces[0].time, text="".join(each.text for each in pieces))

    def _keep_snapshot(self, snapshot: Entry) -> None:
        """Snapshots with one time are the rows of one frame. A later frame replaces them."""
        group = self._snapshots.get(snapshot.kind)
        if group and snapshot.time is not None and group[0].time == snapshot.time:
            group.append(snapshot)
        else:
            self._snapshots[snapshot.kind] = [snapshot]
