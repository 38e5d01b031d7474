"""Applies what a page reports about its notebook's file, and what the server has written there."""

import time
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum

from .._store.outputs.file_state import FileVersion, NotSaved, SavingState
from .._store.outputs.page_reports import NotebookState
from .._store.outputs.values import CellReport, ReportState


class FileAction(str, Enum):
    """What a page has done with its notebook's file. The values are those that a page sends."""

    LOADED = "loaded"  # It has read the file, or has moved to another kernel.
    SAVED = "saved"
    DISCARDED = "discarded"  # The user has closed the notebook without saving.
    SETTINGS = "settings"  # Only `autosave` or `records_times` has changed.


@dataclass(frozen=True)
class FileEvent:
    """A page's report about its notebook's file."""

    action: FileAction
    version: FileVersion
    autosave: bool
    records_times: bool
    # Only a save has these two.
    previous: FileVersion | None = None  # The page had this version before.
    is_outputs_only: bool = False  # The user has changed nothing, so the save counts as our write.


@dataclass(frozen=True)
class SavedWhileAway:
    """What the server wrote into a file between two pages' having it."""

    cells: int
    time: float


def apply_file_event(
    notebook: NotebookState, kernel: str, event: FileEvent
) -> SavedWhileAway | None:
    """Call this before the cells' own reports of the same save."""
    file = notebook.file
    before = file.by_kernel.get(kernel, SavingState())
    file.change(kernel, autosave=event.autosave, records_times=event.records_times)
    if event.action is FileAction.DISCARDED:
        file.change(kernel, not_saved=NotSaved.DISCARDED)
    if event.action not in (FileAction.LOADED, FileAction.SAVED):
        return None
    file.note_page_version(event.version)
    if event.previous:
        _unsettle(notebook, file.requests_written_after(event.previous))
        if event.is_outputs_only:
            overwritten = file.after_own_writes(event.previous) or event.previous
            file.note_own_write(overwritten.hash, event.version)
    # The server may have written again between the page's reading the file and its report.
    known = file.after_own_writes(event.version) or event.version
    is_our_write = file.own_writes is not None and file.own_writes.latest.hash == event.version.hash
    file.change(kernel, known_hash=known.hash, not_saved=None, detail="", written_cells=())
    if not is_our_write:
        file.change(kernel, page_saved_at=event.version.modified)
    if event.action is FileAction.LOADED and is_our_write:
        return _take_saved_while_away(notebook, before)
    return None


def note_written_whole(
    notebook: NotebookState, requests: Iterable[str], modified: float, changed: Container[str] = ()
) -> None:
    """A write of ours, which gave the file that time, has all these executions' outputs.

    Of those that an earlier write had too, it has `changed` some.
    """
    reported = {each.request for each in notebook.cells.values()}
    before = notebook.file.written_whole
    new = (each for each in requests if each in changed or not before.get(each))
    written = before | dict.fromkeys(new, modified)
    notebook.file.written_whole = {key: each for key, each in written.items() if key in reported}


def note_server_write(
    notebook: NotebookState,
    whole_requests: set[str],
    changed_requests: set[str],
    modified: float,
    planned_at: float,
) -> None:
    """An execution that the server has written whole counts as saved."""
    for cell, report in notebook.cells.items():
        is_users_choice = report.state in (ReportState.CLEARED, ReportState.DISMISSED)
        if report.request in whole_requests and not is_users_choice:
            notebook.cells[cell] = replace(report, state=ReportState.SAVED, since=planned_at)
    note_written_whole(notebook, whole_requests, modified, changed_requests)


def reports_as_seen_from(
    notebook: NotebookState, version: FileVersion | None
) -> Mapping[str, CellReport]:
    """The reports for a page with this version. What we wrote later is not saved, for that page.

    The page thus restores those outputs, and its next save does not remove them from the file.
    """
    unseen = notebook.file.requests_written_after(version) if version else set()
    return {
        cell: replace(report, state=ReportState.PARTLY_SAVED)
        if report.request in unseen and report.state is ReportState.SAVED
        else report
        for cell, report in notebook.cells.items()
    }


def _unsettle(notebook: NotebookState, overwritten_requests: set[str]) -> None:
    """A page has saved over these. They stay saved only if it goes on to say that it had them."""
    for cell, report in notebook.cells.items():
        if report.request in overwritten_requests and report.state is ReportState.SAVED:
            notebook.cells[cell] = replace(report, state=ReportState.QUEUED, since=time.time())
    for request in overwritten_requests:
        notebook.file.written_whole[request] = 0.0


def _take_saved_while_away(notebook: NotebookState, own: SavingState) -> SavedWhileAway | None:
    """After a restart of the server, it is an earlier kernel's outputs that were written."""
    states = [own, *notebook.file.by_kernel.values()]
    cells = {cell for each in states for cell in each.written_cells}
    for kernel in notebook.file.by_kernel:
        notebook.file.change(kernel, written_cells=())
    written_at = max(each.written_at or 0.0 for each in states)
    return SavedWhileAway(len(cells), written_at) if cells else None
