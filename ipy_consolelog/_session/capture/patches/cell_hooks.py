"""The hooks around each execution, which log its start, source, outcome and duration.

If an interrupt lands in a hook, IPython reports it as that hook's error and carries on. So these
hooks catch the interrupt, and raise it in the cell.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from threading import get_ident
from types import FrameType
from typing import Any, NamedTuple

from ...._config.notices import never_raises
from ...._config.patching import patch
from ...._config.shell import is_cell, is_kernel
from ...events import CellEnd, CellStart, HelperEnd
from ..transport.channel import Channel
from .error_summary import summarize_error
from .streams import StreamTaps, flush_streams

_MAX_SOURCE_LENGTH = 1 << 20


class _CellInProgress(NamedTuple):
    """An execution that is under way. `info` is IPython's `ExecutionInfo` for it."""

    info: Any
    start: CellStart
    started: float
    earlier_error_id: int  # A reference would keep that exception's frames, and their data, alive.

    @classmethod
    def starting(cls, info: Any, start: CellStart) -> "_CellInProgress":
        return cls(info, start, time.monotonic(), id(getattr(sys, "last_value", None)))


class CellHooks:
    """A shell's `pre_run_cell` and `post_run_cell` hooks."""

    def __init__(
        self,
        undo: ExitStack,
        shell: Any,
        channel: Channel,
        streams: StreamTaps,
        records_input: Callable[[], bool],
    ) -> None:
        self._shell = shell
        self._channel = channel
        self._streams = streams
        self._records_input = records_input
        # The key is the thread, since a kernel's subshells run cells side by side.
        self._running: dict[int, _CellInProgress] = {}
        self._interrupt: BaseException | None = None
        self._undo_run_code_patch = ExitStack()
        self.has_run_a_cell = False
        self.before_end: Callable[[], None] = lambda: None  # It may log a cell's last output.
        undo.callback(self._undo_run_code_patch.close)
        for event, hook in (("pre_run_cell", self._pre_run), ("post_run_cell", self._post_run)):
            shell.events.register(event, hook)
            undo.callback(_unregister, shell, event, hook)
        self._join_cell_under_way()

    def _pre_run(self, info: Any) -> None:
        try:
            self._begin(info, may_wait=True)
        except (Exception, KeyboardInterrupt) as interrupt:
            # A signal handler, such as an alarm's, may raise any other exception here too.
            self._interrupt = interrupt
            patch(self._undo_run_code_patch, self._shell, "run_code", self._raise_interrupt)
            with suppress(Exception, KeyboardInterrupt):
                self._begin(info, may_wait=False)

    def _post_run(self, result: Any) -> None:
        try:
            # The cell had no code to run, so the interrupt has not been raised yet.
            if self._interrupt:
                self._raise_interrupt()
            self._end(result, may_wait=True)
        except (Exception, KeyboardInterrupt) as interrupt:
            with suppress(Exception, KeyboardInterrupt):
                if result is not None and result.success:
                    result.error_in_exec = interrupt  # A kernel then skips the cells in its queue.
                    self._shell.showtraceback()
                self._end(result, may_wait=False)

    def _raise_interrupt(self, *_: object, **__: object) -> None:
        """Raise the interrupt that `_pre_run` caught. This replaces `run_code` for one call."""
        self._undo_run_code_patch.close()
        interrupt, self._interrupt = self._interrupt, None
        raise interrupt or KeyboardInterrupt

    @never_raises
    def _join_cell_under_way(self) -> None:
        """If a cell has started this recording, tell the recorder that this cell is running."""
        for result in self._results_in_progress():
            if is_cell(self._shell, result.info):
                start = CellStart(
                    n=self._execution_count(result),
                    id=_id_of(result.info),
                    source="",
                    is_under_way=True,
                    request=self._request(),
                )
                self._running[get_ident()] = _CellInProgress.starting(result.info, start)
        for cell in self._running.values():  # There is at most one, which is the outermost cell.
            self._channel.event(cell.start)

    @never_raises
    def _begin(self, info: Any, *, may_wait: bool) -> None:
        """Log the start of an execution.

        After an interrupt this is called a second time, and the recorder ignores the repeated
        event.
        """
        cell = self._running.get(get_ident())
        if not is_cell(self._shell, info):
            if may_wait:
                self._channel.wait_for_start()
            return
        if cell is None or self._result_in_progress(cell.info) is None:
            n = self._execution_count(self._result_in_progress(info))
            source = self._source_of(info)
            start = CellStart(n=n, id=_id_of(info), source=source, request=self._request())
            cell = self._running[get_ident()] = _CellInProgress.starting(info, start)
        elif cell.info is not info:
            return  # Magics such as %%capture run their body as a cell within the cell.
        self.has_run_a_cell = True
        if may_wait:
            # A recorder that had not started yet could miss how this cell kills the kernel.
            self._channel.wait_for_start()
        if may_wait and not is_kernel(self._shell):
            flush_streams()
            self._streams.begin_cell()
            self._channel.barrier(cell.start)
        else:
            self._channel.event(cell.start)

    @never_raises
    def _end(self, result: Any, *, may_wait: bool) -> None:
        """Log the end of an execution, and show any warnings from the recorder."""
        cell = self._running.get(get_ident())
        # IPython also calls this hook for a blank cell, which never began, and for a cell within a
        # cell. Neither is logged.
        if cell and self._result_in_progress(cell.info) is None:
            seconds = time.monotonic() - cell.started
            state, error = _outcome(result, cell)
            end = CellEnd(
                n=cell.start.n,
                state=state,
                id=cell.start.id,
                seconds=seconds,
                error=None if error is None else type(error).__name__,
                summary=None if error is None else summarize_error(error),
            )
            if may_wait:
                flush_streams()
                self.before_end()
                self._channel.barrier(end)
            else:
                self._channel.event(end)
            del self._running[get_ident()]
        elif result is not None and self._is_helper(result.info):
            if may_wait:
                flush_streams()
                self._channel.barrier(HelperEnd(), settle=True)
            return  # Warnings wait, since no user would see the output of a client's own request.
        elif may_wait:
            self._channel.barrier(settle=True)
        self._channel.show_notices()

    def _is_helper(self, info: Any) -> bool:
        """Whether this is a client's own request: neither a cell, nor code run inside one."""
        return not is_cell(self._shell, info) and not any(self._results_in_progress())

    def _source_of(self, info: Any) -> str:
        return source_for_log(info.raw_cell) if self._records_input() else ""

    def _request(self) -> str | None:
        """The `msg_id` of the request that a kernel is running. None in a terminal."""
        match getattr(self._shell, "parent_header", None):
            case {"header": {"msg_id": str(request)}}:
                return request
        return None

    def _execution_count(self, result: Any) -> int:
        """IPython 9 advances the shell's count before the cell runs, and IPython 8 after it."""
        return int(getattr(result, "execution_count", None) or self._shell.execution_count)

    def _result_in_progress(self, info: Any) -> Any:
        return next((each for each in self._results_in_progress() if each.info is info), None)

    def _results_in_progress(self) -> Iterator[Any]:
        """The `ExecutionResult` of each cell that this thread is inside, the innermost first.

        IPython has no public way to ask, so they are read from the locals of `run_cell_async` on
        the stack.
        """
        frame: FrameType | None = sys._getframe()
        while frame:
            if frame.f_code.co_name == "run_cell_async":
                names = frame.f_locals
                if names.get("self") is self._shell and hasattr(names.get("result"), "info"):
                    yield names["result"]
            frame = frame.f_back


def source_for_log(source: str) -> str:
    """A cell's source, cut short if it is huge."""
    if (left_out := len(source) - _MAX_SOURCE_LENGTH) > 0:
        return f"{source[:_MAX_SOURCE_LENGTH]}\n[{left_out} more characters are not logged]"
    return source


def _id_of(info: Any) -> str:
    return str(getattr(info, "cell_id", None) or os.urandom(2).hex())[:64]


def _outcome(result: Any, cell: _CellInProgress) -> tuple[str, BaseException | None]:
    """The state in which an execution ended, and its exception if it failed."""
    if result is None:  # A kernel cancels a cell that awaits, in order to interrupt it.
        return "interrupted", None
    error = result.error_in_exec if result.error_before_exec is None else result.error_before_exec
    if error is None and (error := _error_caught_by_magic(cell)) is None:
        return "ok", None
    if type(error).__name__ in ("KeyboardInterrupt", "CancelledError"):
        return "interrupted", None
    return "error", error


def _error_caught_by_magic(cell: _CellInProgress) -> BaseException | None:
    """The exception that ended a cell which is one magic, although IPython reports a success.

    `%%capture`, `%run` and IPython 8's `%%time` show the traceback, and then return as usual.
    """
    error, traceback = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
    if id(error) == cell.earlier_error_id or traceback is None:
        return None
    source = cell.info.raw_cell.strip()
    is_one_magic = source.startswith("%" if "\n" not in source else "%%")
    catcher = traceback.tb_frame.f_globals.get("__name__", "")
    return error if is_one_magic and catcher.startswith("IPython.core.") else None


def _unregister(shell: Any, event: str, hook: object) -> None:
    if hook in shell.events.callbacks[event]:
        shell.events.unregister(event, hook)
