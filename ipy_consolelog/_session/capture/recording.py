"""One recording's life: every tap is put in place here, and taken out again in reverse order."""

import os
import sys
from contextlib import ExitStack
from functools import partial
from io import StringIO
from typing import Any

from ..._config.patching import patch
from ..._config.settings import LOG_OPTIONS, ConsoleLog, log_options
from ..._os import fds, system
from ..._store.queries.log import Line, Log
from ..events import Invoked, NewLog, NewOptions, RecordWanted, Setup, StopLogs, Submitted
from . import dual_writer, host
from .new_log import describe_log, working_folder
from .patches import spawned_workers
from .patches.cell_hooks import CellHooks
from .patches.crash_stacks import CrashStacks
from .patches.exit_hooks import ExitHooks
from .patches.import_hook import Listeners, when_imported
from .patches.kernel_echo import KernelEcho
from .patches.stdlib import drain_before_mode_changes, follow_secrets
from .patches.streams import StreamTaps, could_be_logged_twice, flush_streams
from .transport.channel import Channel
from .transport.recorder_process import RecorderProcess
from .transport.redirection import Redirection, why_not_capture
from .unrecorded import Bypass


class SessionRecording:
    def __init__(self, shell: Any, settings: ConsoleLog, *, is_startup: bool = False) -> None:
        """At its own startup, a kernel leaves the wait for its recorder to its first cell."""
        self.settings = settings
        self.logs: list[Log] = []  # The session's, then one for each `capture` within it.
        self._shell = shell
        self._pid = os.getpid()
        self._undo = ExitStack()
        self._echoes: list[KernelEcho] = []
        self._descriptors: Redirection | None = None
        self._in_kernel = host.runner(shell) == "kernel"
        self._kernel_shows_fds = host.watcher_thread_id(host.kernel_stream("stdout")) is not None
        self._why_no_descriptors = why_not_capture(settings.capture_fd, in_kernel=self._in_kernel)
        if not self._why_no_descriptors and could_be_logged_twice(in_kernel=self._in_kernel):
            self._why_no_descriptors = "replaced streams"
        try:
            # Only on Linux does a signal tell us if it fails meanwhile.
            may_defer = is_startup and self._in_kernel and system.IS_LINUX
            self._start_recorder(self._undo, may_defer=may_defer)
            self._tap(self._undo)
            self._recorder.watch(on_loss=self.stop)
        except BaseException:
            self._undo.close()
            raise

    @property
    def channel(self) -> Channel:
        return self._recorder.channel

    @property
    def is_inherited(self) -> bool:
        return self._pid != os.getpid()

    def add_log(self, settings: ConsoleLog) -> Log:
        """Record to one more log, from now until `stop_log`."""
        new_log = describe_log(self._shell, settings, self._why_no_descriptors)
        flush_streams()
        self.channel.barrier(new_log, settle=True)
        return self._note_log(new_log)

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
        self._recorder.leave_to_parent()
        for echo in self._echoes:
            echo.start_afresh()
        if self._descriptors:
            self._descriptors.let_go()

    def _start_recorder(self, undo: ExitStack, *, may_defer: bool) -> None:
        new_log = describe_log(self._shell, self.settings, self._why_no_descriptors)
        self._first_id = new_log.id
        temporary = fds.OwnedDescriptors()
        lent: dict[str, int] = {}
        try:
            if not self._why_no_descriptors:
                originals = fds.OwnedDescriptors()
                undo.callback(originals.close)
                self._descriptors = Redirection(originals, temporary)
                lent |= self._descriptors.for_recorder
            if sys.__stderr__ and (self._kernel_shows_fds or not self._in_kernel):
                lent["notices"] = 2
            if system.CAN_GUARD and CrashStacks.are_available():
                lent["faults"], fault_inlet = temporary.pipe()
            setup = Setup(
                log=new_log,
                ptys=self._descriptors.ptys if self._descriptors else {},
                kernel_reads_descriptors=self._kernel_shows_fds,
            )
            self._recorder = RecorderProcess(setup, lent, waits=bool(setup.ptys) or not may_defer)
            undo.callback(self._recorder.close)
            undo.callback(self._end_all_logs)
            self._note_log(new_log)
            aliases = {name: temporary.add(fd) for name, fd in self._recorder.aliases.items()}
            if "faults" in lent:
                undo.callback(CrashStacks(fds.duplicate(fault_inlet)).stop)
            if self._descriptors:
                flush_streams()
                undo.callback(self._restore_descriptors, self._descriptors)
                self._descriptors.redirect(aliases)
        finally:
            temporary.close()

    def _tap(self, undo: ExitStack) -> None:
        from ..._config.submitter import Submitter

        stdout = dual_writer.underlying(sys.stdout)
        if type(stdout) is StringIO:  # Under `%%capture`. The prompt must not end up there.
            stdout = host.kernel_stream("stdout") or sys.__stdout__
        streams = StreamTaps(undo, self.channel, self._descriptors)
        self._echoes = streams.echoes
        bypass = Bypass(stdout, self.channel, None if self._in_kernel else self._descriptors)
        patch(undo, Bypass, "current", bypass)
        patch(undo, Submitter, "current", Submitter(self._first_id, self._announce_job))
        follow_secrets(undo, self.channel)
        if self._descriptors and self._descriptors.has_terminal:
            drain_before_mode_changes(undo, self.channel)
        self.settings.observe(self._send_options, LOG_OPTIONS)
        undo.callback(self.settings.unobserve, self._send_options, LOG_OPTIONS)
        ExitHooks(undo, self.channel, in_script=self._shell is None)
        listeners: Listeners = {spawned_workers.MODULE: partial(self._workers().invite, undo)}
        if self._in_kernel:
            from .kernel_tap import KernelTap

            CellHooks(undo, self._shell, self.channel, streams, lambda: self.settings.record_input)
            KernelTap(undo, self._shell.kernel, self.channel, self.settings)
        else:
            listeners |= self._tap_outside_a_kernel(undo, streams, bypass)
        when_imported(undo, listeners)

    def _workers(self) -> spawned_workers.SpawnedWorkers:
        # A kernel that shows its descriptors' text passes it to our echo.
        needs_channel = not (self._descriptors or self._kernel_shows_fds)
        return spawned_workers.SpawnedWorkers(
            lambda: (str(self.logs[-1].path), self.logs[-1].id),
            self.channel if needs_channel else None,
            self._descriptors,
        )

    def _tap_outside_a_kernel(
        self, undo: ExitStack, streams: StreamTaps, bypass: Bypass
    ) -> Listeners:
        from .patches.pickling import teach_cloudpickle
        from .patches.terminal_shells import TerminalShells

        shells = TerminalShells(undo, self.channel, streams, bypass, self.settings)
        if self._shell is not None:
            shells.tap(undo, self._shell)
        return {
            "IPython.terminal.interactiveshell": shells.follow_shells,
            "IPython.terminal.debugger": shells.follow_debuggers,
            "cloudpickle": partial(teach_cloudpickle, undo),
        }

    def _send_options(self, _change: object) -> None:
        self.channel.event(NewOptions(log_id=self._first_id, options=log_options(self.settings)))

    def _announce_job(self, job_id: str, name: str) -> None:
        self.channel.event(Submitted(job=job_id, name=name))

    def _note_log(self, new_log: NewLog) -> Log:
        command, cwd = sys.orig_argv, working_folder()
        self.channel.event(
            Invoked(log_id=new_log.id, command=command, cwd=cwd, python=sys.executable)
        )
        self.logs.append(_OwnLog(new_log.path, new_log.id, self.channel))
        return self.logs[-1]

    def _restore_descriptors(self, descriptors: Redirection) -> None:
        self.channel.barrier()  # Or what follows could overtake what is still on its way.
        descriptors.restore()

    def _end_all_logs(self) -> None:
        logs, self.logs = self.logs, []
        self._end_logs(logs)

    def _end_logs(self, logs: list[Log]) -> None:
        flush_streams()
        self.channel.barrier(StopLogs(ids=[log.id for log in logs if log.id]), settle=True)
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

    def info(self) -> dict[str, Any]:
        self._channel.barrier(RecordWanted(), settle=True)
        return super().info()

    def __reduce__(self) -> tuple[type[Log], tuple[str, str | None]]:
        return Log, (str(self.path), self.id)

    def _catch_up(self) -> None:
        if self._channel.can_hear_recorder:
            flush_streams()
            self._channel.barrier(settle=True)
