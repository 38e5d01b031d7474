"""Taps terminal IPython: the session's own shell, and each shell or debugger that opens later."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from types import ModuleType
from typing import Any

from ...._config.notices import never_raises
from ...._config.patching import patch
from ...._config.settings import ConsoleLog
from ...events import EmbeddedShell, Typed
from ..transport.channel import Channel
from ..unrecorded import Bypass
from .cell_hooks import CellHooks
from .streams import StreamTaps, flush_streams
from .terminal_input import report_input_waits, reporting_its_wait
from .terminal_tap import TerminalTap


class TerminalShells:
    """Installs the patches of each terminal shell or debugger, for as long as that is open."""

    def __init__(
        self,
        undo: ExitStack,
        channel: Channel,
        streams: StreamTaps,
        bypass: Bypass,
        settings: ConsoleLog,
    ) -> None:
        self._undo = undo
        self._channel = channel
        self._streams = streams
        self._bypass = bypass
        self._settings = settings
        self._tapped: list[Any] = []
        # For each shell or debugger that was opened later, this has the stack that undoes its
        # patches.
        self._open_undo_stacks: list[ExitStack] = []
        undo.callback(self._close_all)

    def tap(self, undo: ExitStack, shell: Any) -> None:
        """Log a shell's cells and outputs, and hide its prompt, until `undo` is closed."""
        if not self._tapped:
            report_input_waits(undo, self._channel)
        self._tapped.append(shell)
        undo.callback(self._tapped.remove, shell)
        cells = CellHooks(
            undo, shell, self._channel, self._streams, lambda: self._settings.record_input
        )
        TerminalTap(undo, self._streams, self._bypass).tap_shell(
            shell, lambda: cells.has_run_a_cell
        )

    def follow_shells(self, module: ModuleType) -> None:
        self._tap_during(module, "TerminalInteractiveShell", "interact", self._tap_embedded)

    def follow_debuggers(self, module: ModuleType) -> None:
        self._tap_during(module, "TerminalPdb", "cmdloop", self._tap_debugger)

    def _tap_during(
        self, module: ModuleType, class_name: str, name: str, tap: Callable[[ExitStack, Any], None]
    ) -> None:
        """Patch the method that runs a class's prompt loop, so that `tap` applies while it runs."""
        owner = getattr(module, class_name, None)
        if (loop := getattr(owner, name, None)) is None:
            return

        @wraps(loop)
        def tapped_loop(instance: Any, *args: Any, **kwargs: Any) -> Any:
            with ExitStack() as undo:
                self._open_undo_stacks.append(undo)
                undo.callback(self._open_undo_stacks.remove, undo)
                never_raises(tap)(undo, instance)
                return loop(instance, *args, **kwargs)

        patch(self._undo, owner, name, tapped_loop)

    def _tap_embedded(self, undo: ExitStack, shell: Any) -> None:
        if shell not in self._tapped:
            self._send_in_order(EmbeddedShell(is_open=True))
            undo.callback(self._send_in_order, EmbeddedShell(is_open=False))
            self.tap(undo, shell)

    def _tap_debugger(self, undo: ExitStack, debugger: Any) -> None:
        """Log only each finished command, since the debugger's prompt is redrawn at every key."""
        if not TerminalTap(undo, self._streams, self._bypass).hide_prompt(debugger):
            return
        prompt = reporting_its_wait(debugger.pt_app.prompt, self._channel)

        def logged_prompt(*args: Any, **kwargs: Any) -> Any:
            command = prompt(*args, **kwargs)
            if self._settings.record_input:
                self._send_in_order(Typed(text=f"{debugger.prompt}{command}"))
            return command

        patch(undo, debugger.pt_app, "prompt", logged_prompt)

    def _send_in_order(self, event: EmbeddedShell | Typed) -> None:
        flush_streams()
        self._channel.barrier(event)

    def _close_all(self) -> None:
        for undo in self._open_undo_stacks[::-1]:
            undo.close()
