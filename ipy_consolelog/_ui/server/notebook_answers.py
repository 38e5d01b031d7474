"""Puts the planner's decisions into the JSON that a page acts on."""

import time
from collections.abc import Sequence
from dataclasses import asdict

from ..._notebooks.cell_outputs import cause_of_end, cell_times
from ..._notebooks.file_reports import reports_as_seen_from
from ..._notebooks.kernel_sessions import NotebookSessions
from ..._notebooks.model import Action, Policy, Reason
from ..._notebooks.planner_inputs import (
    PlannedCell,
    find_foreign_requests,
    find_never_saved,
    plan_notebook,
)
from ..._store.outputs.building import Json
from ..._store.outputs.file_state import FileVersion
from ..._store.outputs.layout import hash_source
from ..._store.outputs.page_reports import NotebookState
from ..._store.outputs.reading import changed_at
from ..._store.outputs.values import Execution, ExecutionState
from .notebook_requests import PageCell
from .output_patches import OutputPatcher

_STATES_BEFORE_A_START = {Reason.QUEUED: "queued", Reason.DROPPED: "dropped"}
_WHY_ONLY_OFFERED = {
    Reason.EDITED: "The cell has been edited since it ran.",
    Reason.NOT_REACHED: "A later run has not reached this cell.",
    Reason.OTHER_OUTPUTS: "The cell holds other outputs, which these would replace.",
    Reason.KEPT_WITH_GAPS: "Some of its outputs were not kept, and the cell may have more.",
    Reason.KEPT_DAMAGED: "Its kept outputs are damaged, and the cell may have more.",
    Reason.CLEARED_THEN_CHANGED: "It was cleared, and has shown more since.",
    Reason.UNREPORTED: "It was run elsewhere, and maybe not from this notebook.",
    Reason.ONLY_SOURCE_MATCHES: "Only its source matches a cell that was run.",
    Reason.EARLIER_KERNEL: "It ran on an earlier kernel.",
    Reason.AUTO_RESTORE_OFF: "Restoring by itself is turned off.",
}


def answer_page(
    cells: Sequence[PageCell],
    version: FileVersion | None,
    notebook: NotebookState,
    found: NotebookSessions,
    policy: Policy,
    saved_at: float,
) -> Json:
    """`version` is the file as this page last had it, and `saved_at` when any page last saved."""
    sessions, plain_cells = found.sessions, [each.cell for each in cells]
    planned, unmatched = plan_notebook(
        cells,
        sessions,
        policy,
        reports=reports_as_seen_from(notebook, version),
        foreign_requests=find_foreign_requests(notebook, sessions, plain_cells),
    )
    executions = [each for session in sessions for each in session.executions]
    patcher = OutputPatcher()
    answers = [
        _describe(cell, each)
        | _why_dropped(cell, each, notebook, executions)
        | _patch_for(cell, each, patcher)
        for cell, each in zip(cells, planned, strict=True)
        if each.decision.action is not Action.LEAVE
    ]
    is_running = any(each.state is ExecutionState.RUNNING for each in executions)
    never_saved = find_never_saved(unmatched, plain_cells, notebook, sessions, saved_at)
    written = version and notebook.file.after_own_writes(version)
    return {
        "trouble": found.trouble,
        "busy": is_running or any(each.decision.reason is Reason.QUEUED for each in planned),
        "cells": answers,
        "unsaved": [_describe_never_saved(each, executions) for each in never_saved],
        "written_hash": written.hash if written else None,
    }


def _describe(page_cell: PageCell, planned: PlannedCell) -> Json:
    decision, execution = planned.decision, planned.decision.execution
    answer: Json = {
        "id": page_cell.cell.id,
        "action": decision.action.name.lower(),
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
            "times": cell_times(execution),
        }
        if decision.reason is Reason.EDITED:
            source = execution.source
            is_exact = source is not None and hash_source(source) == execution.hash
            answer |= {"source": source, "is_source_exact": is_exact}
    if decision.reason in _STATES_BEFORE_A_START:
        answer["state"] = _STATES_BEFORE_A_START[decision.reason]
    return answer


def _patch_for(page_cell: PageCell, planned: PlannedCell, patcher: OutputPatcher) -> Json:
    action, execution = planned.decision.action, planned.decision.execution
    is_taken = action is Action.OFFER and page_cell.cell.wants_offer
    if action is Action.KEEP and planned.comparison:
        return patcher.cursor_of_whole_cell(planned.comparison)
    if action is Action.UPDATE and execution:
        return patcher.patch(execution, page_cell.cursor, planned.widget_form)
    if execution is None or not (action is Action.RESTORE or is_taken):
        return {}
    if planned.comparison and not page_cell.cell.is_empty:
        return patcher.patch_over(planned.comparison)
    return patcher.patch(execution, None, planned.widget_form)


def _why_dropped(
    page_cell: PageCell, planned: PlannedCell, notebook: NotebookState, executions: list[Execution]
) -> Json:
    """The death of the kernel that a cell was queued on, if that is why it never ran."""
    if planned.decision.reason is not Reason.DROPPED:
        return {}
    sent = notebook.cells[page_cell.cell.id or ""].sent
    deaths = (each for each in executions if each.was_cut_short and (each.ended or 0) >= sent)
    death = next(deaths, None)
    return {"ended_by": death.state.value, "message": cause_of_end(death)} if death else {}


def _describe_never_saved(execution: Execution, executions: list[Execution]) -> Json:
    """A page puts the cell back below the one that ran before it."""
    earlier = executions[: executions.index(execution)]
    after = next((each.cell for each in reversed(earlier) if each.cell != execution.cell), None)
    return {
        "id": execution.cell,
        "log": execution.log_id,
        "source": execution.source,
        "after": after,
    }
