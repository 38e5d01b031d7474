"""Puts the planner's decisions into the JSON that a page acts on."""

import time
from collections.abc import Sequence
from dataclasses import asdict

from ..._notebooks.cell_outputs import cause_of_end
from ..._notebooks.kernel_sessions import NotebookSessions
from ..._notebooks.model import Action, Policy, Reason
from ..._notebooks.planning import PlannedCell, find_foreign_requests, plan_notebook
from ..._store.outputs.building import Json
from ..._store.outputs.page_reports import NotebookState
from ..._store.outputs.reading import changed_at
from ..._store.outputs.values import Execution, ExecutionState
from .notebook_requests import PageCell
from .output_patches import OutputPatcher

_ACTION_NAMES = {
    Action.WATCH: "watch",
    Action.COMPARE: "ask",
    Action.KEEP: "current",
    Action.RESTORE: "restore",
    Action.UPDATE: "update",
    Action.OFFER: "offer",
}
_STATES_BEFORE_A_START = {Reason.QUEUED: "queued", Reason.DROPPED: "dropped"}
_WHY_ONLY_OFFERED = {
    Reason.EDITED: "The cell has been edited since it ran.",
    Reason.NOT_REACHED: "A later run has not reached this cell.",
    Reason.OTHER_OUTPUTS: "The cell holds other outputs, which these would replace.",
    Reason.KEPT_WITH_GAPS: "Some of its outputs were not kept, and the cell may have more.",
    Reason.KEPT_DAMAGED: "Its kept outputs are damaged, and the cell may have more.",
    Reason.CLEARED_THEN_CHANGED: "It was cleared, and has shown more since.",
    Reason.RAN_ELSEWHERE: "It was run elsewhere, and maybe not from this notebook.",
    Reason.ONLY_SOURCE_MATCHES: "Only its source matches a cell that was run.",
    Reason.EARLIER_KERNEL: "It ran on an earlier kernel.",
    Reason.AUTO_RESTORE_OFF: "Restoring by itself is turned off.",
}


def answer_page(
    cells: Sequence[PageCell],
    notebook: NotebookState,
    found: NotebookSessions,
    policy: Policy,
    file_time: float,
) -> Json:
    """`file_time` is when the notebook's file was last written."""
    # Reading every notebook's reports at each poll would cost too much, and is seldom needed.
    has_strangers = _has_unreported_run(cells, notebook, found)
    foreign = find_foreign_requests(notebook) if has_strangers else frozenset()
    planned, unmatched = plan_notebook(
        cells, found.sessions, policy, reports=notebook.cells, foreign_requests=foreign
    )
    patcher = OutputPatcher()
    answers = [
        _describe(cell, each) | _patch_for(cell, each, patcher)
        for cell, each in zip(cells, planned, strict=True)
        if each.decision.action is not Action.LEAVE
    ]
    executions = (each for session in found.sessions for each in session.executions)
    is_running = any(each.state is ExecutionState.RUNNING for each in executions)
    return {
        "trouble": found.trouble,
        "busy": is_running or any(each.decision.reason is Reason.QUEUED for each in planned),
        "cells": answers,
        "unsaved": [
            {"id": each.cell, "log": each.log_id}
            for each in _never_saved(unmatched, cells, notebook, found)
            if each.started > file_time
        ],
    }


def _has_unreported_run(
    cells: Sequence[PageCell], notebook: NotebookState, found: NotebookSessions
) -> bool:
    """Whether any cell's latest execution is one that no page of this notebook has reported."""
    reported = {each.request for each in notebook.cells.values()}
    latest = {each.cell: each.request for session in found.sessions for each in session.executions}
    return any(latest[each.cell.id] not in reported for each in cells if each.cell.id in latest)


def _describe(page_cell: PageCell, planned: PlannedCell) -> Json:
    decision, execution = planned.decision, planned.decision.execution
    answer: Json = {
        "id": page_cell.cell.id,
        "action": _ACTION_NAMES[decision.action],
        "request": decision.awaited_request,
        "reason": _WHY_ONLY_OFFERED.get(decision.reason),
    }
    if execution:
        answer |= {
            "request": execution.request,
            "state": execution.state.value,
            "count": execution.count,
            "message": cause_of_end(execution),
            "prompt": execution.prompt and asdict(execution.prompt),
            "age": max(0.0, time.time() - changed_at(execution)),
        }
    if decision.reason in _STATES_BEFORE_A_START:
        answer["state"] = _STATES_BEFORE_A_START[decision.reason]
    return answer


def _patch_for(page_cell: PageCell, planned: PlannedCell, patcher: OutputPatcher) -> Json:
    action, execution = planned.decision.action, planned.decision.execution
    is_taken = action is Action.OFFER and page_cell.cell.wants_offer
    if action is Action.KEEP and planned.comparison:
        return patcher.cursor_of_whole_cell(planned.comparison)
    if action is Action.UPDATE and execution:
        return patcher.patch(execution, page_cell.cursor)
    if execution is None or not (action is Action.RESTORE or is_taken):
        return {}
    if planned.comparison and not page_cell.cell.is_empty:
        return patcher.patch_over(planned.comparison)
    return patcher.patch(execution, None)


def _never_saved(
    unmatched: Sequence[Execution],
    cells: Sequence[PageCell],
    notebook: NotebookState,
    found: NotebookSessions,
) -> list[Execution]:
    """The executions of cells that were added and run, and so have no cell to go back to."""
    missed = {each.request for each in notebook.cells.values() if not each.state.is_settled}
    sources = {digest for each in cells for digest in each.cell.source_hashes}
    recent = {each.id for each in found.sessions if each.kernels_ago <= 1}
    return [
        each
        for each in unmatched
        if each.request in missed and each.hash not in sources and each.log_id in recent
    ]
