"""Tells `wait` whether a notebook's file holds the outputs of its kernel's latest batch of cells.

The planner judges that: the file lacks whatever it would restore or offer. There is one difference
from a page's question. A page leaves saved outputs out once someone has removed them, but for
`wait` they are missing. So a report that the batch was saved is believed only of the very file that
Jupyter saved, and any other file is compared with the kept outputs.
"""

import hashlib
import os
import time
from dataclasses import dataclass, field, replace

from .._journal.mask import Masker, secrets_in
from .._store.errors import ConsoleLogError
from .._store.outputs import page_reports
from .._store.outputs.file_state import SavingState
from .._store.outputs.index import ExecutionIndex, open_index
from .._store.outputs.values import CellReport, Execution, ExecutionState, ReportState
from .._store.runs.activity import latest_batch
from .._store.runs.records import BATCH_PAUSE_SECONDS, Record
from .._store.runs.titles import first_line, name_cell
from .ipynb import NotebookFile
from .model import Action, Cell, Decision, Policy, Reason
from .planner_inputs import CellWithOutputs, describe_session, find_foreign_requests, plan_notebook

# A page reports the cells of one Run All together, so their times are at most this far apart.
_SAME_REPORT_SECONDS = 1.0
# A kernel may take this long to start, and until then no recorder sees the requests for it.
_KERNEL_START_SECONDS = 30.0
# A save hook may still rewrite a file that was written this recently.
_SAVE_HOOK_SECONDS = 5.0


@dataclass
class FileCheck:
    """How a notebook's file stands. Each list has the names of cells."""

    saving: SavingState  # How saving stands for the session's kernel.
    is_known: bool = False  # The file is as a page or the server last saved it.
    may_change: bool = False  # It may be in the middle of being saved.
    has_work_left: bool = False  # A cell is queued or running, although the kernel looked idle.
    trouble: str = ""  # Why the file or the kept outputs cannot be read.
    missing: list[str] = field(default_factory=list)  # The file lacks their outputs.
    unrecorded: list[str] = field(default_factory=list)  # It may lack theirs, which were not kept.
    dropped: list[str] = field(default_factory=list)  # They were queued, and never ran.
    unseen: list[str] = field(default_factory=list)  # They were sent after all that was recorded.


def check_file(path: str, record: Record) -> FileCheck:
    """`record` is the session that ran the cells, and must have been read before this call."""
    checker = _FileChecker(path, record)
    try:
        checker.check()
    except (ConsoleLogError, OSError) as error:
        checker.result.trouble = str(error)
    return checker.result


class _FileChecker:
    """One comparison of a notebook's file with one session."""

    def __init__(self, path: str, record: Record) -> None:
        self._path = path
        self._record = record
        self._batch = latest_batch(record)
        # An earlier release stores no batch, and then the whole session is checked.
        self._batch_start = self._batch.started if self._batch else record.created
        self._notebook = page_reports.load(path)
        self._reports = self._notebook.cells
        self._has_pages = record.kernel_id in self._notebook.kernels
        saving = self._notebook.file.by_kernel.get(record.kernel_id or "", SavingState())
        self.result = FileCheck(saving)

    def check(self) -> None:
        result, index = self.result, self._open_index()
        result.has_work_left = not index.trouble and self._is_index_behind(index.executions)
        if result.has_work_left:
            return
        file = NotebookFile(self._path)
        # Jupytext's hash is the hashes of a pair's two files, joined.
        result.is_known = hashlib.sha256(file.data).hexdigest() in (result.saving.known_hash or "")
        age = abs(time.time() - os.path.getmtime(self._path))
        result.may_change = not result.is_known and age < _SAVE_HOOK_SECONDS
        result.trouble = index.trouble or ""

        in_file = file.code_cells()
        cells = [CellWithOutputs(each.cell, each.outputs) for each in in_file]
        sources = [each.source for each in in_file]
        cells += self._unsaved_queued_cells(cells, index.executions)
        plain_cells, sessions = (
            [each.cell for each in cells],
            [describe_session(self._record, index)],
        )
        batch = {each.request: each for each in index.executions if self._is_in_batch(each)}
        planned, unmatched = plan_notebook(
            cells,
            sessions,
            # Where no page reports, as with VS Code, a cell is known only by its source.
            Policy.WHEN_CERTAIN if self._has_pages else Policy.WITH_CONSENT,
            reports=self._believed_reports(plain_cells, batch) if self._has_pages else {},
            foreign_requests=find_foreign_requests(self._notebook, sessions, plain_cells),
        )
        queued_since = self._when_batch_was_queued(batch)
        for position, (cell, each) in enumerate(zip(plain_cells, planned, strict=True)):
            source = sources[position] if position < len(sources) else None
            self._note(cell, source, each.decision, queued_since)
        result.missing += (
            _name(each.count, each.source) for each in unmatched if self._belongs_in_file(each)
        )

    def _open_index(self) -> ExecutionIndex:
        try:
            return open_index(self._record)
        except ConsoleLogError:
            # Nothing is kept of a kernel that has run no cell, or only the one that turned
            # recording on. The pages' reports then tell what the file may lack.
            if self._has_pages or not (self._batch or self._record.last_output):
                return ExecutionIndex(self._record.id)
            raise

    def _is_index_behind(self, executions: list[Execution]) -> bool:
        """A cell may have started since the record was read, or its end may not be stored yet."""
        if self._record.finished or not executions:
            return False
        ended = executions[-1].ended
        return ended is None or 0 <= time.time() - ended < BATCH_PAUSE_SECONDS

    def _is_in_batch(self, execution: Execution) -> bool:
        return (execution.ended or time.time()) >= self._batch_start

    def _unsaved_queued_cells(
        self, in_file: list[CellWithOutputs], executions: list[Execution]
    ) -> list[CellWithOutputs]:
        """The cells that were added and sent since the last save, and that have not started."""
        ids, started = {each.cell.id for each in in_file}, {each.request for each in executions}
        return [
            CellWithOutputs(Cell(cell_id, (report.hash,)), [])
            for cell_id, report in self._reports.items()
            if report.hash and report.sent > self.result.saving.page_saved_at
            if cell_id not in ids and report.request not in started
        ]

    def _believed_reports(
        self, cells: list[Cell], batch: dict[str, Execution]
    ) -> dict[str, CellReport]:
        """The reports, except that the batch counts as saved only where the file bears that out."""
        reports = dict(self._reports)
        for cell in cells:
            report = reports.get(cell.id or "", CellReport())
            execution = batch.get(report.request or "")
            if cell.id and execution and report.state is ReportState.SAVED:
                has_its_outputs = not cell.is_empty and cell.count == execution.count
                if not (self.result.is_known and has_its_outputs):
                    reports[cell.id] = replace(report, state=ReportState.QUEUED)
        return reports

    def _when_batch_was_queued(self, batch: dict[str, Execution]) -> float:
        requests = {*batch, *(self._batch.requests if self._batch else ())}
        times = [each.sent for each in self._reports.values() if each.request in requests]
        return min([*times, self._batch_start]) - _SAME_REPORT_SECONDS

    def _note(
        self, cell: Cell, source: str | None, decision: Decision, queued_since: float
    ) -> None:
        result, execution = self.result, decision.execution
        report = self._reports.get(cell.id or "", CellReport())
        if decision.reason is Reason.QUEUED:
            result.has_work_left = True
        elif decision.awaited_request and report.sent >= queued_since:
            self._note_unstarted(cell, _name(cell.count, source), decision, report)
        elif decision.reason is Reason.AMBIGUOUS and cell.count is None:
            result.missing.append(_name(None, source))
        elif execution and self._lacks_outputs(cell, decision, execution):
            result.missing.append(_name(execution.count, execution.source))

    def _note_unstarted(
        self, cell: Cell, name: str, decision: Decision, report: CellReport
    ) -> None:
        """A page has sent the cell, and no outputs of that request were kept."""
        result, batch = self.result, self._batch
        was_seen = batch and (report.request in batch.requests or report.sent < (batch.ended or 0))
        if not was_seen and decision.reason is Reason.DROPPED:
            result.dropped.append(name)
        elif not was_seen and time.time() - report.sent < _KERNEL_START_SECONDS:
            result.has_work_left = True
        elif not was_seen:
            result.unseen.append(name)
        elif report.state in (ReportState.CLEARED, ReportState.DISMISSED):
            pass
        elif report.state is not ReportState.SAVED and decision.reason is Reason.DROPPED:
            result.dropped.append(name)
        elif not (report.state is ReportState.SAVED and result.is_known and cell.count):
            result.unrecorded.append(name)

    def _lacks_outputs(self, cell: Cell, decision: Decision, execution: Execution) -> bool:
        is_wanted = decision.action in (Action.RESTORE, Action.OFFER)
        if not self._is_in_batch(execution):
            # Earlier outputs count only if a page of this notebook is known to have missed them.
            report = self._reports.get(cell.id or "", CellReport())
            return is_wanted and report.request == execution.request
        # Another program has put other code above the outputs.
        is_under_other_code = not self.result.is_known and execution.hash not in cell.source_hashes
        return is_wanted or (decision.action is Action.KEEP and is_under_other_code)

    def _belongs_in_file(self, unmatched: Execution) -> bool:
        """Whether the execution's cell was never saved, or was removed by another program."""
        if not self._is_in_batch(unmatched) or unmatched.state is ExecutionState.SKIPPED:
            return False
        if not self._has_pages:
            return True
        is_reported = any(each.request == unmatched.request for each in self._reports.values())
        was_deleted = self.result.is_known and self.result.saving.page_saved_at > unmatched.started
        return is_reported and not was_deleted


def _name(count: int | None, source: str | None) -> str:
    """The source may be the file's, which has not been masked."""
    masker = Masker(secrets_in(os.environ))
    return name_cell(count, masker.mask_source(first_line(source or "")))
