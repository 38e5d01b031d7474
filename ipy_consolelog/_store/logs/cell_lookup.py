"""Finds cells by their markers: the cell that printed a line, and the lines of each cell."""

from bisect import bisect
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from ..line_format import parse_marker
from ..terminal.colors import strip_color
from .entries import LOG_START, Entry, seconds_of
from .matching import Matcher
from .part import Part, Position
from .reader import ForwardWalk, Reader

_SOURCE_BLOCK_BYTES = 512  # Only one line is wanted, and parsing a usual block would be slow.
_SCAN_BLOCK_BYTES = 1 << 18
_LEFT_OUT_OUTPUT = ("binary data", "full-screen program")  # The reasons of gaps that lose no cell.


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


@dataclass
class LoggedCell:
    """One execution in a log, and the cursors around its lines and markers."""

    number: int  # Its execution count.
    id: str
    start: str
    started: float | None  # None if its first marker is missing, and with it its source.
    end: str | None = None  # None while it runs.
    # "running", "ok", "error", "interrupted", "died", or "unknown" if no marker tells.
    state: str = "running"
    error: str = ""  # The type of its exception.


class CellScan:
    """Reads all the markers of a log, to list its cells in the order that they started.

    Cells may overlap, as in a kernel's subshells. One that lost its first marker starts at the gap.
    """

    def __init__(self, reader: Reader, running: tuple[int, str] | None) -> None:
        """`running` is the number and id of the cell that the log's record says is running."""
        self.cells: list[LoggedCell] = []
        self.gaps: list[str] = []  # The cursor before each place where lines were lost.
        self.end = LOG_START
        self._open: dict[tuple[int, str], LoggedCell] = {}
        self._just_ended: LoggedCell | None = None
        self._earliest_start = LOG_START  # For a cell whose first marker is missing.
        for before, marker in self._markers(reader):
            self._take(before, marker)
        # The record may be ahead of the log, so a missing marker counts as lost only after a gap.
        is_after_gap = self._earliest_start in self.gaps[-1:]
        if running and is_after_gap and all(running != (c.number, c.id) for c in self.cells):
            self._add(*running, self._earliest_start, None)
        if running in self._open:
            self._open[running].state, self._open[running].end = "running", None

    def _markers(self, reader: Reader) -> Iterator[tuple[str, Entry]]:
        """Each marker, with the cursor before it."""
        matcher = Matcher(None, markers=True)
        with closing(ForwardWalk(reader, Position(), _SCAN_BLOCK_BYTES)) as walk:
            for step in walk:
                if isinstance(step, Entry):
                    yield self.end, step
                    continue
                part, offset, block = step
                for marker in matcher.matches(part, offset, block):
                    yield str(part.position_before(marker, offset, block)), marker
                self.end = str(part.position(offset + len(block)))

    def _take(self, before: str, marker: Entry) -> None:
        keyword, fields = parse_marker(marker.text)
        if is_loss(marker):
            self.gaps.append(before)
            self._earliest_start = before
            self._end_for_now(marker.cursor)
        elif keyword == "cell" and fields.get("n", "").isdecimal():
            key = int(fields["n"]), fields.get("id", "")
            if fields.get("state") == "running":
                self._end_for_now(before)
                self._add(*key, before, seconds_of(marker.time))
                self._just_ended = None
            else:
                self._finish(key, marker, fields.get("state", "unknown"), fields.get("error", ""))
            self._earliest_start = marker.cursor
        elif keyword in ("died", "end") or (keyword, fields.get("state")) == ("kernel", "died"):
            if (number := fields.get("cell", "")).isdecimal():
                # A job's log has ended the cell already, with a marker of its own.
                ended = [each for each in [self._just_ended] if each and each.state == "died"]
                cells = (*reversed(self._open.values()), *ended)
                keys = ((each.number, each.id) for each in cells if each.number == int(number))
                self._finish(next(keys, (int(number), "")), marker, "died", "")
            self._end_for_now(marker.cursor)

    def _add(self, number: int, cell_id: str, start: str, started: float | None) -> LoggedCell:
        cell = self._open[number, cell_id] = LoggedCell(number, cell_id, start, started)
        self.cells.append(cell)
        return cell

    def _end_for_now(self, cursor: str) -> None:
        """Later lines may be another cell's. Only a cell's own last marker extends it past here."""
        for cell in self._open.values():
            if cell.end is None:
                cell.state, cell.end = "unknown", cursor

    def _finish(self, key: tuple[int, str], marker: Entry, state: str, error: str) -> None:
        cell = self._open.get(key)
        if cell is None and (last := self._just_ended) and key == (last.number, last.id):
            cell = last  # A late interrupt gives a cell a second last marker, and that one counts.
        cell = self._just_ended = cell or self._add(*key, self._earliest_start, None)
        self._open.pop(key, None)
        cell.end, cell.state, cell.error = marker.cursor, state, error


def is_loss(entry: Entry) -> bool:
    """Whether this is a gap in which markers and source may have been lost."""
    if entry.kind != "log":
        return False
    keyword, fields = parse_marker(entry.text)
    # A recorder notes a deleted part in the newest one. The reader gives another gap in its place.
    is_harmless = "deleted_part" in fields or fields.get("lost_lines") == "0"
    return keyword == "gap" and not is_harmless and fields.get("reason") not in _LEFT_OUT_OUTPUT
