"""One recording's life: every tap is put in place here, and taken out again in reverse order."""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack
from typing import Any

from ..._os import fds
from ..._store.log import Line, Log
from ..._user.settings import ConsoleLog
from . import dual_writer, host
from .cells import CellHooks
from .channel import Channel
from .descriptors import Descriptors, why_not_capture
from .exits import Farewell
from .faults import FaultReports
from .new_log import describe_log, options_of
from .patching import patch
from .recorder_process import Link
from .stdlib_taps import drain_before_mode_changes, follow_secrets
from .streams import Streams, could_be_logged_twice, flush_streams
from .unrecorded import Bypass


class Recording:
    def __init__(self, shell: Any, settings: ConsoleLog) -> None:
        self.settings = settings
        self.logs: list[Log] = []  # The session's, then one for each `capture` within it.
        self._shell = shell
        self._pid = os.getpid()
        self._descriptors: Descriptors | None = None
        self._in_kernel = host.runner(shell) == "kernel"
        self._why_no_descriptors = why_not_capture(settings.capture_fd, in_kernel=self._in_kernel)
        if not self._why_no_descriptors and could_be_logged_twice(in_kernel=self._in_kernel):
            self._why_no_descriptors = "replaced streams"
        with ExitStack() as undo:
            self._start_recorder(undo)
            self._tap(undo)
            self._undo = undo.pop_all()

    @property
    def channel(self) -> Channel:
        return self._link.channel

    @property
    def is_inherited(self) -> bool:
        return self._pid != os.getpid()

    def add_log(self, settings: ConsoleLog) -> Log:
        """Record to one more log, from now until `stop_log`."""
        spec = describe_log(self._shell, settings, self._why_no_descriptors)
        flush_streams()
        self.channel.barrier("open", spec=spec, settle=True)
        return self._note_log(spec)

    def stop_log(self, log: Log) -> None:
        if log in self.logs:
            self.logs.remove(log)
            self._end_logs([log])

    def stop(self) -> None:
        """Calling it twice is harmless."""
        flush_streams()
        self._undo.close()

    def leave_to_parent(self) -> None:
        """In a forked child, whose writes go on reaching the parent's log."""
        self._link.leave_to_parent()
        if self._descriptors:
            self._descriptors.let_go()

    def _start_recorder(self, undo: ExitStack) -> None:
        spec = describe_log(self._shell, self.settings, self._why_no_descriptors)
        kernel_shows_fds = host.watcher_thread_id(host.kernel_stream("stdout")) is not None
        temporary = fds.Owned()
        lent: dict[str, int] = {}
        try:
            if not self._why_no_descriptors:
                originals = fds.Owned()
                undo.callback(originals.close)
                self._descriptors = Descriptors(originals, temporary)
                lent |= self._descriptors.for_recorder
            if sys.__stderr__ and (kernel_shows_fds or not self._in_kernel):
                lent["notices"] = 2
            if FaultReports.are_available():
                lent["faults"], fault_inlet = temporary.pipe()
            spec["ptys"] = self._descriptors.ptys if self._descriptors else {}
            spec["kernel_reads_descriptors"] = kernel_shows_fds
            self._link = Link(spec, lent, sends_text=self._in_kernel or not self._descriptors)
            self._link.on_failure = self.stop
            undo.callback(self._link.close)
            undo.callback(self._end_all_logs)
            self._note_log(spec)
            aliases = {name: temporary.add(fd) for name, fd in self._link.aliases.items()}
            if "faults" in lent:
                undo.callback(FaultReports(fds.duplicate(fault_inlet)).stop)
            if self._descriptors:
                flush_streams()
                undo.callback(self._restore_descriptors, self._descriptors)
                self._descriptors.redirect(aliases)
        finally:
            temporary.close()

    def _tap(self, undo: ExitStack) -> None:
        stdout = dual_writer.underlying(sys.stdout)
        streams = Streams(undo, self.channel, self._descriptors)
        bypass = Bypass(stdout, self.channel, None if self._in_kernel else self._descriptors)
        patch(undo, Bypass, "current", bypass)
        follow_secrets(undo, self.channel)
        if self._descriptors and self._descriptors.has_terminal:
            drain_before_mode_changes(undo, self.channel)
        self.settings.observe(self._send_options, list(options_of(self.settings)))
        undo.callback(self.settings.unobserve, self._send_options, list(options_of(self.settings)))
        Farewell(undo, self.channel, in_script=self._shell is None)
        if self._shell is None:
            return
        cells = CellHooks(
            undo, self._shell, self.channel, streams, lambda: self.settings.record_input
        )
        if self._in_kernel:
            from .kernel_tap import KernelTap

            KernelTap(undo, self._shell, self.channel)
        else:
            from .terminal_tap import TerminalTap

            TerminalTap(undo, self._shell, streams, cells, bypass)

    def _send_options(self, _change: object) -> None:
        self.channel.event("options", id=self.logs[0].id, options=options_of(self.settings))

    def _note_log(self, spec: dict[str, Any]) -> Log:
        self.logs.append(_OwnLog(spec["record"]["path"], spec["record"]["id"], self.channel))
        return self.logs[-1]

    def _restore_descriptors(self, descriptors: Descriptors) -> None:
        self.channel.barrier()  # Or what follows could overtake what is still on its way.
        descriptors.restore()

    def _end_all_logs(self) -> None:
        logs, self.logs = self.logs, []
        self._end_logs(logs)

    def _end_logs(self, logs: list[Log]) -> None:
        flush_streams()
        self.channel.barrier("stop", ids=[log.id for log in logs], settle=True)
        self.channel.show_notices()


class _OwnLog(Log):
    """This process's log. Reading it first waits for what has just been printed."""

    def __init__(self, path: str, id: str, channel: Channel) -> None:
        super().__init__(path, id)
        self._channel = channel

    def read(self, *, inputs: bool = False) -> str:
        self._catch_up()
        return super().read(inputs=inputs)

    def tail(self, n: int = 10, *, inputs: bool = False) -> list[Line]:
        self._catch_up()
        return super().tail(n, inputs=inputs)

    def __reduce__(self) -> tuple[type[Log], tuple[str, str | None]]:
        return Log, (str(self.path), self.id)

    def _catch_up(self) -> None:
        if self._channel.can_hear_recorder:
            flush_streams()
            self._channel.barrier(settle=True)
