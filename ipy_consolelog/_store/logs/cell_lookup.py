"""Tells which cell was running at a line, by the last `cell` marker before it."""

from bisect import bisect

from ..line_format import parse_marker
from .entries import Entry
from .matching import Matcher
from .part import Part, Position
from .reader import Reader


class Cells:
    """Ask about one log's blocks in their order. It looks back no further than the last of them."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._matcher = Matcher("cell ", markers=True)
        self._reached = (0, 0)  # A part and an offset.
        self._running: int | None = None  # There.

    def of(self, entries: list[Entry], part: Part, offset: int, block: bytes) -> list[int | None]:
        """The number of each entry's cell. None between cells."""
        changes = self._changes(part, offset, block)
        cells = [self._running_at(part.position(offset)), *changes.values()]
        self._reached, self._running = (part.number, offset + len(block)), cells[-1]
        if not changes:
            return cells * len(entries)
        offsets = list(changes)
        return [cells[bisect(offsets, Position.parse(each.cursor).offset)] for each in entries]

    def _running_at(self, position: Position) -> int | None:
        if position[:2] > self._reached:
            for part, offset, block in self._reader.blocks_before(position):
                if changes := self._changes(part, offset, block):
                    return changes.popitem()[1]
                if (part.number, offset) <= self._reached:
                    break
        return self._running

    def _changes(self, part: Part, offset: int, block: bytes) -> dict[int, int | None]:
        """The cell that runs after each marker, by the marker's offset."""
        changes = {}
        for entry in self._matcher.matches(part, offset, block):
            keyword, said = parse_marker(entry.text)
            if keyword == "cell":
                is_start = said.get("state") == "running" and said.get("n", "").isdecimal()
                changes[Position.parse(entry.cursor).offset] = int(said["n"]) if is_start else None
        return changes
