"""Finds which cell was running when a line was printed, from the last `cell` marker before it."""

from bisect import bisect

from ..line_format import parse_marker
from .entries import Entry
from .matching import Matcher
from .part import Part, Position
from .reader import Reader


class CellLookup:
    """Finds the cells of one log's entries, for a caller that goes forwards through its blocks.

    Each lookup scans backwards for a marker, but no further than the block of the previous lookup.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._matcher = Matcher("cell ", markers=True)
        self._previous_end = (0, 0)  # The part and offset where the previous lookup's block ended.
        self._cell_at_previous_end: int | None = None

    def cells_of(
        self, entries: list[Entry], part: Part, offset: int, block: bytes
    ) -> list[int | None]:
        """The execution count for each of these entries of a block. None between cells."""
        changes = self._cell_changes(part, offset, block)
        cells = [self._cell_at(part.position(offset)), *changes.values()]
        self._previous_end = (part.number, offset + len(block))
        self._cell_at_previous_end = cells[-1]
        if not changes:
            return cells * len(entries)
        offsets = list(changes)
        return [cells[bisect(offsets, Position.parse(each.cursor).offset)] for each in entries]

    def _cell_at(self, position: Position) -> int | None:
        if (position.part, position.offset) > self._previous_end:
            for part, offset, block in self._reader.blocks_before(position):
                if changes := self._cell_changes(part, offset, block):
                    return changes[max(changes)]
                if (part.number, offset) <= self._previous_end:
                    break
        return self._cell_at_previous_end

    def _cell_changes(self, part: Part, offset: int, block: bytes) -> dict[int, int | None]:
        """For the offset of each `cell` marker in a block, the cell that runs after it."""
        changes = {}
        for entry in self._matcher.matches(part, offset, block):
            keyword, fields = parse_marker(entry.text)
            if keyword == "cell":
                count = fields.get("n", "")
                is_start = fields.get("state") == "running" and count.isdecimal()
                changes[Position.parse(entry.cursor).offset] = int(count) if is_start else None
        return changes
