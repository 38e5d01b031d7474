"""Carries out the planner's decisions in a notebook that the server is about to save.

The server writes just what a page would restore without asking, and leaves a cell as that page
would save it.
"""

import time
from dataclasses import dataclass, field

import nbformat

from .._store.outputs.building import Json
from .._store.outputs.page_reports import NotebookState
from .._store.outputs.values import ExecutionState
from .cell_outputs import cell_outputs, cell_times
from .comparing import Comparison
from .ipynb import FileCell, code_cells
from .model import Action, KernelSession, Policy, Reason
from .planner_inputs import (
    CellWithOutputs,
    PlannedCell,
    find_foreign_requests,
    find_never_saved,
    plan_notebook,
)

# An offer of another client's run, or of an older kernel's, does not mean that the file is stale.
_REASONS_THAT_LEAVE_A_FILE_STALE = frozenset(Reason) - {Reason.UNREPORTED, Reason.EARLIER_KERNEL}


@dataclass
class FilledNotebook:
    """What has been done to a notebook's content."""

    planned_at: float
    changed: dict[str, Json] = field(default_factory=dict)  # The changed cells' JSON, by id.
    changed_requests: set[str] = field(default_factory=set)
    whole_requests: set[str] = field(default_factory=set)  # The content now has all of these.
    needs_consent: bool = False  # Some missed outputs were left for a page to offer.


def fill_notebook(
    content: Json,
    notebook: NotebookState,
    sessions: list[KernelSession],
    *,
    records_times: bool,
    only_written: bool = False,
) -> FilledNotebook:
    """Change the content in place. It is a contents manager's, with each text as one string.

    With `only_written`, it changes only cells whose outputs the server has written before.
    """
    filled = FilledNotebook(planned_at=time.time())
    cells = code_cells(content)
    planned, unmatched = plan_notebook(
        [CellWithOutputs(each.cell, each.outputs) for each in cells],
        sessions,
        Policy.WHEN_CERTAIN,
        reports=notebook.cells,
        foreign_requests=find_foreign_requests(notebook, sessions, (each.cell for each in cells)),
        written_requests=frozenset(notebook.file.written_whole),
    )
    saved_at = notebook.file.page_saved_at or 0.0
    in_file = (each.cell for each in cells)
    never_saved = find_never_saved(unmatched, in_file, notebook, sessions, saved_at)
    filled.needs_consent = bool(never_saved) and not only_written
    for cell, each in zip(cells, planned, strict=True):
        action, execution = each.decision.action, each.decision.execution
        if only_written and not (execution and execution.request in notebook.file.written_whole):
            continue
        if action is Action.OFFER and each.decision.reason in _REASONS_THAT_LEAVE_A_FILE_STALE:
            filled.needs_consent = True
        if execution and action is Action.RESTORE and _fill_cell(cell, each, records_times):
            filled.changed_requests.add(execution.request)
            filled.changed[cell.stored["id"]] = cell.stored
        has_ended = execution is not None and execution.state is not ExecutionState.RUNNING
        if execution and has_ended and action in (Action.RESTORE, Action.KEEP):
            filled.whole_requests.add(execution.request)
    return filled


def _fill_cell(cell: FileCell, planned: PlannedCell, records_times: bool) -> bool:
    """Returns whether the cell has changed."""
    execution = planned.decision.execution
    assert execution
    comparison = planned.comparison or Comparison(execution, [], None)
    outputs = cell_outputs(execution, comparison.merged())
    # As in Jupyter, a cell has no count while it runs.
    count = None if execution.state is ExecutionState.RUNNING else execution.count
    if (outputs, count) == (cell.outputs, cell.cell.count):
        return False
    cell.stored["outputs"] = nbformat.from_dict(outputs)
    cell.stored["execution_count"] = count
    # A page trusts what it restores unasked. The contents manager signs the notebook only if all
    # its other cells were trusted already.
    cell.stored["metadata"]["trusted"] = True
    if records_times or "execution" in cell.stored["metadata"]:
        cell.stored["metadata"]["execution"] = cell_times(execution)
    return True
