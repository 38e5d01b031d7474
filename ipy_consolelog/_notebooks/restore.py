"""The `restore` command: carries out the planner's decisions in a notebook's file."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from functools import cached_property

from .._store.errors import ConsoleLogError
from .._store.outputs.index import open_index
from .._store.outputs.values import Execution
from .._store.runs.records import Record
from .cell_outputs import cell_outputs
from .command import Command, open_session
from .comparing import Comparison
from .finding import SessionFinder
from .ipynb import FileCell, NotebookFile, fill_cell
from .model import Action, Cell, KernelSession, Policy, Reason
from .planner_inputs import (
    CellWithOutputs,
    PlannedCell,
    all_foreign_requests,
    describe_session,
    plan_notebook,
)
from .remarks import Remarks, caveats, name_counts, name_session
from .targets import Target

_MAX_OTHER_SESSIONS = 20

_NOT_REACHED = "not reached by the last run. For earlier outputs, use --from {session}."
_WHY_NOT_RESTORED = {
    Reason.AMBIGUOUS: "left alone: which of several alike was run is not known.",
    Reason.QUEUED: "queued, so it has no outputs yet.",
    Reason.SKIPPED: "skipped by the kernel, after an error.",
    Reason.EDITED: "left alone: edited since the last run.",
    Reason.NOT_REACHED: _NOT_REACHED,
    Reason.OTHER_OUTPUTS: "left alone: other outputs are there. Clear them to have them replaced.",
    Reason.KEPT_WITH_GAPS: (
        "left alone: some kept outputs are gone, and the notebook may have more."
    ),
    Reason.KEPT_DAMAGED: (
        "left alone: some kept outputs are gone (damaged), and the notebook may have more."
    ),
}


def restore_notebook(
    command: Command, path: str, named_session: Record | None, output: str | None
) -> str | None:
    """Returns the path that it has written, if any. `output` may be the notebook itself."""
    path = os.path.expanduser(path)
    notebook = NotebookFile(path)
    real_output = output and os.path.realpath(os.path.expanduser(output))
    is_in_place = real_output == os.path.realpath(path)
    if output is None:
        target = Target.default(f"{path.removesuffix('.ipynb')}.restored.ipynb")
    elif is_in_place:
        target = Target(os.path.expanduser(output), notebook.data)
    else:
        target = Target.named(output)
    command.wait_for_own_session()
    restoration = _Restoration(command, notebook, named_session)
    has_changed = restoration.fill_cells()
    # A script that names another file counts on its being there.
    is_written = has_changed or (output is not None and not is_in_place)
    if is_written:
        target.write(notebook.to_bytes(), copy_of=path)
    remarks = list(restoration.lines_to_say())
    for line in remarks:
        command.say(line)
    if not has_changed:
        result = "this is a copy" if is_written else "no file was written"
        why = "" if remarks else " No cell is missing an output."
        command.say(f"Nothing to restore, so {result}.{why}")
    elif is_in_place:
        command.say("If the notebook is open, reload it from disk before saving it.")
    return target.path if is_written else None


class _Restoration:
    """One notebook file, the sessions that ran it, and what is to be said about each cell."""

    def __init__(self, command: Command, notebook: NotebookFile, named: Record | None) -> None:
        self._command = command
        self._path = notebook.path
        self._cells = notebook.code_cells()
        self._finder = SessionFinder(notebook.path, self._cells)
        self._is_session_named = named is not None
        records = [named] if named else self._finder.choose(command.say)
        self._records = {each.id: each for each in reversed(records)}  # The oldest first.
        self._remarks = Remarks()
        self._unmatched: Iterable[Execution] = ()

    def fill_cells(self) -> bool:
        """Returns whether any cell has changed."""
        sessions = [
            describe_session(each, open_session(self._command, each))
            for each in self._records.values()
        ]
        planned, self._unmatched = self._plan(sessions)
        histories = [each.decision.history for each in planned]
        if not any(each.executions or each.may_have_run_since for each in histories):
            raise ConsoleLogError(
                f"Session {sessions[-1].id} ran none of the cells of {self._path}. "
                "Name another with --from, or build a notebook from this one with `export`."
            )
        for cell, planned_cell in zip(self._cells, planned, strict=True):
            self._carry_out(cell, planned_cell)
        return any(each.decision.action is Action.RESTORE for each in planned)

    def lines_to_say(self) -> Iterator[str]:
        yield from self._remarks.lines()
        counts_by_session: dict[str, list[int]] = {}
        for execution in self._unmatched:
            if execution.count and execution.request != self._command.request:
                counts_by_session.setdefault(execution.log_id, []).append(execution.count)
        for log_id, counts in counts_by_session.items():
            yield (
                f"Session {log_id} also ran {name_counts(counts)}, which this notebook lacks. "
                f"`export {log_id}` gives every cell that ran."
            )

    def _plan(self, sessions: list[KernelSession]) -> tuple[list[PlannedCell], Iterable[Execution]]:
        state = self._finder.notebook_state
        # Naming a session overrules what pages have reported. A notebook that has no reports may
        # have been copied or moved, so those for other paths may be about this very notebook.
        heeds_reports = bool(state.cells) and not self._is_session_named
        return plan_notebook(
            [CellWithOutputs(each.cell, each.outputs) for each in self._cells],
            sessions,
            Policy.WITH_CONSENT,
            reports=state.cells if heeds_reports else {},
            foreign_requests=(all_foreign_requests(state) if heeds_reports else frozenset()),
            asking_request=self._command.request,
            executions_elsewhere=self._executions_elsewhere,
        )

    def _carry_out(self, cell: FileCell, planned: PlannedCell) -> None:
        decision, execution = planned.decision, planned.decision.execution
        if execution is None or decision.action not in (Action.RESTORE, Action.KEEP):
            if remark := _why_not_restored(cell, planned):
                count = execution.count if execution else None
                self._remarks.add(remark, count, cell.source)
            return
        comparison = planned.comparison or Comparison(execution, [], None)
        outputs = cell_outputs(execution, comparison.merged())
        remarks = list(caveats(execution, comparison.kept))
        if decision.action is Action.RESTORE:
            fill_cell(cell.stored, self._command.refresh_views(outputs), execution.count)
            if decision.history.may_have_run_since:
                remarks.insert(0, "one of several alike ran again later, and that is left out.")
            remarks.insert(0, f"restored from {name_session(self._records[execution.log_id])}.")
        for remark in remarks:
            self._remarks.add(remark, execution.count, cell.source)

    def _executions_elsewhere(self, cell: Cell) -> Iterator[Execution]:
        """The cell may hold the outputs of a session that was not chosen, such as last night's."""
        yield from (each for each in self._other_executions if each.hash in cell.source_hashes)

    @cached_property
    def _other_executions(self) -> list[Execution]:
        newest = max(each.created for each in self._records.values())
        earlier = [
            record
            for record in self._finder.fitting_records()
            if record.created < newest and record.id not in self._records
        ]
        executions = []
        for record in sorted(earlier, key=lambda each: each.created)[-_MAX_OTHER_SESSIONS:]:
            with contextlib.suppress(ConsoleLogError):
                executions += open_index(record).executions
        return executions


def _why_not_restored(cell: FileCell, planned: PlannedCell) -> str | None:
    reason, executions = planned.decision.reason, planned.decision.history.executions
    if reason in (Reason.DROPPED, Reason.RAN_UNRECORDED) and executions:
        reason = Reason.NOT_REACHED
    if reason in _WHY_NOT_RESTORED:
        return _WHY_NOT_RESTORED[reason].format(session=executions[-1].log_id if executions else "")
    if reason is Reason.DROPPED:
        return "never ran: its request was lost, or the kernel ended first."
    is_blank = cell.cell.count is None and cell.cell.is_empty
    if reason in (Reason.NEVER_RAN, Reason.RAN_UNRECORDED) and is_blank:
        return "left alone: no run of this source was found."
    return None
