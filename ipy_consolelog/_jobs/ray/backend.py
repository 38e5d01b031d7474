"""The runner's half of the Ray backend.

HTTP requests overlap on an event loop, which runs only while the runner is inside one of the
backend's methods.
"""

import asyncio
import contextlib
import os
from collections.abc import Iterator, Mapping

from ..._journal.mask import secrets_in
from ..._journal.origin import Origin
from ..._os.programs import words_of
from ..._store.errors import ConsoleLogError
from ..._store.runs.records import Record
from ..requests import Submission
from ..runner.protocol import (
    AccessDenied,
    Backend,
    JobEnding,
    JobLost,
    JobProgress,
    Marker,
    OutputChunk,
)
from ..runner.start import run
from . import access, lookup, sdk
from .cluster import JobInfo
from .connection import Unreachable
from .monitor import JobMonitor
from .options import RayOptions


def main() -> None:
    run(RayOptions, RayBackend)


class RayBackend(Backend):
    """Submits a job to a Ray cluster or finds one there, and reads its log from the dashboard."""

    name = "ray"
    can_resume = True

    def __init__(self, job_id: str, options: RayOptions) -> None:
        self.notes = {}
        self._id = job_id
        self._options = options
        self._loop = asyncio.new_event_loop()
        self._monitor_task: asyncio.Task[tuple[JobInfo, str]] | None = None
        self._unread: list[bytes] = []
        # Where the unread bytes start in Ray's log, which is always delivered from its start.
        self._offset = 0
        self._ending: JobEnding | None = None
        self._job_secrets: set[str] = set()

    @property
    def secrets(self) -> set[str]:  # type: ignore[override]
        """The values to mask. The set grows if the token is rotated."""
        return self._cluster.secrets | self._job_secrets

    def prepare(self, submission: Submission) -> str:
        body = self._options.body
        self._connect(self._options.address or "", True)
        self._cluster.check_options(body)
        uploaded = os.path.expanduser(str(body["runtime_env"].get("working_dir", "")))
        folder = os.path.abspath(uploaded) if os.path.isdir(uploaded) else None
        self.origin = Origin(self._words(submission.command), folder)
        body["runtime_env"] = sdk.package(body["runtime_env"], self._cluster)
        self._job_secrets = secrets_in(body["runtime_env"]["env_vars"])
        return self._cluster.mask_credentials(submission.name)

    def start(self, submission: Submission) -> None:
        self._loop.run_until_complete(self._cluster.submit(self._id, self._options.body))
        # If this first question fails, the monitor asks again and retries for longer.
        with contextlib.suppress(ConsoleLogError):
            if info := self._loop.run_until_complete(self._cluster.job(self._id)):
                self._monitor.update_progress(info)

    def attach(self, record: Record | None) -> str:
        notes = record.backend if record else {}
        address = self._options.address or notes.get("address", "")
        is_recorded_cluster = access.split_address(address)[0] == notes.get("address")
        try:
            self._connect(address, notes.get("verify", True) if is_recorded_cluster else True)
            finding = lookup.find_job(self._cluster, self._id, record)
            info = self._loop.run_until_complete(finding)
        except ConsoleLogError as error:
            if not is_recorded_cluster:
                raise
            is_absent = isinstance(error, Unreachable | lookup.JobNotFound)
            raise (JobLost if is_absent else AccessDenied)(str(error)) from None
        self._monitor.update_progress(info)
        self._monitor.note_backlog(info)
        self.started = info.started
        self._job_secrets = secrets_in(info.variables)
        self.origin = Origin(self._words(info.entrypoint or ""))
        return self._cluster.mask_credentials(info.entrypoint or "")

    def state(self) -> JobProgress | JobEnding:
        return self._ending or self._monitor.progress()

    def read(self, timeout: float, offsets: Mapping[str, int]) -> Iterator[OutputChunk | Marker]:
        self._monitor.may_read_log.set()
        monitor_task = self._run_monitor(timeout)
        chunks, self._unread = self._unread, []
        for chunk in chunks:
            new = chunk[max(0, offsets["out"] - self._offset) :]
            self._offset += len(chunk)
            if new:
                yield OutputChunk("out", new)
        if monitor_task.done():
            info, unreadable = monitor_task.result()
            yield Marker("gap", unreadable) if unreadable else OutputChunk("out", b"")
            if message := self._cluster.failure(info):
                # A job that could not start has no log: Ray gives the cause only here.
                yield OutputChunk("err", self._cluster.mask_credentials(info.message).encode())
            # A job that this runner submitted has its start time from this machine's clock. An end
            # time from Ray's clock would then give a wrong duration.
            ended = info.ended if self.started else None
            self._ending = JobEnding(info.status, info.exit_code, message, ended=ended)

    def pause(self, timeout: float) -> None:
        self._monitor.may_read_log.clear()
        self._run_monitor(timeout)

    def stop(self) -> None:
        self._monitor.is_stopping = True

    def _run_monitor(self, timeout: float) -> asyncio.Task[tuple[JobInfo, str]]:
        """Run the event loop until the timeout, more of the log, or the job's end."""
        if self._monitor_task is None:
            self._monitor_task = self._loop.create_task(self._monitor.run())
            self._monitor_task.add_done_callback(lambda _: self._loop.stop())
        timer = self._loop.call_later(timeout, self._loop.stop)
        self._loop.run_forever()
        timer.cancel()
        return self._monitor_task

    def _connect(self, address: str, default_verify: bool | str) -> None:
        given = self._options
        verify = default_verify if given.verify is None else given.verify
        self._cluster = self._loop.run_until_complete(lookup.connect(address, given, verify))
        self.notes |= {"address": self._cluster.url, "verify": verify, "ray": self._cluster.release}
        self._monitor = JobMonitor(
            self._cluster, self._id, self.notes, given.patience_seconds, self._deliver
        )

    def _words(self, command: str | list[str]) -> list[str]:
        return [self._cluster.mask_credentials(word) for word in words_of(command)]

    def _deliver(self, data: bytes) -> None:
        self._unread.append(data)
        self._loop.stop()
