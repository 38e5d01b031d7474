"""What the server knows of notebooks: pages' notes, renames, and their kernels' kept outputs."""

import contextlib
import functools
import os
import time
from dataclasses import dataclass

from .._journal.mask import Masker, secrets_in
from .._os import process
from .._store import listing, liveness, paths, renames, status
from .._store.errors import ConsoleLogError
from .._store.outputs import layout, page_reports
from .._store.outputs.building import Json
from .._store.outputs.page_reports import CellReport, NotebookState
from .._store.outputs.reading import Execution, KeptOutputs
from .._store.status import Record

_LISTING_SECONDS = 1.0
_MAX_KEPT_OPEN = 64
_MAX_QUEUED = 1000


def title_of(source: str) -> str:
    return source.strip().partition("\n")[0][:200]


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _follow_log(record: Record, old: str, new: str) -> None:
    folder, name = os.path.split(record.path)
    if folder and _is_within(folder := os.path.realpath(folder), old):
        with contextlib.suppress(OSError, ConsoleLogError):  # It is then reported as missing.
            if stored := status.load_stored(record.id):
                stored.path = os.path.join(new + folder.removeprefix(old), name)
                status.save(stored)


@dataclass
class Session:
    """One recording of one of a notebook's kernels."""

    record: Record
    kept: KeptOutputs
    age: int  # In kernels: 0 for the present one, 1 for the one just before.


class Notebooks:
    """Call it from one thread."""

    def __init__(self) -> None:
        self._settled: listing.Settled = {}
        # A user who has never recorded gets no state folder. Their first cell may start recording.
        self._unsaved: dict[str, NotebookState] = {}
        self._unsaved_renames: dict[str, str | None] = {}  # By kernel.
        self._kept: dict[str, KeptOutputs] = {}
        # Queued requests' times and titles, by kernel. Source is never written without a recorder.
        self._queued: dict[str | None, dict[str, tuple[float, str]]] = {}
        self._masker = Masker(secrets_in(os.environ))
        self._records: list[Record] = []
        self._listed: tuple[float, float] = (0.0, 0.0)

    @property
    def unsaved_kernels(self) -> list[str]:
        """Those whose notebooks' renames only we know of. Any thread may ask."""
        return list(self._unsaved_renames)

    def save(self) -> None:
        if os.path.isdir(paths.state_home()):
            with contextlib.suppress(OSError):  # On a full disk they last as long as we do.
                for known in list(self._unsaved.values()):
                    page_reports.save(known)
                    del self._unsaved[known.path]
                for kernel in self.unsaved_kernels:
                    renames.save(kernel, self._unsaved_renames[kernel])
                    del self._unsaved_renames[kernel]

    def notes_of(self, path: str) -> NotebookState:
        self.save()
        return self._unsaved.get(path) or page_reports.load(path)

    def take_notes(self, path: str, kernel: str | None, told: list[Json]) -> None:
        known = self.notes_of(path)
        if kernel:
            known.use_kernel(kernel)
        for each in told:
            cell, state, request = each["cell"], each["state"], each.get("request")
            note = known.cells.get(cell, CellReport())
            if state == "queued":
                note = CellReport(request, layout.hash_source(each["source"]), kernel, time.time())
                self._note_queued(kernel, each["request"], each["source"])
            elif request and note.request not in (request, None) and "saved" in state:
                continue  # Another page has run the cell since.
            elif state == "partly saved" and note.state != "queued":
                continue
            if request and not note.request:  # It was offered by its source alone.
                known.cells = {k: v for k, v in known.cells.items() if v.request != request}
                note.request = request
            note.state, note.since = state, time.time()
            known.put(cell, note)
        if told or known.cells:
            self._unsaved[path] = known
            self.save()

    def queued_titles(self, record: Record, executions: list[Execution]) -> list[str]:
        """Of the cells that wait behind the running one. Empty where source is not recorded."""
        if not executions or executions[-1].state != "running":
            return []
        last = executions[-1]
        queued = self._queued.get(record.kernel_id, {})
        started = {each.request for each in executions}
        after = queued[last.request][0] if last.request in queued else last.started
        return [
            "" if last.source is None else title
            for request, (sent, title) in queued.items()
            if sent >= after and request not in started
        ]

    def _note_queued(self, kernel: str | None, request: str, source: str) -> None:
        queued = self._queued.setdefault(kernel, {})
        queued[request] = (time.time(), title_of(self._masker.mask_source(source[:5000])))
        if len(queued) > _MAX_QUEUED:
            del queued[next(iter(queued))]

    def follow(self, old: str, new: str | None, open_notebooks: dict[str, str]) -> None:
        """A file or folder has been renamed, or deleted. `open_notebooks` are by kernel."""
        for known in [*self._unsaved.values(), *page_reports.load_all()]:
            if _is_within(known.path, old):
                self._unsaved.pop(known.path, None)
                page_reports.delete(known.path)
                if new:
                    known.path = new + known.path.removeprefix(old)
                    self._unsaved[known.path] = known
        records = listing.load_all(self._settled)
        for kernel, path in self._notebooks_by_kernel(records, open_notebooks).items():
            if path and _is_within(path, old):
                self._unsaved_renames[kernel] = new and new + path.removeprefix(old)
        self.save()
        for record in records:
            if new and record.finished:  # Until then the record is its recorder's.
                _follow_log(record, old, new)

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

    def sessions_of(self, known: NotebookState, present: str | None) -> list[Session]:
        """Oldest first. A restart keeps a kernel's id, and is a new kernel all the same."""
        kernels = [*(each for each in known.kernels if each != present), present]
        sessions: list[Session] = []
        age = 0
        for kernel in reversed(kernels):
            records = self._records_of(kernel)
            last = records[0] if records else None
            if kernel == present and last and process.is_running(last.process) is False:
                age += 1  # It has been restarted, or soon will be.
            for record in records:
                age += last is not None and record.process != last.process
                sessions.append(Session(record, self.open(record), age))
                last = record
            age += 1
        return sessions[::-1]

    def _records_of(self, kernel: str | None) -> list[Record]:
        """Newest first. Listing every record for each poll would cost too much."""
        with contextlib.suppress(OSError):
            listed = (time.monotonic(), os.stat(paths.outputs_root()).st_mtime)
            if listed[1] != self._listed[1] or listed[0] - self._listed[0] > _LISTING_SECONDS:
                self._records, self._listed = listing.load_all(self._settled), listed
        records = [each for each in self._records if kernel and each.kernel_id == kernel]
        return [each if each.has_outcome else liveness.load(each.id) or each for each in records]

    def open(self, record: Record) -> KeptOutputs:
        kept = self._kept[record.id] = self._kept.pop(record.id, KeptOutputs(record.id))
        if len(self._kept) > _MAX_KEPT_OPEN:
            del self._kept[next(iter(self._kept))]
        try:
            kept.refresh(record)
        except (FileNotFoundError, ConsoleLogError) as error:
            trouble = str(error) if isinstance(error, ConsoleLogError) else None
            kept = self._kept[record.id] = KeptOutputs(record.id, trouble)
        return kept
