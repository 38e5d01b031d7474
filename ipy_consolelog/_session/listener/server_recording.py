"""The recorder of a kernel that the server records: its start, its events and its end."""

import os
import time
from typing import Any

from ..._config.settings import ConsoleLog, log_options
from ..._journal.mask import secrets_in
from ..._os import process
from ..._store import paths
from ..capture.new_log import choose_folder
from ..capture.transport.recorder_process import RecorderProcess
from ..events import Gap, Invoked, Leaving, NewLog, Secrets, Setup, StopLogs
from .cell_tracker import CellTracker, time_of
from .inbox import KernelMessage
from .kernel_process import KernelProcess, StartedKernel
from .own_record import OwnRecordSearch

_OWN_RECORD_SECONDS = 2.0  # The least time between two searches for a record of the kernel's own.


class ServerRecording:
    """One log of a kernel that the server records. Close it after its end."""

    def __init__(
        self,
        kernel: StartedKernel,
        running: KernelProcess,
        settings: ConsoleLog,
        own_record: OwnRecordSearch,
    ) -> None:
        launch = running.launch
        folder = os.path.join(launch.cwd, os.path.expanduser(settings.directory))
        log = NewLog(
            id=paths.new_id(),
            path=paths.new_log_path(choose_folder(folder)),
            runner="kernel",
            name=kernel.notebook or "kernel",
            pid=running.pid,
            process=process.identify(running.pid),
            kernel_id=kernel.id,
            start_fields={"notebook": kernel.notebook, "capture": "server", "kernel": kernel.name},
            options=log_options(settings),
            encoding="utf-8",
            is_recorded_by_server=True,
            kernel_name=kernel.name,
        )
        self._log_id = log.id
        self._own_record = own_record
        self._searched_at = 0.0
        self._is_search_due = True
        self._has_failed = False
        self.has_lost_recorder = False
        self.kernel_records_itself = False  # If so, this log has ended.
        setup = Setup(log=log, ptys={}, kernel_reads_descriptors=False)
        self._recorder = RecorderProcess(setup, {}, waits=True)
        self._channel = self._recorder.channel
        self._channel.on_recorder_lost = self._lose_recorder
        # The recorder has the server's environment, since a kernel's may not suit our Python.
        self._channel.event(Secrets(values=list(secrets_in(launch.environ))))
        self._channel.event(
            Invoked(log_id=log.id, command=launch.argv, cwd=launch.cwd, python=launch.python)
        )
        self._cells = CellTracker(self._channel, settings)

    def set_language(self, language_info: dict[str, Any]) -> None:
        self._cells.language_info = language_info

    def handle(self, messages: list[KernelMessage]) -> None:
        for message in messages:
            if message.type == "execute_input":
                self._stop_if_kernel_records_itself(message)
            if self.kernel_records_itself or self.has_lost_recorder:
                return
            try:
                self._cells.handle(message)
            except Exception as error:  # A kernel can send anything.
                if not self._has_failed:
                    reason = f"a {message.type:.40} message could not be read ({error!r:.80})"
                    self._channel.event(Gap(reason=reason))
                self._has_failed = True
            if _ends_a_request(message):
                self._stop_if_kernel_records_itself(message)
        self._channel.show_notices()

    def end(self, exit_code: int, *, was_asked_to_shut_down: bool) -> None:
        """The kernel's process has ended, and all of its messages have been handled."""
        if was_asked_to_shut_down:
            self._channel.event(Leaving(how="shutdown"))
        else:
            self._cells.note_death()
            self._channel.event(Leaving(how="collected", code=exit_code))

    def close(self) -> None:
        self._recorder.close()

    def _lose_recorder(self) -> None:
        self.has_lost_recorder = True
        self.close()

    def _stop_if_kernel_records_itself(self, message: KernelMessage) -> None:
        """Look before the first cell, after one that names this package, and else now and then.

        A kernel keeps no outputs of the cell that starts its recording, so this log ends just after
        that cell.
        """
        if self._is_search_due or time.monotonic() - self._searched_at > _OWN_RECORD_SECONDS:
            self._searched_at = time.monotonic()
            if self._own_record.finds_one(made_before=time_of(message)):
                self._channel.barrier(StopLogs(ids=[self._log_id]), settle=True)
                self.kernel_records_itself = True
        self._is_search_due = "consolelog" in str(message.content.get("code"))


def _ends_a_request(message: KernelMessage) -> bool:
    is_idle = message.type == "status" and message.content.get("execution_state") == "idle"
    return is_idle and message.parent.get("msg_type") == "execute_request"
