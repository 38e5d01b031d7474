"""Selects some of a log's lines, by their cell and their time, and reads them.

`select` runs where the log's files are, and gives the stretches that have those lines. The
functions that read them need only a reader's pages, so they also work on a log that a server has.
"""

import math
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from ..errors import ConsoleLogError
from ..line_format import parse_marker
from ..logs.cell_lookup import CellScan, LoggedCell
from ..logs.entries import (
    LOG_START,
    Entry,
    LineAssembler,
    Stretch,
    is_cell_marker,
    seconds_of,
    visible_entries,
)
from ..logs.part import Position
from ..logs.reader import Reader
from ..logs.time_lookup import TimeSpan, stretches_in
from ..runs.records import Record
from ..runs.titles import as_ranges
from . import tail
from .stored import StoredLog

_PAGE_LINES = 5000
_WRITE_DELAY = 2.0  # The seconds that a line may take to reach its log.
_MAX_RANGES_NAMED = 8
ALL_TIME = TimeSpan()


@dataclass(frozen=True)
class Selection:
    """Where the selected lines of a log are."""

    closed: tuple[Stretch, ...] = ()  # All the lines in these stretches are selected.
    # After those come the lines from this cursor on, for as long as they fit the fields below.
    open_start: str | None = LOG_START
    cell: int | None = None
    awaits_cell: bool = False  # That cell has not started at `open_start`.
    span: TimeSpan = ALL_TIME
    notes: tuple[str, ...] = ()  # What the user should be told.


WHOLE_LOG = Selection()


def select(log: StoredLog, cell: int | None, span: TimeSpan, *, may_wait: bool) -> Selection:
    """With `may_wait`, it is no error that the cell has yet to start."""
    record, reader = log._record(), log._reader()
    if record is None and not reader.exists():
        raise ConsoleLogError(f"There is no file {log._path}. Check the path.")
    if reader.start_fields() is None and (record is None or reader.size()):
        raise ConsoleLogError(
            f"{log._path} is another program's file, so it has no cells or timestamps. "
            "Use -n for its last lines, or record the program with `jupyter consolelog run`."
        )
    selection = WHOLE_LOG if cell is None else _select_cell(reader, record, cell, may_wait)
    return selection if span == ALL_TIME else _narrow_to(span, selection, reader, record)


def select_cell_at(log: StoredLog, number: int, cursor: str) -> Selection:
    """One cell. If several have its number, the last of them that starts by the cursor."""
    record = log._record()
    scan = scan_cells(log._reader(), record)
    cells = [each for each in scan.cells if each.number == number]
    if not cells:
        raise _no_such_cell(number, scan, record)
    begun = [each for each in cells if Position.parse(each.start) <= Position.parse(cursor)]
    return _selection_of(begun[-1:] or cells[:1])


def may_have_cells(record: Record) -> bool:
    """A job's log has the cells of the kernels that it has started."""
    return record.runner in ("kernel", "terminal") or bool(record.kernels)


def scan_cells(reader: Reader, record: Record | None) -> CellScan:
    running = record.cell if record else None
    scan = CellScan(reader, (running["n"], running.get("id", "")) if running else None)
    for cell in scan.cells:
        if cell.end is None and (record is None or record.finished):
            cell.state = "unknown"
    return scan


def _select_cell(reader: Reader, record: Record | None, number: int, may_wait: bool) -> Selection:
    scan = scan_cells(reader, record)
    if cells := [each for each in scan.cells if each.number == number]:
        return _selection_of(cells)
    may_come = record and may_have_cells(record) and not record.finished
    if may_wait and may_come and all(each.number < number for each in scan.cells):
        note = f"Waiting for In [{number}] to start."
        return Selection((), scan.end, number, awaits_cell=True, notes=(note,))
    raise _no_such_cell(number, scan, record)


def _selection_of(cells: list[LoggedCell]) -> Selection:
    """The cells must have the same number."""
    name, last = f"In [{cells[0].number}]", cells[-1]
    notes = [f"{len(cells)} cells in this log are {name}. All are shown."] if cells[1:] else []
    if any(each.started is None for each in cells):
        notes.append(f"The start of {name} is not in the log.")
    if any(each.state == "unknown" for each in cells):
        notes.append(f"The log does not say how {name} ended.")
    if last.state == "running":
        notes.append(f"{name} is still running.")
    closed: list[Stretch] = []
    open_start = None
    for cell in cells:
        # An embedded shell counts from 1 again, so a cell may lie inside one with its number.
        if open_start or (closed and Position.parse(cell.start) < Position.parse(closed[-1].end)):
            continue
        if cell.end is None:
            open_start = cell.start
        else:
            closed.append(Stretch(cell.start, cell.end))
    return Selection(tuple(closed), open_start, last.number, notes=tuple(notes))


def _no_such_cell(number: int, scan: CellScan, record: Record | None) -> ConsoleLogError:
    if not scan.cells and not (record and may_have_cells(record)):
        return ConsoleLogError(
            "This log has no cells: it is not from a kernel or a terminal session. "
            "Choose its lines with --since, --until or -n."
        )
    ranges = as_ranges(sorted({each.number for each in scan.cells}))
    if len(ranges) > _MAX_RANGES_NAMED:
        ranges[1 : 1 - _MAX_RANGES_NAMED] = ["…"]
    has = f"It has In [{', '.join(ranges)}]." if ranges else "It has no cell yet."
    lost = " Some of the log is missing, and the cell may have been there." if scan.gaps else ""
    return ConsoleLogError(f"This log has no In [{number}]. {has}{lost}")


def _narrow_to(
    span: TimeSpan, selection: Selection, reader: Reader, record: Record | None
) -> Selection:
    in_span, end = stretches_in(reader, span)
    open_start = selection.open_start
    so_far = [*selection.closed, *([Stretch(open_start, str(end))] if open_start else [])]
    closed = [shared for one in so_far for other in in_span if (shared := _overlap(one, other))]
    may_grow = not (record and record.finished) and span.until > time.time() - _WRITE_DELAY
    if open_start and closed and closed[-1].end == str(end) and span.until == math.inf:
        # An open stretch also has the unfinished lines, and every later line is in the span.
        open_start, span = closed.pop().start, ALL_TIME
    elif open_start and may_grow:
        # This starts before any snapshots and pieces of a line that the log ends with.
        open_start, _ = tail.start_of_last(reader, Stretch(open_start, str(end)), 0, True)
        earlier = Stretch(LOG_START, open_start)
        closed = [shared for each in closed if (shared := _overlap(each, earlier))]
    else:
        open_start = None
    return replace(selection, closed=tuple(closed), open_start=open_start, span=span)


def _overlap(one: Stretch, other: Stretch) -> Stretch | None:
    """Both must have an end."""
    start = max(Position.parse(one.start), Position.parse(other.start))
    end = min(Position.parse(one.end), Position.parse(other.end))
    return Stretch(str(start), str(end)) if start < end else None


class LinePicker:
    """Picks the selected lines from those after a selection's `open_start`, which come in order."""

    def __init__(self, selection: Selection) -> None:
        self.is_done = False  # No later line will be selected.
        self.needs_times = selection.span != ALL_TIME
        self._cell = selection.cell
        self._awaits_cell = selection.awaits_cell
        self._span = selection.span

    def pick(self, lines: list[Entry], *, is_caught_up: bool = False) -> list[Entry]:
        """`is_caught_up` says that the log has no more lines for now."""
        if self._cell is None and not self.needs_times:
            return lines
        picked = []
        for line in lines:
            if self.is_done:
                break
            fields = parse_marker(line.text)[1] if is_cell_marker(line) else {}
            if self._cell is not None and fields.get("n") == str(self._cell):
                self._awaits_cell, self.is_done = False, fields.get("state") != "running"
            if self._fits(line):
                picked.append(line)
        self.is_done |= is_caught_up and time.time() > self._span.until + _WRITE_DELAY
        return picked

    def pick_unfinished(self, lines: list[Entry]) -> list[Entry]:
        return [] if self.is_done else list(filter(self._fits, lines))

    def _fits(self, line: Entry) -> bool:
        seconds = seconds_of(line.time) if self.needs_times else None
        return not self._awaits_cell and (seconds is None or self._span.side_of(seconds) == 0)


def lines_so_far(log: StoredLog, selection: Selection, *, merge: bool) -> Iterator[list[Entry]]:
    """Batches of the selected lines, with the markers of cells, up to the log's present end."""
    yield from closed_lines(log, selection, merge=merge)
    if selection.open_start is None:
        return
    picker = LinePicker(selection)
    merge = merge and not picker.needs_times
    for batch in tail.lines_so_far(log, selection.open_start, True, cells=True, merge=merge):
        yield picker.pick(batch)


def closed_lines(log: StoredLog, selection: Selection, *, merge: bool) -> Iterator[list[Entry]]:
    """Batches of the lines in the closed stretches."""
    for stretch in selection.closed:
        assembler = LineAssembler(stretch.start)
        for entries in pages_of(log._reader(), stretch, merge=merge):
            yield visible_entries(assembler.feed(entries), True, cells=True)
        yield assembler.unfinished(None)


def pages_of(reader: Reader, stretch: Stretch, *, merge: bool) -> Iterator[list[Entry]]:
    """The entries of a stretch that has an end, a page at a time."""
    cursor, end = stretch.start, Position.parse(stretch.end)
    while Position.parse(cursor) < end:
        page = reader.read_after(cursor, _PAGE_LINES, merge=merge)
        if merge and Position.parse(page.end) > end:
            merge = False  # A merged entry may reach past the end, so the page is read again.
            continue
        yield [entry for entry in page.entries if Position.parse(entry.cursor) <= end]
        if page.at_end:
            return
        cursor = page.end


def only_last(log: StoredLog, selection: Selection, count: int) -> Selection:
    """The selection from its last `count` finished lines on. Markers of cells are not counted."""
    reader, closed = log._reader(), list[Stretch]()
    if selection.open_start and not selection.awaits_cell:
        start, count = tail.start_of_last(reader, Stretch(selection.open_start), count, True)
        selection = replace(selection, open_start=start)
    for stretch in reversed(selection.closed):
        if count:
            start, count = tail.start_of_last(reader, stretch, count, True)
            closed.insert(0, stretch._replace(start=start))
    return replace(selection, closed=tuple(closed))


def last_lines(log: StoredLog, selection: Selection, count: int) -> list[Entry]:
    """The last `count` selected lines, unfinished ones included, and the markers among them."""
    batches = lines_so_far(log, only_last(log, selection, count), merge=False)
    lines, excess = deque[Entry](), -count
    for line in chain.from_iterable(batches):
        lines.append(line)
        excess += not is_cell_marker(line)
        while excess > 0:
            excess -= not is_cell_marker(lines.popleft())
    # A cell whose lines have all been left out needs no outcome either.
    while lines and is_cell_marker(lines[0]) and "state=running" not in lines[0].text:
        lines.popleft()
    return list(lines) if count else []
