"""Deletes finished sessions' kept outputs, once all sessions together have passed their cap.

Only these may go, in this order and the oldest first:

1. Executions that a later run of the same cell has replaced.
2. Executions whose outputs were saved in a notebook, cleared or dismissed.
3. Whole sessions that ended over 30 days ago.

Anything else may be the only copy of a result, so it stays even if the cap is then exceeded.
"""

import contextlib
import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from .. import paths
from ..errors import ConsoleLogError
from ..files import folder_size, write_whole
from ..runs import liveness, renames
from ..runs.records import Record
from . import layout, page_reports
from .index import open_index
from .reading import changed_at
from .values import CellReport, Execution, ExecutionState, ReportState

_OLD_SESSION_SECONDS = 30 * 24 * 3600


def evict(finished_ids: Collection[str], excess: int) -> set[str]:
    """Free up to `excess` bytes, and return the ids of the sessions that lost something."""
    changed: set[str] = set()
    if excess <= 0:
        return changed
    # A running session keeps its own outputs, but its runs may have replaced earlier ones.
    log_ids = filter(paths.is_id, os.listdir(paths.outputs_root()))
    records = sorted(filter(None, map(_load_record, log_ids)), key=lambda each: each.created)
    for execution in _expendable_executions(records):
        may_go = excess > 0 and execution.log_id in finished_ids
        if may_go and (size := folder_size(execution.folder)):
            _delete_execution(execution)
            changed.add(execution.log_id)
            excess -= size
    for record in (each for each in records if each.id in changed):
        excess -= _delete_unshown_widgets(record)
    for record in sorted(records, key=lambda each: each.last_alive):
        is_old = time.time() - record.last_alive > _OLD_SESSION_SECONDS
        if excess > 0 and is_old and record.id in finished_ids:
            excess -= _delete_session(record.id)
            changed.add(record.id)
    return changed


def _load_record(log_id: str) -> Record | None:
    """A session whose record has been deleted counts as having ended at its last write."""
    try:
        written = os.path.getmtime(paths.outputs_folder(log_id))
        return liveness.load(log_id) or Record(log_id, created=written, ended=written)
    except (OSError, ConsoleLogError):
        return None


def _expendable_executions(records: list[Record]) -> Iterator[Execution]:
    reports_by_request = {
        report.request: report
        for notebook in page_reports.load_all()
        for report in notebook.cells.values()
    }
    executions = list(_executions_with_their_notebooks(records))
    latest = {
        (notebook, each.cell): each
        for notebook, each in executions
        if each.state is not ExecutionState.SKIPPED
    }
    for notebook, execution in executions:
        last_run = latest.get((notebook, execution.cell), execution)
        is_replaced = execution.cell and last_run.started > execution.started
        # A copy of a notebook has the same cell ids, and its page may still wait for this run.
        if is_replaced and execution.request not in reports_by_request:
            yield execution
    for _, execution in executions:
        if _is_settled(execution, reports_by_request.get(execution.request)):
            yield execution


def _executions_with_their_notebooks(records: Iterable[Record]) -> Iterator[tuple[str, Execution]]:
    """Cell ids are unique only within a notebook. Where that is unknown, the session stands in."""
    notebook_of = renames.notebook_finder()
    for record in records:
        with contextlib.suppress(ConsoleLogError):
            notebook = notebook_of(record) or record.id
            for execution in open_index(record).executions:
                # Thousands of sessions' sources would fill the memory.
                yield notebook, replace(execution, source=None)


def _is_settled(execution: Execution, report: CellReport | None) -> bool:
    """Whether a page has saved, cleared or dismissed all that the execution showed."""
    if report is None or not report.state.is_settled:
        return False
    is_saved_after_its_end = report.state is ReportState.SAVED and not execution.changed_late
    return is_saved_after_its_end or changed_at(execution) <= report.since


def _delete_execution(execution: Execution) -> None:
    reason = "These outputs were deleted to make room for newer ones."
    entry = layout.to_line({"type": "gone", "number": execution.number, "reason": reason})
    with open(os.path.join(paths.outputs_folder(execution.log_id), layout.INDEX), "ab") as index:
        index.write(b"\n" + entry)  # A killed recorder may have left its last line unfinished.
    shutil.rmtree(execution.folder, ignore_errors=True)


def _delete_unshown_widgets(record: Record) -> int:
    """Delete a session's widgets if no execution that showed one is left. Returns their size."""
    folder, size = paths.outputs_folder(record.id), 0
    with contextlib.suppress(ConsoleLogError):
        if all(each.gone for each in open_index(record).executions if each.shows_widgets):
            for name in filter(layout.is_widget_folder, os.listdir(folder)):
                size += folder_size(os.path.join(folder, name))
                shutil.rmtree(os.path.join(folder, name), ignore_errors=True)
    return size


def _delete_session(log_id: str) -> int:
    """Leave only an index that says what happened. Returns the bytes that this has freed."""
    folder = paths.outputs_folder(log_id)
    size_before = folder_size(folder)
    reason = (
        f"The outputs of session {log_id} were deleted to make room for newer ones. "
        f"Its text is in `jupyter consolelog logs {log_id}`."
    )
    index = layout.to_line({"type": "header", "format": layout.FORMAT})
    index += layout.to_line({"type": "trouble", "reason": reason})
    if size_before > len(index):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.join(folder, layout.MANIFEST))
        write_whole(os.path.join(folder, layout.INDEX), index)
        for name in os.listdir(folder):
            if name.isdigit() or layout.is_widget_folder(name):
                shutil.rmtree(os.path.join(folder, name), ignore_errors=True)
    return size_before - folder_size(folder)
