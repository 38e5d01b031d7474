"""A local job that had to wait: it is started when its turn comes, or ends without having run."""

import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass

from ..._journal.options import LogOptions
from ..._journal.origin import Origin
from ..._os import process
from ..._store.errors import ConsoleLogError
from ..._store.runs import records
from ..._store.runs.records import Record, Status
from ..notes import BEGAN
from ..requests import Submission
from ..runner.protocol import Backend, JobEnding, JobProgress, OutputChunk
from ..runner.recording import JobRecording
from .waiting import QueuePlace


@dataclass
class QueuedJob:
    """Waits for a slot, and then starts and records the job."""

    backend: Backend
    place: QueuePlace
    submission: Submission
    record: Record
    log_options: LogOptions
    secrets: set[str]
    wake_command: list[str] | None  # See `QueuePlace.wait`.

    def run(self) -> None:
        if self.place.wait(self.wake_command):
            self._start()
        else:
            self._end(JobEnding(Status.STOPPED, None, "It never started."))

    def _start(self) -> None:
        record, ticket = self.record, self.place.ticket
        self.backend.notes[BEGAN] = record.backend[BEGAN] = time.time()
        record.recorder, record.recorder_pid = ticket.recorder, ticket.recorder_pid
        record.message, record.heartbeat = "", time.time()
        with contextlib.suppress(OSError):  # After a kill, nobody must say that it never started.
            records.save(record)
        try:
            record.pid = self.backend.start(self.submission)
        except ConsoleLogError as error:
            self._end(JobEnding(Status.FAILED, None, str(error)))
            return
        assert record.pid is not None
        record.process = process.identify(record.pid)
        record.guard = self.backend.guard_recorder(record, self.log_options, self.secrets)
        JobRecording(self.backend, record, self.log_options, self.secrets, {}).run()

    def _end(self, ending: JobEnding) -> None:
        unstarted = UnstartedJob(self.backend.origin, ending)
        JobRecording(unstarted, self.record, self.log_options, self.secrets, {}).run()
        self.backend.close()


class UnstartedJob(Backend):
    """Stands in for the backend of a job that never ran, so that its end is recorded as usual."""

    name = "local"
    can_resume = False

    def __init__(self, origin: Origin, ending: JobEnding) -> None:
        self.notes = {BEGAN: None}
        self.origin = origin.replace(is_past=True)
        # A recording that began with the ending would show the job as running for a moment.
        self._states: list[JobProgress | JobEnding] = [JobProgress(Status.PENDING), ending]

    def state(self) -> JobProgress | JobEnding:
        return self._states.pop(0)

    def prepare(self, submission: Submission) -> str:
        raise NotImplementedError

    def start(self, submission: Submission) -> None:
        raise NotImplementedError

    def attach(self, record: Record | None) -> str:
        raise NotImplementedError

    def read(self, timeout: float, offsets: Mapping[str, int]) -> list[OutputChunk]:
        return []

    def stop(self) -> None:
        return
