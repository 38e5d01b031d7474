"""Takes what pages report, and follows notebooks as they are renamed. This runs in the server."""

import contextlib
import functools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from .._journal.mask import Masker, secrets_in
from .._store import paths
from .._store.errors import ConsoleLogError
from .._store.outputs import layout, page_reports
from .._store.outputs.page_reports import NotebookState
from .._store.outputs.values import CellReport, Execution, ExecutionState, ReportState
from .._store.queries import listing
from .._store.runs import records, renames
from .._store.runs.records import Record
from .._store.runs.titles import first_line
from .file_reports import FileEvent, SavedWhileAway, apply_file_event, note_written_whole

_MAX_QUEUED = 1000
_MASKED_SOURCE_CHARS = 5000  # Only the first line is shown, so the rest need not be masked.


@dataclass(frozen=True)
class PageEvent:
    """One thing that a page has done with a cell."""

    cell: str
    state: ReportState
    request: str | None = None  # `QUEUED` without one takes a dismissal back.
    source: str = ""  # A page gives this with `QUEUED`.


@dataclass(frozen=True)
class _QueuedCell:
    """A request that a page has sent, and that may not have started."""

    sent: float
    first_line: str


class ReportKeeper:
    """What pages have reported of every notebook. Call it from one thread."""

    def __init__(self) -> None:
        # A user who has never recorded gets no state folder, so these wait in memory. Their first
        # cell may start recording, and create it.
        self._unsaved: dict[str, NotebookState] = {}
        self._unsaved_renames: dict[str, str | None] = {}  # By kernel id.
        # By kernel id and request. This is never stored, since only a recorder may write source.
        self._queued: dict[str | None, dict[str, _QueuedCell]] = {}
        self._masker = Masker(secrets_in(os.environ))
        self._finished_records: listing.FinishedRecordCache = {}

    @property
    def unsaved_kernels(self) -> list[str]:
        """The kernels whose notebooks' new paths are not yet stored. Any thread may ask."""
        return list(self._unsaved_renames)

    def save(self) -> None:
        if os.path.isdir(paths.state_home()):
            # On a full disk, reports last as long as the server.
            with contextlib.suppress(OSError):
                for notebook in list(self._unsaved.values()):
                    page_reports.save(notebook)
                    del self._unsaved[notebook.path]
                for kernel in self.unsaved_kernels:
                    renames.save(kernel, self._unsaved_renames[kernel])
                    del self._unsaved_renames[kernel]

    def state_of(self, path: str) -> NotebookState:
        self.save()
        return self._unsaved.get(path) or page_reports.load(path)

    def change(self, path: str, change: Callable[[NotebookState], None]) -> None:
        notebook = self._unsaved[path] = self.state_of(path)
        change(notebook)
        self.save()

    def note_unrecorded(self, path: str, why: str) -> None:
        """A kernel has started for this notebook. `why` is empty if its switch is on."""
        notebook = self.state_of(path)
        if why or notebook.why_unrecorded:
            notebook.why_unrecorded, notebook.unrecorded_at = why, time.time()
            self._unsaved[path] = notebook
            self.save()

    def take_events(
        self, path: str, kernel: str | None, events: list[PageEvent], file_event: FileEvent | None
    ) -> SavedWhileAway | None:
        """Returns what there is to tell a page that has just loaded the file."""
        notebook = self.state_of(path)
        saved_while_away = None
        if kernel:
            notebook.use_kernel(kernel)
        if kernel and file_event:
            saved_while_away = apply_file_event(notebook, kernel, file_event)
        for event in events:
            _apply(event, notebook, kernel)
            if event.state is ReportState.QUEUED and event.request:
                self._remember_queued(kernel, event.request, event.source)
        if file_event and file_event.is_outputs_only:
            saved = (each.request for each in events if each.state is ReportState.SAVED)
            note_written_whole(notebook, filter(None, saved), file_event.version.modified)
        if events or notebook.cells or (kernel and file_event):
            self._unsaved[path] = notebook
            self.save()
        return saved_while_away

    def queued_first_lines(self, record: Record, executions: list[Execution]) -> list[str]:
        """One for each cell that waits behind the running one, or "" if source is not recorded."""
        if not executions or executions[-1].state is not ExecutionState.RUNNING:
            return []
        running = executions[-1]
        queued = self._queued.get(record.kernel_id, {})
        started = {each.request for each in executions}
        since = queued[running.request].sent if running.request in queued else running.started
        return [
            "" if running.source is None else cell.first_line
            for request, cell in queued.items()
            if cell.sent >= since and request not in started
        ]

    def follow_rename(self, old: str, new: str | None, open_notebooks: dict[str, str]) -> None:
        """A file or folder has been renamed, or deleted. `open_notebooks` are by kernel id."""
        for notebook in [*self._unsaved.values(), *page_reports.load_all()]:
            if _is_within(notebook.path, old):
                self._unsaved.pop(notebook.path, None)
                page_reports.delete(notebook.path)
                if new:
                    notebook.path = new + notebook.path.removeprefix(old)
                    self._unsaved[notebook.path] = notebook
        records = listing.load_all(self._finished_records)
        for kernel, path in self._notebooks_by_kernel(records, open_notebooks).items():
            if path and _is_within(path, old):
                self._unsaved_renames[kernel] = new and new + path.removeprefix(old)
        self.save()
        for record in records:
            if new and record.finished:  # Until a run has finished, only its recorder may write.
                _update_log_path(record, old, new)

    def _remember_queued(self, kernel: str | None, request: str, source: str) -> None:
        queued = self._queued.setdefault(kernel, {})
        masked = self._masker.mask_source(source[:_MASKED_SOURCE_CHARS])
        queued[request] = _QueuedCell(time.time(), first_line(masked))
        if len(queued) > _MAX_QUEUED:
            del queued[next(iter(queued))]

    def _notebooks_by_kernel(
        self, records: list[Record], open_notebooks: dict[str, str]
    ) -> dict[str, str | None]:
        """An open notebook's kernel may have no record yet, and start to record later."""
        resolve = functools.cache(os.path.realpath)
        started_for = open_notebooks | {
            each.kernel_id: resolve(path)
            for each in reversed(records)
            if each.kernel_id and (path := renames.first_path(each))
        }
        saved = {kernel: renames.load(kernel, path) for kernel, path in started_for.items()}
        return saved | self._unsaved_renames


def _apply(event: PageEvent, notebook: NotebookState, kernel: str | None) -> None:
    now = time.time()
    report = notebook.cells.get(event.cell, CellReport())
    is_save = event.state in (ReportState.SAVED, ReportState.PARTLY_SAVED)
    if event.state is ReportState.QUEUED and event.request:
        report = CellReport(event.request, layout.hash_source(event.source), kernel, sent=now)
    elif event.state is ReportState.QUEUED and report.state is not ReportState.DISMISSED:
        return  # Another page has settled the cell since this one dismissed it.
    elif is_save and event.request and report.request not in (event.request, None):
        return  # Another page has run the cell since.
    elif event.state is ReportState.PARTLY_SAVED and report.state is not ReportState.QUEUED:
        return  # A slower page's save must not undo what another has settled.
    if event.request and not report.request:
        # The execution was offered to this cell by its source. It is this cell's from now on.
        notebook.cells = {
            cell: each for cell, each in notebook.cells.items() if each.request != event.request
        }
        report = replace(report, request=event.request)
    notebook.put(event.cell, replace(report, state=event.state, since=now))


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _update_log_path(record: Record, old: str, new: str) -> None:
    folder, name = os.path.split(record.path)
    if folder and _is_within(folder := os.path.realpath(folder), old):
        with contextlib.suppress(OSError, ConsoleLogError):  # The log is then reported as missing.
            if stored := records.load_stored(record.id):
                stored.path = os.path.join(new + folder.removeprefix(old), name)
                records.save(stored)
