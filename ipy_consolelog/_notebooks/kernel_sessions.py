"""Finds the sessions of the kernels that a notebook has been open on. This runs in the server."""

import contextlib
import os
import time
from dataclasses import dataclass

from .._os import process
from .._store import paths
from .._store.errors import ConsoleLogError
from .._store.outputs import layout
from .._store.outputs.index import ExecutionIndex
from .._store.outputs.page_reports import NotebookState
from .._store.outputs.reading import changed_at
from .._store.outputs.values import ExecutionState
from .._store.queries import listing
from .._store.runs import liveness
from .._store.runs.records import Record
from .model import KernelSession
from .planner_inputs import describe_session

_LISTING_SECONDS = 1.0
_MAX_OPEN_INDEXES = 64
_FILE_TIME_TOLERANCE = 2.0  # Some file systems round a file's time down by this many seconds.


@dataclass(frozen=True)
class NotebookSessions:
    """A notebook's sessions, the oldest first."""

    sessions: list[KernelSession]
    trouble: str | None  # Why executions may be missing from one of the last two kernels.


class KernelSessions:
    """A cache of records and indexes, since pages ask several times a second. Use one thread."""

    def __init__(self) -> None:
        self._finished_records: listing.FinishedRecordCache = {}
        self._indexes: dict[str, ExecutionIndex] = {}  # By log id, the least recently used first.
        self._records: list[Record] = []
        self._listed_at = 0.0
        self._folder_time = 0.0

    def of_notebook(self, notebook: NotebookState, present_kernel: str | None) -> NotebookSessions:
        """A restart keeps a kernel's id, but counts as a new kernel."""
        kernels = [*(each for each in notebook.kernels if each != present_kernel), present_kernel]
        sessions: list[KernelSession] = []
        trouble = None
        kernels_ago = 0
        for kernel in reversed(kernels):
            records = self.records_of(kernel)
            newer = records[0] if records else None
            if kernel == present_kernel and newer and process.is_running(newer.process) is False:
                kernels_ago += 1  # The kernel has been restarted, or soon will be.
            for record in records:
                kernels_ago += newer is not None and record.process != newer.process
                index = self.index_of(record)
                sessions.append(describe_session(record, index, kernels_ago))
                trouble = (kernels_ago <= 1 and index.trouble) or trouble
                newer = record
            kernels_ago += 1
        return NotebookSessions(sessions[::-1], trouble)

    def index_of(self, record: Record) -> ExecutionIndex:
        """An index that cannot be read is an empty one, with the reason as its `trouble`."""
        index = self._indexes.pop(record.id, None) or ExecutionIndex(record.id)
        try:
            index.refresh(record)
        except FileNotFoundError:
            index = ExecutionIndex(record.id)
        except ConsoleLogError as error:
            return ExecutionIndex(record.id, str(error))
        self._indexes[record.id] = index
        if len(self._indexes) > _MAX_OPEN_INDEXES:
            del self._indexes[next(iter(self._indexes))]
        return index

    def records_of(self, kernel: str | None) -> list[Record]:
        """The newest first."""
        with contextlib.suppress(OSError):
            now, folder_time = time.monotonic(), os.stat(paths.outputs_root()).st_mtime
            if folder_time != self._folder_time or now - self._listed_at > _LISTING_SECONDS:
                self._records = listing.load_all(self._finished_records)
                self._listed_at, self._folder_time = now, folder_time
        records = [each for each in self._records if kernel and each.kernel_id == kernel]
        return [each if each.has_outcome else liveness.load(each.id) or each for each in records]


class OutputsFingerprint:
    """Tells cheaply whether a kernel's kept outputs have changed since this was made.

    Make it before reading the outputs, so that no change can fall between the two.
    """

    def __init__(self, kernel_sessions: KernelSessions, kernel: str) -> None:
        self._kernel_sessions = kernel_sessions
        self._kernel = kernel
        self._made_at = time.time() - _FILE_TIME_TOLERANCE
        self._root_time = _modified(paths.outputs_root())
        records = kernel_sessions.records_of(kernel)
        self._index_sizes = {each.id: _index_size(each.id) for each in records}
        executions = [run for each in records for run in kernel_sessions.index_of(each).executions]
        self.is_empty = not executions
        self._changing = [
            each for each in executions if each.state is ExecutionState.RUNNING or each.changed_late
        ]

    def have_executions_changed(self) -> bool:
        """Whether one has started or ended, in a session that may itself be new."""
        if (root_time := _modified(paths.outputs_root())) != self._root_time:
            self._root_time = root_time
            for record in self._kernel_sessions.records_of(self._kernel):
                self._index_sizes.setdefault(record.id, 0)
        return any(_index_size(log_id) != size for log_id, size in self._index_sizes.items())

    def have_outputs_changed(self) -> bool:
        return any(changed_at(each) > self._made_at for each in self._changing)


def _modified(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def _index_size(log_id: str) -> int:
    try:
        return os.path.getsize(os.path.join(paths.outputs_folder(log_id), layout.INDEX))
    except OSError:
        return 0
