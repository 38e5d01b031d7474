"""Finds which cell was running when a line was printed, from the last `cell` marker before it."""

from bisect import bisect
from contextlib import closing
from typing import NamedTuple

from ..line_format import parse_marker
from ..terminal.colors import strip_color
from .entries import Entry
from .matching import Matcher
from .part import Part, Position
from .reader import ForwardWalk, Reader

_SOURCE_BLOCK_BYTES = 512  # Only one line is wanted, and parsing a usual block would be slow.


class RunningCell(NamedTuple):
    """The execution during which a line was printed."""

    execution_count: int
    source_cursor: str  # The place just after its `cell` marker, where its source begins.


class CellLookup:
    """Finds the cells of one log's entries, for a caller that goes forwards through its blocks.

    Each lookup scans backwards for a marker, but no further than the block of the previous lookup.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._matcher = Matcher("cell ", markers=True)
        self._previous_end = (0, 0)  # The part and offset where the previous lookup's block ended.
        self._cell_at_previous_end: RunningCell | None = None
        self._first_lines: dict[RunningCell, str] = {}

    def cells_of(
        self, entries: list[Entry], part: Part, offset: int, block: bytes
    ) -> list[RunningCell | None]:
        """The running cell for each of these entries of a block. None between cells."""
        changes = self._cell_changes(part, offset, block)
        cells = [self._cell_at(part.position(offset)), *changes.values()]
        self._previous_end = (part.number, offset + len(block))
        self._cell_at_previous_end = cells[-1]
        if not changes:
            return cells * len(entries)
        offsets = list(changes)
        return [cells[bisect(offsets, Position.parse(each.cursor).offset)] for each in entries]

    def first_line_of(self, cell: RunningCell) -> str:
        """The cell's first line that is not blank. It is empty if the source was not recorded."""
        if cell not in self._first_lines:  # A cell's matches come together, so one is remembered.
            self._first_lines = {cell: self._read_first_line(Position.parse(cell.source_cursor))}
        return self._first_lines[cell]

    def _read_first_line(self, start: Position) -> str:
        with closing(ForwardWalk(self._reader, start, _SOURCE_BLOCK_BYTES)) as walk:
            for step in walk:
                if isinstance(step, Entry):  # A part is missing, and the source with it.
                    return ""
                part, offset, block = step
                for entry in part.entries(offset, block):
                    if entry.kind == "log" and parse_marker(entry.text)[0] == "start":
                        continue  # The log was rotated, and each part begins with this marker.
                    if entry.kind != "in":
                        return ""
                    if line := strip_color(entry.text).strip():
                        return line
        return ""

    def _cell_at(self, position: Position) -> RunningCell | None:
        if (position.part, position.offset) > self._previous_end:
            for part, offset, block in self._reader.blocks_before(position):
                if changes := self._cell_changes(part, offset, block):
                    return changes[max(changes)]
                if (part.number, offset) <= self._previous_end:
                    break
        return self._cell_at_previous_end

    def _cell_changes(self, part: Part, offset: int, block: bytes) -> dict[int, RunningCell | None]:
        """For the offset of each `cell` marker in a block, the cell that runs after it."""
        changes = {}
        for entry in self._matcher.matches(part, offset, block):
            keyword, fields = parse_marker(entry.text)
            if keyword == "cell":
                count = fields.get("n", "")
                is_start = fields.get("state") == "running" and count.isdecimal()
                cell = RunningCell(int(count), entry.cursor) if is_start else None
                changes[Position.parse(entry.cursor).offset] = cell
        return changes
