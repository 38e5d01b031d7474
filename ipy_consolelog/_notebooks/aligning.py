"""Decides which cell each of a session's executions came from. No I/O."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from .._store.outputs.reading import Execution
from .ipynb import Cell

# What it costs to suppose each move between two executions. Going on to the next cell is free.
_PASS_AN_EDITED_CELL, _RUN_AGAIN, _JUMP = 1, 2, 4
_MAX_EDITED = 10


class _Move(NamedTuple):
    strays: int  # How many executions between the two have a source that no cell has now.
    may_stay: bool


def align(cells: list[Cell], executions: list[Execution]) -> list[tuple[Execution, list[Cell]]]:
    """Each execution that is of this notebook, with its cell, or with all that it may be from."""
    by_id = {cell.id: cell for cell in cells if cell.id}
    if any(each.cell in by_id for each in executions):  # Then other ids are of deleted cells.
        return [(each, [by_id[each.cell]]) for each in executions if each.cell in by_id]
    # Ids that the file lacks, such as VS Code's, still tell which executions are of one cell.
    firsts: dict[object, Execution] = {}
    for each in executions:
        firsts.setdefault(_version(each), each)
    by_source = {_version(each): found for each, found in _by_source(cells, firsts.values())}
    homes = {each.cell: by_source.get(_version(each)) for each in executions if each.cell}
    placed = (
        (each, homes.get(each.cell or "") or by_source.get(_version(each))) for each in executions
    )
    return [(each, found) for each, found in placed if found]


def _version(execution: Execution) -> object:
    """The same for all runs of one cell with one source, where that can be told."""
    return (execution.cell, execution.hash) if execution.cell else execution.number


def _by_source(
    cells: list[Cell], executions: Iterable[Execution]
) -> Iterable[tuple[Execution, list[Cell]]]:
    """Where sources repeat, takes the likeliest ways down the notebook that explain the order."""
    places: dict[str, list[int]] = {}
    for place, cell in enumerate(cells):
        for digest in set(cell.hashes):
            places.setdefault(digest, []).append(place)
    steps: list[Execution] = []
    moves, strays = [], 0
    for each in executions:
        if each.hash in places:
            moves.append(_Move(strays, not steps or steps[-1].cell == each.cell))
            steps.append(each)
        strays = 0 if each.hash in places else min(strays + 1, _MAX_EDITED)
    if not steps:
        return
    options = [places[each.hash] for each in steps]
    before = _costs({-1: 0}, zip(options, moves, strict=True), 1)
    last: dict[int, float] = dict.fromkeys(options[-1], 0)
    after = [*_costs(last, zip(options[-2::-1], moves[:0:-1], strict=True), -1)[::-1], last]
    best = min(before[-1].values())
    for each, first, second in zip(steps, before, after, strict=True):
        yield each, [cells[place] for place in first if first[place] + second[place] == best]


def _costs(
    last: dict[int, float], steps: Iterable[tuple[list[int], _Move]], direction: int
) -> list[dict[int, float]]:
    """For each step, the least that it costs to be at each of its places."""
    rows = []
    for places, move in steps:
        prices = {1: 0} | dict.fromkeys(range(2, move.strays + 2), _PASS_AN_EDITED_CELL)
        prices |= {0: _RUN_AGAIN} if move.may_stay else {}
        row = dict.fromkeys(places, min(last.values()) + _JUMP)
        for distance, price in prices.items():
            for place in places:
                cost = last.get(place - distance * direction, math.inf) + price
                row[place] = min(row[place], cost)
        rows.append(last := row)
    return rows
