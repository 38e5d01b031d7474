"""Starts a session's recorder and installs every patch. Stopping undoes that in reverse order.

A kernel's first cell waits for the recorder. So what is needed only once that has been launched is
imported then, while it starts.
"""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack
from functools import partial
from io import StringIO
from typing import TYPE_CHECKING, Any

from ..._config.definitions import LOG_OPTIONS
from ..._config.patching import patch
from ..._config.settings import ConsoleLog, log_options, values_of
from ..._os import fds, system
from ..events import Invoked, NewLog, NewOptions, Setup, StopLogs, Submitted
from . import dual_writer, host
from .new_log import describe_log, working_folder
from .patches.crash_stacks import CrashStacks
from .patches.kernel_echo import KernelEcho
from .patches.stdlib import drain_before_mode_changes, follow_secrets
from .patches.streams import StreamTaps, could_be_logged_twice, flush_streams
from .transport.channel import Channel
from .transport.recorder_process import RecorderProcess
from .transport.redirection import Redirection, why_not_capture
from .unrecorded import Bypass

if TYPE_CHECKING:
    from ..._store.queries.log import Log
    from .patches.import_hook import Listeners
    from .patches.spawned_workers import SpawnedWorkers


class SessionRecording:
    """The recording of this process: its recorder, its patches and its open logs."""

    def __init__(self, shell: Any, settings: ConsoleLog, *, is_startup: bool = False) -> None:
        """Start recording.

        With `is_startup`, a kernel does not wait for its recorder to start until it runs its first
        cell.
        """
        self.settings = settings
        # The first log is the session's. Each `capture` block within it adds another.
        self.logs: list[Log] = []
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
            # Only on Linux does a signal tell the session if the recorder then fails to start.
            may_defer_wait = is_startup and self._in_kernel and system.IS_LINUX
            self._start_recorder(self._undo, may_defer_wait=may_defer_wait)
            self._install_patches(self._undo)
            self._recorder.watch(on_loss=self.stop)
        except BaseException:
            self._undo.close()
            raise

    @property
    def channel(self) -> Channel:
        return self._recorder.channel

    @property
    def is_inherited(self) -> bool:
        """Whether this process is a forked child of the one that started the recording."""
        return self._pid != os.getpid()

    def add_log(self, settings: ConsoleLog) -> Log:
        """Record to one more log, from now until `stop_log`."""
        new_log = describe_log(self._shell, values_of(settings), self._why_no_descriptors)
        flush_streams()
        self.channel.barrier(new_log, settle=True)
        return self._register_log(new_log)

    def stop_log(self, log: Log) -> None:
        if log in self.logs:
            self.logs.remove(log)
            self._end_logs([log])

    def stop(self) -> None:
        """Undo every patch and end every log. Calling this twice is harmless."""
        flush_streams()
        self._undo.close()

    def leave_to_parent(self) -> None:
        """Call this in a forked child, whose writes go on reaching its parent's recorder."""
        self._recorder.leave_to_parent()
        for echo in self._echoes:
            echo.reset_buffer()
        if self._descriptors:
            self._descriptors.close_originals()

    def _start_recorder(self, undo: ExitStack, *, may_defer_wait: bool) -> None:
        """Start the recorder, and point descriptors 1 and 2 at it if they are to be captured."""
        new_log = describe_log(self._shell, values_of(self.settings), self._why_no_descriptors)
        if self._in_kernel and not new_log.kernel_id:
            from . import batch_kernels

            has_folder = bool(self.settings.directory)
            new_log = batch_kernels.describe(new_log, self._shell, has_chosen_folder=has_folder)
        self._session_log_id = new_log.id
        temporary = fds.OwnedDescriptors()
        recorder_fds: dict[str, int] = {}
        try:
            if not self._why_no_descriptors:
                originals = fds.OwnedDescriptors()
                undo.callback(originals.close)
                self._descriptors = Redirection(originals, temporary)
                recorder_fds |= self._descriptors.for_recorder
            if sys.__stderr__ and (self._kernel_shows_fds or not self._in_kernel):
                recorder_fds["notices"] = 2
            if system.CAN_GUARD and CrashStacks.are_available():
                recorder_fds["faults"], crash_write_end = temporary.pipe()
            setup = Setup(
                log=new_log,
                ptys=self._descriptors.ptys if self._descriptors else {},
                kernel_reads_descriptors=self._kernel_shows_fds,
            )
            self._recorder = RecorderProcess(
                setup, recorder_fds, waits=bool(setup.ptys) or not may_defer_wait
            )
            undo.callback(self._recorder.close)
            undo.callback(self._end_all_logs)
            self._register_log(new_log)
            aliases = {name: temporary.add(fd) for name, fd in self._recorder.aliases.items()}
            if "faults" in recorder_fds:
                undo.callback(CrashStacks(fds.duplicate(crash_write_end)).stop)
            if self._descriptors:
                flush_streams()
                undo.callback(self._restore_descriptors, self._descriptors)
                self._descriptors.redirect(aliases)
        finally:
            temporary.close()

    def _install_patches(self, undo: ExitStack) -> None:
        from ..._config.submitter import Submitter
        from .patches.exit_hooks import ExitHooks
        from .patches.import_hook import when_imported
        from .patches.spawned_workers import SPAWN_MODULE

        stdout = dual_writer.underlying(sys.stdout)
        # A StringIO means that `%%capture` is active, and the prompt must not end up in its result.
        if type(stdout) is StringIO:
            stdout = host.kernel_stream("stdout") or sys.__stdout__
        streams = StreamTaps(undo, self.channel, self._descriptors)
        self._echoes = streams.echoes
        bypass = Bypass(stdout, self.channel, None if self._in_kernel else self._descriptors)
        patch(undo, Bypass, "current", bypass)
        patch(undo, Submitter, "current", Submitter(self._session_log_id, self._announce_job))
        follow_secrets(undo, self.channel)
        if self._descriptors and self._descriptors.has_terminal:
            drain_before_mode_changes(undo, self.channel)
        self.settings.observe(self._send_options, LOG_OPTIONS)
        undo.callback(self.settings.unobserve, self._send_options, LOG_OPTIONS)
        ExitHooks(undo, self.channel, in_script=self._shell is None)
        listeners: Listeners = {SPAWN_MODULE: partial(self._workers().invite, undo)}
        if self._in_kernel:
            from .patches.cell_hooks import CellHooks
            from .patches.kernel_tap import KernelTap

            cells = CellHooks(
                undo, self._shell, self.channel, streams, lambda: self.settings.record_input
            )
            tap = KernelTap(undo, self._shell.kernel, self.channel, self.settings)
            cells.before_end = tap.log_pager_text
        else:
            listeners |= self._tap_outside_a_kernel(undo, streams, bypass)
        when_imported(undo, listeners)

    def _workers(self) -> SpawnedWorkers:
        from .patches.spawned_workers import SpawnedWorkers

        # A worker's text reaches the log through captured descriptors, or through a kernel that
        # reads its descriptors and passes their text to our echo. Otherwise the worker needs the
        # channel.
        needs_channel = not (self._descriptors or self._kernel_shows_fds)
        return SpawnedWorkers(
            lambda: (str(self.logs[-1].path), self.logs[-1].id),
            self.channel if needs_channel else None,
            self._descriptors,
        )

    def _tap_outside_a_kernel(
        self, undo: ExitStack, streams: StreamTaps, bypass: Bypass
    ) -> Listeners:
        """Tap the terminal shell, if there is one. Returns the patches that wait for an import."""
        from .patches.pickling import teach_cloudpickle
        from .patches.terminal_input import report_input_waits
        from .patches.terminal_shells import TerminalShells

        shells = TerminalShells(undo, self.channel, streams, bypass, self.settings)
        if self._shell is not None:
            shells.tap(undo, self._shell)
        elif self.settings.notify:
            report_input_waits(undo, self.channel)
        return {
            "IPython.terminal.interactiveshell": shells.follow_shells,
            "IPython.terminal.debugger": shells.follow_debuggers,
            "cloudpickle": partial(teach_cloudpickle, undo),
        }

    def _send_options(self, _change: object) -> None:
        self.channel.event(
            NewOptions(log_id=self._session_log_id, options=log_options(self.settings))
        )

    def _announce_job(self, job_id: str, name: str) -> None:
        self.channel.event(Submitted(job=job_id, name=name))

    def _register_log(self, new_log: NewLog) -> Log:
        """Add a log to `logs`, and tell the recorder how its run was started."""
        from .own_log import OwnLog

        command, cwd = sys.orig_argv, working_folder()
        self.channel.event(
            Invoked(log_id=new_log.id, command=command, cwd=cwd, python=sys.executable)
        )
        self.logs.append(OwnLog(new_log.path, new_log.id, self.channel))
        return self.logs[-1]

    def _restore_descriptors(self, descriptors: Redirection) -> None:
        # Without this wait, later output could overtake what is still passing through the recorder.
        self.channel.barrier()
        descriptors.restore()

    def _end_all_logs(self) -> None:
        logs, self.logs = self.logs, []
        self._end_logs(logs)

    def _end_logs(self, logs: list[Log]) -> None:
        flush_streams()
        self.channel.barrier(StopLogs(ids=[log.id for log in logs if log.id]), settle=True)
        self.channel.show_notices()
