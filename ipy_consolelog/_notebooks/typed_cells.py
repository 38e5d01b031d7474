"""Collects what was typed in a session, from its log and from its kept outputs.

Every session has its source in its log. A kernel's kept outputs have it too, and are preferred:
they are masked less widely, keep control characters, and survive the loss of a part of the log.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from .._journal.mask import MASK
from .._store.logs.cell_lookup import LoggedCell, is_loss
from .._store.logs.entries import Entry, LineAssembler, is_cell_marker
from .._store.logs.part import Position
from .._store.logs.reader import ForwardWalk, Reader
from .._store.outputs import layout
from .._store.outputs.values import Execution, ExecutionState
from .._store.queries.selecting import scan_cells
from .._store.runs.records import Record

_SOURCE_BLOCK_BYTES = 1024
_CUT_SOURCE = re.compile(r"\n\[\d+ more characters are not logged\]\Z")


@dataclass(frozen=True)
class TypedCell:
    """One execution's source, and how it ended."""

    number: int | None  # Its execution count.
    source: str | None  # None if it was not recorded.
    state: str  # As in `LoggedCell`.
    error: str = ""
    is_cut: bool = False  # The end of the source is missing, or may be.
    is_exact: bool | None = None  # Whether nothing in it was masked. None if that is not known.
    follows_gap: bool = False  # Lines of the log were lost before it, and maybe cells.

    @property
    def masked_lines(self) -> list[int]:
        """The lines that have the mask, counted from 1. The user may have typed it there."""
        lines = [] if self.is_exact else (self.source or "").split("\n")
        return [number for number, line in enumerate(lines, 1) if MASK in line]


def typed_cells(record: Record, executions: list[Execution]) -> tuple[list[TypedCell], bool]:
    """The cells in the order that they started, and whether the log has a gap after the last."""
    reader = Reader(record.path)
    scan = scan_cells(reader, record)
    kept = [each for each in executions if each.state is not ExecutionState.SKIPPED]
    pairs = _pair(scan.cells, kept)
    paired = {each.number for each in pairs if each}
    unlogged = [each for each in kept if each.number not in paired]
    gaps = [Position.parse(each) for each in scan.gaps]
    cells: list[TypedCell] = []
    for logged, execution in zip(scan.cells, pairs, strict=True):
        while unlogged and (unlogged[0].count or 0) <= logged.number:
            cells.append(_from_execution(unlogged.pop(0)))
        start = Position.parse(logged.start)
        cell = _combine(reader, logged, execution)
        cells.append(replace(cell, follows_gap=bool(gaps) and gaps[0] <= start))
        gaps = [each for each in gaps if each > start]
    cells += map(_from_execution, unlogged)
    # A blank cell has no markers, but it is among the executions.
    return [each for each in cells if each.source is None or each.source.strip()], bool(gaps)


def _pair(cells: list[LoggedCell], executions: list[Execution]) -> list[Execution | None]:
    """For each cell, the execution that has its count and started nearest to it."""
    by_count = defaultdict[int | None, list[Execution]](list)
    for execution in executions:
        by_count[execution.count].append(execution)
    pairs = []
    for cell in cells:
        same = by_count[cell.number]
        nearest = min(same, key=lambda each: abs(each.started - (cell.started or 0)), default=None)
        if nearest:
            same.remove(nearest)
        pairs.append(nearest)
    return pairs


def _combine(reader: Reader, logged: LoggedCell, execution: Execution | None) -> TypedCell:
    cell = _from_execution(execution) if execution else TypedCell(logged.number, None, logged.state)
    # Only the log tells an interrupt from an error, but its last marker may be late or lost.
    if logged.state not in ("running", "unknown"):
        cell = replace(cell, state=logged.state, error=logged.error)
    if cell.source is not None or logged.started is None:
        return cell
    lines, following = _read_source(reader, logged)
    if not lines:
        return cell
    source = "\n".join(lines)
    is_cut = bool(_CUT_SOURCE.search(source) or (following and is_loss(following)))
    return replace(cell, source=source, is_cut=is_cut or _may_be_unwritten(logged, following))


def _may_be_unwritten(logged: LoggedCell, following: Entry | None) -> bool:
    """Whether the log stops in the source, although the cell is not running."""
    return following is None and logged.state != "running"


def _from_execution(execution: Execution) -> TypedCell:
    state = "unknown" if execution.state is ExecutionState.STOPPED else execution.state.value
    if execution.source is None:
        return TypedCell(execution.count, None, state)
    is_exact = layout.hash_source(execution.source) == execution.hash
    return TypedCell(execution.count, execution.source, state, is_exact=is_exact)


def _read_source(reader: Reader, cell: LoggedCell) -> tuple[list[str], Entry | None]:
    """The lines of source that follow a cell's first marker, and the entry after them."""
    lines: list[str] = []
    walk = ForwardWalk(reader, Position.parse(cell.start), _SOURCE_BLOCK_BYTES)
    with contextlib.closing(walk):
        for index, entry in enumerate(_whole_lines(walk)):
            if entry.kind == "in":
                lines.append(entry.text)
            elif index or not is_cell_marker(entry):
                return lines, entry
    return lines, None


def _whole_lines(walk: ForwardWalk) -> Iterator[Entry]:
    assembler = LineAssembler()
    batches = ([step] if isinstance(step, Entry) else step[0].entries(*step[1:]) for step in walk)
    return chain.from_iterable(map(assembler.feed, batches))
