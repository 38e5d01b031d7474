"""What a reader returns, and how its entries become whole lines. No I/O."""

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

    kind: str  # Always "out" in a foreign file.
    mark: str
    time: str | None  # ISO 8601. None where the file doesn't say.
    text: str  # Holds no control sequence but colours.
    cursor: str  # The place just after this entry.


@dataclass(frozen=True)
class EntryPage:
    """Consecutive entries, oldest first, and the places just before and after them."""

    entries: list[Entry]
    start: str
    end: str
    at_start: bool
    at_end: bool
    # A foreign file's unfinished lines, as one entry. They lie after `end`, so they come again.
    unfinished: Entry | None = None


def gap_entry(reason: str, cursor: str) -> Entry:
    return Entry("log", FINISHED, None, format_marker("gap", {"reason": reason}), cursor)


def shown(entries: list[Entry], inputs: bool) -> list[Entry]:
    """Leave out our routine markers and, without `inputs`, the source of cells."""
    hidden = ("log",) if inputs else ("log", "in")
    return [entry for entry in entries if entry.kind not in hidden or _is_notable(entry)]


def _is_notable(entry: Entry) -> bool:
    """Whether this is a marker that no reader may hide."""
    return entry.kind == "log" and entry.text.partition(" ")[0] in ("gap", "died", "requeued")


def plain_text(entry: Entry) -> str:
    """An entry as people read it, with our own lines set apart."""
    return f"[consolelog: {entry.text}]" if entry.kind == "log" else strip_color(entry.text)


@lru_cache(maxsize=16)  # Neighbouring lines mostly share their time.
def parse_time(time: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(time) if time else None
    except ValueError:
        return None


class Assembler:
    """Turns entries, fed in order, into finished lines: joins pieces and holds snapshots back."""

    def __init__(self, cursor: str | None = None) -> None:
        # After the last whole line, so resuming there repeats and skips nothing.
        self._cursor = cursor or LOG_START
        self._pieces: list[Entry] = []
        self._snapshots: dict[str, list[Entry]] = {}

    def feed(self, entries: Iterable[Entry]) -> list[Entry]:
        finished = []
        for entry in entries:
            if self._pieces and entry.kind != self._pieces[0].kind:
                finished.append(self._join()._replace(mark=FINISHED))  # A gap cut it short.
            if self._pieces or entry.mark == CONTINUED:
                self._pieces.append(entry)
                if entry.mark == CONTINUED:
                    self._snapshots.pop(entry.kind, None)
                    continue
                entry = self._join()
            self._cursor = entry.cursor
            if entry.mark == SNAPSHOT:
                self._hold(entry)
                continue
            if self._snapshots:
                self._snapshots.pop(entry.kind, None)
            finished.append(entry)
        return finished

    def unfinished(self, live: list[Entry] | None) -> list[Entry]:
        """The lines still open: `live` where that is known, else the snapshots that stand."""
        if live is None:
            held = [entry for group in self._snapshots.values() for entry in group]
            live = [entry._replace(cursor=self._cursor) for entry in held]
        if not self._pieces:
            return live
        first = self._pieces[0]
        rest = next((entry for entry in live if entry.kind == first.kind), None)
        text = "".join(piece.text for piece in self._pieces) + (rest.text if rest else "")
        others = [entry for entry in live if entry is not rest]
        return [first._replace(mark=SNAPSHOT, text=text, cursor=self._cursor), *others]

    def _join(self) -> Entry:
        pieces, self._pieces = self._pieces, []
        return pieces[-1]._replace(time=pieces[0].time, text="".join(each.text for each in pieces))

    def _hold(self, snapshot: Entry) -> None:
        group = self._snapshots.get(snapshot.kind)
        if group and snapshot.time is not None and group[0].time == snapshot.time:
            group.append(snapshot)
        else:
            self._snapshots[snapshot.kind] = [snapshot]
