"""Carries on Jupyter's autosave after a notebook's page has gone.

While a notebook's kernel has no client, this writes into the file what a page would restore without
asking. The planner decides what that is. This decides only when, and whether the file may be
written at all. In any doubt it is not, and a page that opens the notebook restores it.

Two writes are made even with a page open. A saved view of a job gets its outcome, since the job's
end gives that page nothing to save. And as the kernel or the server ends, cells that we had written
get their widgets' static outputs back, since the page has saved only references to those widgets.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse, islice
from typing import TypeVar

from jupyter_server.serverapp import ServerApp

from ..._notebooks.file_reports import note_server_write
from ..._notebooks.filling import FilledNotebook, fill_notebook
from ..._notebooks.kernel_sessions import OutputsFingerprint
from ..._store.errors import ConsoleLogError
from ..._store.outputs import save_requests
from ..._store.outputs.building import Json
from ..._store.outputs.file_state import NotSaved, SavingState
from ..._store.outputs.layout import live_view_in
from ..._store.outputs.page_reports import NotebookState
from ..._store.runs import liveness
from ..view import saved_table
from ..view.job_table import references_in
from ..view.saved import ids_shown_by, refreshed_mimebundles
from .base import ServerState, another_extension_keeps_documents, full_path
from .checked_save import CannotSave, CheckedSave, SaveResult
from .contents_gate import ContentsGate
from .page_saves import PageSaves, note_request_taken, note_save_attempt

_T = TypeVar("_T")

_POLL_SECONDS = 1.0
_RUNNING_CELL_SECONDS = 120.0  # This is the default interval of JupyterLab's own autosave.
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 5.0, 600.0
_LAST_OUTPUTS_SECONDS = 1.0  # A recorder writes a kernel's end this soon after the kernel has gone.
_OUTPUT_DELAY_SECONDS = 0.5  # A recorder writes an output this soon after the kernel has sent it.
_SHUTDOWN_SECONDS = 30.0
# Each watched job is read at every poll. A table's earliest jobs tend to end first.
_WATCHED_JOBS_PER_VIEW = 50
# All notebooks together may use this share of a core, after a first allowance of processor time.
_SHARE_OF_A_CORE = 0.02
_ALLOWANCE_SECONDS = 2.0


@dataclass
class _OpenedNotebook:
    """A notebook that a page of this server has had on one of this server's kernels."""

    path: str  # This is relative to the server's root.
    kernel: str
    has_client: bool = True  # This is as of the last poll that found the kernel.
    kernel_gone_at: float | None = None
    ended_with_a_page: bool = False  # Its kernel or this server ended while a page had it open.
    fingerprint: OutputsFingerprint | None = None  # As of the last attempt to write.
    attempted_at: float = -math.inf
    retry_at: float = math.inf
    retry_seconds: float = _FIRST_RETRY_SECONDS  # This doubles with each failure in a row.
    unfinished_logs: tuple[str, ...] = ()  # The file's views may show these as under way.
    # After a failed attempt, the logs are not watched until a page reports or a retry succeeds. A
    # page's save looks like someone else's change for the moment before the page reports it.
    is_watching_logs: bool = True
    # This limits the rate. Each write moves it later, by the write's processor time divided by the
    # notebook's share of a core. Writing pauses while it is too far in the future.
    rate_limit_time: float = -math.inf


class Autosaver:
    """Polls the notebooks that pages have left, and writes their files, on the event loop."""

    def __init__(
        self, server: ServerApp, state: ServerState, gate: ContentsGate, *, is_on: bool
    ) -> None:
        self._server = server
        self._state = state
        self._is_on = is_on
        self._gate = gate
        self.page_saves = PageSaves(server)
        self._notebooks: list[_OpenedNotebook] = []
        self._task: asyncio.Task[None] | None = None
        self._is_stopping = asyncio.Event()

    def watch(self, path: str, kernel: str) -> None:
        """A page has reported on this notebook. Only the server that has the kernel saves it."""
        if kernel not in self._server.kernel_manager:
            return
        path = path.strip("/")
        for notebook in self._notebooks:
            if (notebook.path, notebook.kernel) == (path, kernel):
                notebook.fingerprint, notebook.is_watching_logs = None, True
                return
        self._notebooks.append(_OpenedNotebook(path, kernel))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())

    def follow_rename(self, old: str, new: str) -> None:
        for notebook in self._notebooks:
            if f"{notebook.path}/".startswith(f"{old.strip('/')}/"):
                notebook.path = new.strip("/") + notebook.path.removeprefix(old.strip("/"))
                notebook.fingerprint = None

    def note_saved_views(self, path: str, views: list[Json]) -> None:
        """The notebook is being saved with these live views, which may show jobs as under way."""
        for notebook in self._notebooks:
            if notebook.path == path.strip("/"):
                notebook.unfinished_logs = tuple(
                    log_id for view in views for log_id in _first_few(ids_shown_by(view))
                )

    async def stop(self) -> None:
        """Write each file once more, as the server shuts down."""
        if self._notebooks:
            await asyncio.sleep(_OUTPUT_DELAY_SECONDS)
        self._is_stopping.set()
        if self._task:
            await asyncio.wait([self._task], timeout=_SHUTDOWN_SECONDS)

    async def _run(self) -> None:
        stopping = asyncio.ensure_future(self._is_stopping.wait())
        while self._notebooks:
            await asyncio.wait([stopping], timeout=_POLL_SECONDS)
            is_last = self._is_stopping.is_set()
            for notebook in list(self._notebooks):
                self._look_at_kernel(notebook)
                notebook.ended_with_a_page |= is_last and notebook.has_client
            with contextlib.suppress(ConsoleLogError, OSError):
                await self._answer_save_requests(list(self._notebooks))
            if is_last or any(not it.has_client or it.unfinished_logs for it in self._notebooks):
                # A record that cannot be read just now must not end the saving of every notebook.
                with contextlib.suppress(ConsoleLogError, OSError):
                    await self._write_those_due(list(self._notebooks), is_last=is_last)
            if is_last:
                break
        stopping.cancel()

    def _look_at_kernel(self, notebook: _OpenedNotebook) -> None:
        kernels = self._server.kernel_manager
        if notebook.kernel in kernels:
            notebook.has_client = kernels.kernel_model(notebook.kernel)["connections"] > 0
        elif notebook.kernel_gone_at is None:
            notebook.ended_with_a_page, notebook.has_client = notebook.has_client, False
            notebook.kernel_gone_at = time.monotonic()

    async def _answer_save_requests(self, notebooks: list[_OpenedNotebook]) -> None:
        """`wait` asks for these saves. A page makes them if there is one, and otherwise we do."""

        def take() -> list[tuple[_OpenedNotebook, str]]:
            if not save_requests.are_any_waiting():
                return []
            on_disk = ((each, full_path(self._server, each.path)) for each in notebooks)
            return [(each, path) for each, path in on_disk if save_requests.take(path, each.kernel)]

        for notebook, disk_path in await self._off_loop(take):
            self._look_at_kernel(notebook)
            kernel, has_client = notebook.kernel, notebook.has_client
            note_taken = partial(note_request_taken, kernel=kernel, has_client=has_client)
            await self._change_state(disk_path, note_taken)
            if has_client:
                self.page_saves.ask_pages(notebook.path, kernel)
            elif not self._gate.is_in_use(notebook.path):
                await self._attempt(notebook)
                await self._change_state(disk_path, partial(note_save_attempt, kernel=kernel))

    async def _write_those_due(self, notebooks: list[_OpenedNotebook], *, is_last: bool) -> None:
        def find_due() -> list[_OpenedNotebook]:
            return [each for each in notebooks if self._is_due(each, is_last=is_last)]

        for notebook in await self._off_loop(find_due):
            self._look_at_kernel(notebook)  # A page may have come during another notebook's write.
            await self._attempt(notebook)
            if _has_had_its_last_write(notebook):
                self._forget(notebook)

    def _forget(self, notebook: _OpenedNotebook) -> None:
        self._notebooks = [each for each in self._notebooks if each is not notebook]

    def _is_due(self, notebook: _OpenedNotebook, *, is_last: bool) -> bool:
        """An idle notebook costs a few `stat` calls here."""
        now, fingerprint = time.monotonic(), notebook.fingerprint
        gone_at = notebook.kernel_gone_at
        if gone_at is not None and notebook.attempted_at < gone_at:
            return is_last or now > gone_at + _LAST_OUTPUTS_SECONDS
        if not is_last and notebook.rate_limit_time - now > _ALLOWANCE_SECONDS / _SHARE_OF_A_CORE:
            return False
        if notebook.is_watching_logs and any(map(_has_outcome, notebook.unfinished_logs)):
            return True
        if notebook.has_client:
            return is_last
        if fingerprint is None or fingerprint.have_executions_changed():
            return True
        if is_last:
            return notebook.retry_at < math.inf or fingerprint.have_outputs_changed()
        is_time_to_look = now > notebook.attempted_at + _RUNNING_CELL_SECONDS
        return now > notebook.retry_at or (is_time_to_look and fingerprint.have_outputs_changed())

    async def _attempt(self, notebook: _OpenedNotebook) -> None:
        if self._gate.is_in_use(notebook.path):
            return
        processor_time = time.process_time()
        notebook.attempted_at, notebook.retry_at = time.monotonic(), math.inf
        notebook.is_watching_logs = False
        disk_path = full_path(self._server, notebook.path)
        saving = None
        try:
            async with self._gate.alone_with(notebook.path):
                if saving := await self._off_loop(lambda: self._begin(notebook, disk_path)):
                    await self._write(notebook, disk_path, saving)
            notebook.retry_seconds, notebook.is_watching_logs = _FIRST_RETRY_SECONDS, True
        except Exception as error:
            await self._note_failure(notebook, disk_path, saving or SavingState(), error)
        self._apply_rate_limit(notebook, time.process_time() - processor_time)

    def _apply_rate_limit(self, notebook: _OpenedNotebook, processor_seconds: float) -> None:
        """Notebooks that are being written share the budget, so a large one delays only itself."""
        now = time.monotonic()
        sharing = 1 + sum(
            each.rate_limit_time > now for each in self._notebooks if each is not notebook
        )
        cost = processor_seconds * sharing / _SHARE_OF_A_CORE
        notebook.rate_limit_time = max(notebook.rate_limit_time, now) + cost

    async def _write(self, notebook: _OpenedNotebook, disk_path: str, saving: SavingState) -> None:
        known_hash = self._hash_to_write_over(saving)
        file = CheckedSave(self._server.contents_manager, notebook.path, disk_path, known_hash)
        content = await file.load()
        filled, has_new_outcome = await self._off_loop(
            lambda: self._fill(notebook, disk_path, content, saving)
        )
        result = None
        if filled.changed or has_new_outcome:
            result = await file.save(content, filled.changed)
        await self._change_state(
            disk_path,
            lambda state: _note_result(state, notebook.kernel, known_hash, filled, result),
        )

    def _begin(self, notebook: _OpenedNotebook, disk_path: str) -> SavingState | None:
        """None if the kernel has kept no outputs, so that there is nothing to save or to say."""
        fingerprint = OutputsFingerprint(self._state.kernel_sessions, notebook.kernel)
        # With a page there, no cell is filled, so the outputs still count as new once it has gone.
        notebook.fingerprint = None if notebook.has_client else fingerprint
        had_views = bool(notebook.unfinished_logs)
        if fingerprint.is_empty and not had_views:
            return None
        file_state = self._state.reports.state_of(disk_path).file
        if notebook.ended_with_a_page and not (file_state.written_whole or had_views):
            return None
        return file_state.by_kernel.get(notebook.kernel, SavingState())

    def _hash_to_write_over(self, saving: SavingState) -> str:
        """Raises CannotSave where the user would not expect a save."""
        if not self._is_on:
            raise CannotSave(NotSaved.TURNED_OFF)
        if another_extension_keeps_documents(self._server):
            raise CannotSave(NotSaved.OTHER_EXTENSION)
        if saving.not_saved and saving.not_saved.lasts_until_reopened:
            raise CannotSave(saving.not_saved)
        if not saving.autosave or not saving.known_hash:
            raise CannotSave(NotSaved.AUTOSAVE_OFF)
        return saving.known_hash

    def _fill(
        self, notebook: _OpenedNotebook, disk_path: str, content: Json, saving: SavingState
    ) -> tuple[FilledNotebook, bool]:
        """Also says whether a job that the notebook shows has ended since its view was saved."""
        state = self._state.reports.state_of(disk_path)
        sessions = self._state.kernel_sessions.of_notebook(state, notebook.kernel).sessions
        filled = FilledNotebook(planned_at=time.time())
        if not notebook.has_client or notebook.ended_with_a_page:
            filled = fill_notebook(
                content,
                state,
                sessions,
                records_times=saving.records_times,
                only_written=notebook.ended_with_a_page,
            )
        outputs = (each for cell in content["cells"] for each in cell.get("outputs", ()))
        notebook.unfinished_logs, has_new_outcome = _look_at_views(outputs)
        return filled, has_new_outcome

    async def _note_failure(
        self, notebook: _OpenedNotebook, disk_path: str, tried: SavingState, error: Exception
    ) -> None:
        if not isinstance(error, CannotSave):
            self._server.log.warning("ipy-consolelog could not save %s: %r", notebook.path, error)
            error = CannotSave(NotSaved.WRITE_FAILED, repr(error))
        why, detail = error.why, error.detail
        if why in (NotSaved.WRITE_FAILED, NotSaved.READ_ONLY):
            notebook.retry_at = time.monotonic() + notebook.retry_seconds
            notebook.retry_seconds = min(2 * notebook.retry_seconds, _LONGEST_RETRY_SECONDS)

        def note(state: NotebookState) -> None:
            # If a page has reported a save meanwhile, the file has not changed behind our back.
            if state.file.by_kernel.get(notebook.kernel, tried).known_hash == tried.known_hash:
                state.file.change(notebook.kernel, not_saved=why, detail=detail)

        await self._change_state(disk_path, note)

    async def _change_state(self, disk_path: str, change: Callable[[NotebookState], None]) -> None:
        await self._off_loop(lambda: self._state.reports.change(disk_path, change))

    async def _off_loop(self, work: Callable[[], _T]) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._state.notebook_thread, work)


def _note_result(
    state: NotebookState,
    kernel: str,
    hash_before: str,
    filled: FilledNotebook,
    result: SaveResult | None,
) -> None:
    """`result` is None if the file needed no write."""
    why = NotSaved.NEEDS_CONSENT if filled.needs_consent else None
    if result:
        state.file.note_own_write(hash_before, result.version)
        # A page that has moved to another kernel has reported the same version for that one.
        others = (each for each, it in state.file.by_kernel.items() if it.known_hash == hash_before)
        for each in {kernel, *others}:
            state.file.change(each, known_hash=result.version.hash)
    if result and result.has_our_outputs:
        with_outputs = (cell for cell, stored in filled.changed.items() if stored["outputs"])
        cells = tuple({*state.file.by_kernel[kernel].written_cells, *with_outputs})
        state.file.change(kernel, written_at=time.time(), written_cells=cells)
        note_server_write(
            state,
            filled.whole_requests,
            filled.changed_requests,
            result.version.modified,
            filled.planned_at,
        )
    elif result:
        why = NotSaved.OUTPUTS_REMOVED
    state.file.change(kernel, not_saved=why, detail="")


def _has_had_its_last_write(notebook: _OpenedNotebook) -> bool:
    gone_at = notebook.kernel_gone_at
    awaits_a_job = notebook.is_watching_logs and notebook.unfinished_logs
    return gone_at is not None and notebook.attempted_at > gone_at and not awaits_a_job


def _look_at_views(outputs: Iterable[Json]) -> tuple[tuple[str, ...], bool]:
    """The unfinished logs that these outputs show, and whether any has ended since it was saved."""
    unfinished: list[str] = []
    has_new_outcome = False
    for output in filter(live_view_in, outputs):
        # This is read first, so that a job which ends between the two reads is still watched.
        waiting = _first_few(filterfalse(_has_outcome, ids_shown_by(output)))
        for _, forms in refreshed_mimebundles([output]):
            unfinished += waiting
            is_table = references_in(live_view_in(output)) is not None
            has_new_outcome |= (
                saved_table.has_new_outcome(output, forms) if is_table else not waiting
            )
    return tuple(unfinished), has_new_outcome


def _first_few(log_ids: Iterable[str]) -> list[str]:
    return list(islice(log_ids, _WATCHED_JOBS_PER_VIEW))


def _has_outcome(log_id: str) -> bool:
    try:
        record = liveness.load(log_id)
    except ConsoleLogError:
        return True
    return record is None or record.has_outcome
