"""Gathers from the disk and the clock what the pure planner needs, and calls it."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from .._store.outputs import page_reports
from .._store.outputs.building import Json
from .._store.outputs.index import ExecutionIndex
from .._store.outputs.page_reports import NotebookState
from .._store.outputs.reading import changed_at
from .._store.outputs.values import CellReport, Execution, ReportState
from .._store.runs.records import Record
from .comparing import Comparison
from .model import Action, Cell, Decision, KernelSession, Policy, Situation, WidgetForm
from .planner import plan


@dataclass(frozen=True)
class CellWithOutputs:
    """A cell as the planner sees it, with the outputs that only a comparison reads."""

    cell: Cell
    outputs: list[Json] | None  # None means that a page has not sent them.


@dataclass(frozen=True)
class PlannedCell:
    """The planner's decision for a cell, with the comparison that it rests on, if there was one."""

    decision: Decision
    comparison: Comparison | None
    widget_form: WidgetForm


def describe_session(record: Record, index: ExecutionIndex, kernels_ago: int = 0) -> KernelSession:
    return KernelSession(
        id=record.id,
        executions=tuple(index.executions),
        kernel_id=record.kernel_id,
        created=record.created,
        ended=(record.ended or record.heartbeat) if record.finished else None,
        kernels_ago=kernels_ago,
        lacks_executions=index.trouble is not None,
    )


def find_foreign_requests(
    notebook: NotebookState, sessions: Iterable[KernelSession], cells: Iterable[Cell]
) -> frozenset[str]:
    """As `all_foreign_requests`, but nothing where no cell's latest run could be one of them.

    That spares reading every notebook's reports at each of a page's polls.
    """
    own = {each.request for each in notebook.cells.values()}
    latest = {each.cell: each.request for session in sessions for each in session.executions}
    if all(latest[each.id] in own for each in cells if each.id in latest):
        return frozenset()
    return all_foreign_requests(notebook)


def all_foreign_requests(notebook: NotebookState) -> frozenset[str]:
    """The requests that pages have reported for other notebooks, and not for this one."""
    own = {each.request for each in notebook.cells.values()}
    others = (each for each in page_reports.load_all() if each.path != notebook.path)
    reported = (report.request for each in others for report in each.cells.values())
    return frozenset(each for each in reported if each and each not in own)


def plan_notebook(
    cells: Sequence[CellWithOutputs],
    sessions: Sequence[KernelSession],
    policy: Policy,
    *,
    reports: Mapping[str, CellReport],
    foreign_requests: frozenset[str],
    written_requests: frozenset[str] = frozenset(),
    asking_request: str | None = None,
    executions_elsewhere: Callable[[Cell], Iterable[Execution]] = lambda _: (),
) -> tuple[list[PlannedCell], tuple[Execution, ...]]:
    """A decision for each cell, and the executions that fit none.

    Comparing outputs is costly, so the planner first says which cells need it, and then plans
    again. `COMPARE` is left in the answer only for a cell whose outputs were not given.
    """
    situation = Situation(
        cells=tuple(each.cell for each in cells),
        sessions=tuple(sessions),
        now=time.time(),
        reports=reports,
        foreign_requests=foreign_requests,
        changed_at=_times_of_late_changes(sessions, reports),
        written_requests=written_requests,
        asking_request=asking_request,
    )
    result = plan(situation, policy)
    compared_cells = list(situation.cells)
    comparisons: dict[int, Comparison] = {}
    for position, (given, decision) in enumerate(zip(cells, result.decisions, strict=True)):
        cell, execution = given.cell, decision.execution
        outputs = [] if cell.is_empty else given.outputs
        if decision.action is Action.COMPARE and execution and outputs is not None:
            form = _widget_form(cell, execution, sessions)
            comparison = comparisons[position] = Comparison(execution, outputs, cell.count, form)
            earlier_executions = chain(executions_elsewhere(cell), decision.history.executions)
            overlap = comparison.overlap(earlier_executions)
            compared_cells[position] = replace(cell, overlaps={execution.request: overlap})
    if comparisons:
        result = plan(replace(situation, cells=tuple(compared_cells)), policy)
    planned = [
        PlannedCell(each, comparisons.get(position), _widget_form(cell, each.execution, sessions))
        for position, (cell, each) in enumerate(zip(situation.cells, result.decisions, strict=True))
    ]
    return planned, result.unmatched_executions


def find_never_saved(
    unmatched: Iterable[Execution],
    cells: Iterable[Cell],
    notebook: NotebookState,
    sessions: Iterable[KernelSession],
    saved_at: float,
) -> list[Execution]:
    """The executions of cells that were added and run after a page last saved, at `saved_at`."""
    missed = {each.request for each in notebook.cells.values() if not each.state.is_settled}
    sources = {digest for cell in cells for digest in cell.source_hashes}
    recent = {each.id for each in sessions if each.kernels_ago <= 1}
    return [
        each
        for each in unmatched
        if each.request in missed and each.log_id in recent and each.started > saved_at
        if each.hash not in sources
    ]


def _widget_form(
    cell: Cell, execution: Execution | None, sessions: Iterable[KernelSession]
) -> WidgetForm:
    """The outputs of an offer are not trusted, and Jupyter draws no widget in an untrusted cell."""
    if not cell.draws_widgets or cell.wants_offer or not execution or execution.was_cut_short:
        return WidgetForm.STATIC
    has_kernel = any(each.id == execution.log_id and each.kernels_ago == 0 for each in sessions)
    return WidgetForm.LIVE if has_kernel else WidgetForm.STATIC


def _times_of_late_changes(
    sessions: Iterable[KernelSession], reports: Mapping[str, CellReport]
) -> dict[str, float]:
    states = {each.request: each.state for each in reports.values()}
    return {
        execution.request: changed_at(execution)
        for session in sessions
        for execution in session.executions
        if states.get(execution.request) is ReportState.CLEARED
        or (states.get(execution.request) is ReportState.SAVED and execution.changed_late)
    }
