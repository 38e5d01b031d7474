"""The pre- and post-run hooks, which log each cell's start, source, outcome and duration."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from threading import get_ident
from traceback import walk_stack
from typing import Any, NamedTuple

from ..._user.notices import harmless
from ..._user.shell import is_kernel
from ..events import CellEnd, CellStart
from .channel import Channel
from .errors import summarize
from .streams import Streams, flush_streams

_MAX_SOURCE_LENGTH = 1 << 20


class _Cell(NamedTuple):
    info: Any
    n: int
    id: str
    started: float


class CellHooks:
    def __init__(
        self,
        undo: ExitStack,
        shell: Any,
        channel: Channel,
        streams: Streams,
        records_input: Callable[[], bool],
    ) -> None:
        self._shell = shell
        self._channel = channel
        self._streams = streams
        self._records_input = records_input
        self._running: dict[int, _Cell] = {}  # By thread: subshells run cells side by side.
        self.has_run_a_cell = False
        for event, hook in (("pre_run_cell", self._pre_run), ("post_run_cell", self._post_run)):
            guarded = harmless(hook)
            shell.events.register(event, guarded)
            undo.callback(_unregister, shell, event, guarded)

    def _pre_run(self, info: Any) -> None:
        outer = self._running.get(get_ident())
        if outer and _result_in_progress(outer.info) is not None:
            return  # Magics such as %%capture run their body as a cell within the cell.
        result = _result_in_progress(info)
        n = getattr(result, "execution_count", None) or self._shell.execution_count
        cell_id = str(getattr(info, "cell_id", None) or os.urandom(2).hex())[:64]
        source = info.raw_cell if self._records_input() else ""
        if len(source) > _MAX_SOURCE_LENGTH:
            left_out = len(source) - _MAX_SOURCE_LENGTH
            source = f"{source[:_MAX_SOURCE_LENGTH]}\n[{left_out} more characters are not logged]"
        self.has_run_a_cell = True
        start = CellStart(n=n, id=cell_id, source=source)
        if is_kernel(self._shell):
            self._channel.event(start)
        else:
            flush_streams()
            self._streams.reset_label()
            self._channel.barrier(start)
        self._running[get_ident()] = _Cell(info, n, cell_id, time.monotonic())

    def _post_run(self, result: Any) -> None:
        cell = self._running.get(get_ident())
        # A blank cell, and the one that started us, end without having begun.
        if cell is None or (result is not None and result.info is not cell.info):
            self._channel.barrier(settle=True)
        else:
            del self._running[get_ident()]
            seconds = time.monotonic() - cell.started
            state, error = _outcome(result)
            flush_streams()
            name, summary = (
                (None, None) if error is None else (type(error).__name__, summarize(error))
            )
            self._channel.barrier(
                CellEnd(
                    n=cell.n, state=state, id=cell.id, seconds=seconds, error=name, summary=summary
                )
            )
        self._channel.show_notices()


def _outcome(result: Any) -> tuple[str, BaseException | None]:
    if result is None:  # A kernel cancels a cell that awaits, in order to interrupt it.
        return "interrupted", None
    error = result.error_in_exec if result.error_before_exec is None else result.error_before_exec
    if error is None:
        return "ok", None
    if type(error).__name__ in ("KeyboardInterrupt", "CancelledError"):
        return "interrupted", None
    return "error", error


def _result_in_progress(info: Any) -> Any:
    """The result that IPython is filling in for a running cell, if we are inside that cell.

    It alone has the cell's number: IPython 9 advances `execution_count` before the cell, and 8
    after it.
    """
    for frame, _ in walk_stack(sys._getframe()):
        if frame.f_code.co_name == "run_cell_async":
            result = frame.f_locals.get("result")
            if getattr(result, "info", None) is info:
                return result
    return None


def _unregister(shell: Any, event: str, hook: object) -> None:
    if hook in shell.events.callbacks[event]:
        shell.events.unregister(event, hook)
