"""Decides which cell each execution came from. No I/O.

A cell's id decides, where there is one to go by. Otherwise its source does, and where several cells
have the same source, the order in which they ran.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .._store.outputs.values import Execution, ExecutionState
from .model import Cell, CellHistory, Situation

# Each way of moving through a notebook between two executions has a cost, and the cheapest whole
# path is believed. Going on to the next cell is free.
_COST_OF_PASSING_AN_EDITED_CELL = 1
_COST_OF_RUNNING_A_CELL_AGAIN = 2
_COST_OF_A_JUMP = 4
_MAX_EDITED_CELLS_IN_A_ROW = 10

# By request, the positions of the cells that it may have come from.
_Candidates = dict[str, list[int]]


class _Move(NamedTuple):
    """What lies between two executions whose sources the notebook has."""

    unknown_sources: int  # How many executions between them have a source that no cell has now.
    may_be_same_cell: bool


def match_executions(
    situation: Situation, *, trusts_source: bool
) -> tuple[list[CellHistory], list[Execution]]:
    """Each cell's history, and the executions that fit no cell.

    Unless it `trusts_source`, an execution is matched by source only if a page has reported it.
    """
    cells = situation.cells
    by_cell: list[list[Execution]] = [[] for _ in cells]
    ambiguous: set[int] = set()
    unreached: set[int] = set()
    unmatched = []
    matcher = _SessionMatcher(situation, trusts_source)
    for session in situation.sessions:
        own = [
            each for each in session.executions if each.request not in situation.foreign_requests
        ]
        candidates = matcher.candidates(own)
        ran_only_earlier = {position for position, each in enumerate(by_cell) if each}
        for execution in own:
            positions = candidates.get(execution.request, [])
            if not positions:
                unmatched.append(execution)
            elif len(positions) > 1:
                ambiguous.update(positions)
            else:
                (position,) = positions
                by_cell[position].append(execution)
                for each in (ambiguous, unreached, ran_only_earlier):
                    each.discard(position)
                if _is_unfinished(execution) and execution.request != situation.asking_request:
                    unreached.update(each for each in ran_only_earlier if each > position)
    histories = [
        CellHistory(tuple(executions), position in ambiguous, position in unreached)
        for position, executions in enumerate(by_cell)
    ]
    return histories, unmatched


def _is_unfinished(execution: Execution) -> bool:
    return not execution.ran_to_its_end and execution.state is not ExecutionState.SKIPPED


class _SessionMatcher:
    """Matches one session's executions at a time to a notebook's cells."""

    def __init__(self, situation: Situation, trusts_source: bool) -> None:
        self._cells = situation.cells
        self._trusts_source = trusts_source
        uses = Counter(cell.id for cell in self._cells if cell.id)
        self._shared_ids = {cell_id for cell_id, count in uses.items() if count > 1}
        self._position_by_id = {
            cell.id: position
            for position, cell in enumerate(self._cells)
            if uses[cell.id or ""] == 1
        }
        self._reports = {each.request: each for each in situation.reports.values()}
        self._ids_that_ran = {
            execution.cell for session in situation.sessions for execution in session.executions
        }

    def candidates(self, executions: list[Execution]) -> _Candidates:
        by_id = {
            each.request: [self._position_by_id[each.cell]]
            for each in executions
            if each.cell in self._position_by_id
        }
        if self._trusts_source and not by_id:
            return self._by_source(dict(enumerate(self._cells)), executions)
        # Any other execution is of a deleted cell, which never comes back, with two exceptions.
        rest = [each for each in executions if each.request not in by_id]
        # First, match by source if a page reported the execution but the cell's id has changed.
        # That happens at each opening of a notebook in nbformat 4.4.
        never_ran = {
            position: cell
            for position, cell in enumerate(self._cells)
            if cell.id not in self._ids_that_ran
        }
        found = self._by_source(never_ran, list(filter(self._was_missed_by_a_page, rest)))
        if self._trusts_source:
            # Second, cells with no id of their own in the file. Jupyter gave them one as it opened.
            without_id = {
                position: cell
                for position, cell in enumerate(self._cells)
                if cell.id not in self._position_by_id
            }
            found |= self._by_source(without_id, rest)
        return found | by_id

    def _was_missed_by_a_page(self, execution: Execution) -> bool:
        report = self._reports.get(execution.request)
        return report is not None and not report.state.is_settled

    def _by_source(self, cells: dict[int, Cell], executions: list[Execution]) -> _Candidates:
        """Ids that the file lacks, such as VS Code's, still tell which executions share a cell."""
        first_executions: dict[object, Execution] = {}
        for execution in executions:
            first_executions.setdefault(_version_of(execution), execution)
        positions = list(cells)
        by_version = {
            _version_of(execution): [positions[each] for each in found]
            for execution, found in _align(list(cells.values()), first_executions.values())
        }
        # An edited cell's earlier executions go where its last one does.
        by_cell_id = {
            each.cell: by_version.get(_version_of(each))
            for each in executions
            if each.cell and each.cell not in self._shared_ids
        }
        return {
            each.request: found
            for each in executions
            if (found := by_cell_id.get(each.cell or "") or by_version.get(_version_of(each)))
        }


def _version_of(execution: Execution) -> object:
    """A key that all executions of one cell with one source share, where that can be told."""
    return (execution.cell, execution.hash) if execution.cell else execution.number


def _align(
    cells: Sequence[Cell], executions: Iterable[Execution]
) -> Iterator[tuple[Execution, list[int]]]:
    """For each execution whose source is there, its positions on the cheapest paths."""
    positions_by_hash: dict[str, list[int]] = {}
    for position, cell in enumerate(cells):
        for digest in set(cell.source_hashes):
            positions_by_hash.setdefault(digest, []).append(position)
    steps: list[Execution] = []
    moves, unknown_sources = [], 0
    for execution in executions:
        if execution.hash in positions_by_hash:
            moves.append(_Move(unknown_sources, not steps or steps[-1].cell == execution.cell))
            steps.append(execution)
            unknown_sources = 0
        else:
            unknown_sources = min(unknown_sources + 1, _MAX_EDITED_CELLS_IN_A_ROW)
    if not steps:
        return
    options = [positions_by_hash[each.hash] for each in steps]
    from_start = _least_costs({-1: 0}, zip(options, moves, strict=True), direction=1)
    at_end: dict[int, float] = dict.fromkeys(options[-1], 0)
    backwards = zip(options[-2::-1], moves[:0:-1], strict=True)
    to_end = [*reversed(_least_costs(at_end, backwards, direction=-1)), at_end]
    best = min(from_start[-1].values())
    for execution, before, after in zip(steps, from_start, to_end, strict=True):
        yield execution, [each for each in before if before[each] + after[each] == best]


def _least_costs(
    previous: dict[int, float], steps: Iterable[tuple[list[int], _Move]], direction: int
) -> list[dict[int, float]]:
    """For each step, the least that it costs to arrive at each of its positions."""
    rows = []
    for positions, move in steps:
        cost_by_distance = {1: 0}
        for distance in range(2, move.unknown_sources + 2):
            cost_by_distance[distance] = _COST_OF_PASSING_AN_EDITED_CELL
        if move.may_be_same_cell:
            cost_by_distance[0] = _COST_OF_RUNNING_A_CELL_AGAIN
        row = dict.fromkeys(positions, min(previous.values()) + _COST_OF_A_JUMP)
        for distance, cost in cost_by_distance.items():
            for position in positions:
                total = previous.get(position - distance * direction, math.inf) + cost
                row[position] = min(row[position], total)
        rows.append(previous := row)
    return rows
