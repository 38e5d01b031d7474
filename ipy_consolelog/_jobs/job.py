"""`Job`, the public handle for a job on any backend. It reads only the job's record."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

from .._os import process, signals
from .._store import paths
from .._store.errors import ConsoleLogError
from .._store.queries.log import Log
from .._store.queries.viewable import Viewable
from .._store.runs import liveness
from .._store.runs.info import info
from .._store.runs.records import Record, Status
from .._store.runs.titles import rank_tag
from . import backends, job_files, orphans
from .launch import start_runner
from .notes import IS_BEHIND
from .requests import BackendOptions

_POLL_SECONDS = 0.02
_SLOWEST_POLL_SECONDS = 0.25
CATCH_UP_SECONDS = 10.0


class WaitTimeout(ConsoleLogError, TimeoutError):
    """The job had not ended when `Job.wait` ran out of time."""


class Job(Viewable):
    """A submitted job. Get one from `submit` or `get_job`; dropping it leaves the job running."""

    def __init__(self, job_id: str, options: BackendOptions) -> None:
        self._id = job_id
        self._options = options

    @property
    def id(self) -> str:
        return self._id

    @property
    def name(self) -> str:
        """The name that it was given, or else its command."""
        return self._record().name

    @property
    def log(self) -> Log:
        return Log(self._record().path, self._id)

    @property
    def exit_code(self) -> int | None:
        """Negative for a signal. None while the job runs, and where the code is not known."""
        return self._record().exit_code

    def status(self) -> Status:
        return self._record().status

    def info(self) -> dict[str, Any]:
        """What `status --json` gives. Its `incomplete` says why the log lacks something."""
        return info(self._record())

    def wait(self, timeout: float | None = None) -> Status:
        """Return the final status, once the log is complete or the job is `LOST`.

        After `timeout` seconds, raise an error that is both a `ConsoleLogError` and a
        `TimeoutError`. The job runs on.
        """
        if timeout is None and (record := self._record()).status is Status.PENDING:
            backends.of_record(record).client.check_wait(record)
        record = self._wait_for(lambda record: record.finished, timeout)
        if not record.finished:
            raise WaitTimeout(
                f"Job {self._id} is still {record.status} after {timeout:g} s. "
                "Wait again, or stop it."
            )
        return record.status

    def stop(self) -> None:
        """Ask the job to stop, and return without waiting. Harmless once it has ended."""
        if self.status() is Status.LOST:
            start_runner(self._id, self._options, to_stop=True)
        record = self._record()
        # A finished job's runner stays while background children keep its pipes open.
        if not record.finished or process.is_running(record.recorder):
            try:
                job_files.write(self._id, paths.JOB_STOP_REQUEST)
            except ConsoleLogError:
                if not _notify_recorder(record):
                    raise
        elif record.has_outcome and backends.of_record(record).client.has_leftovers(record):
            start_runner(self._id, self._options, to_stop=True)

    def __repr__(self) -> str:
        """It has no status, which would stay in a notebook's output after it had changed."""
        try:
            record = self._record()
        except ConsoleLogError:
            return f"<Job {self._id}>"
        name = record.name if len(record.name) <= 60 else f"{record.name[:59]}…"
        ids = " ".join(filter(None, (self._id, rank_tag(record))))
        return f"<Job {ids}: {name!r}>"

    @property
    def _ipython_display_(self) -> Callable[[], None] | None:
        """IPython calls this, where it is not None, instead of displaying the job's view."""
        return Viewable._display_in_table(self)

    def _catch_up(self, timeout: float | None = CATCH_UP_SECONDS) -> bool:
        """Wait until the log has what the job printed before we attached. False on a timeout."""
        return has_caught_up(self._wait_for(has_caught_up, timeout))

    def _wait_for(self, is_done: Callable[[Record], bool], timeout: float | None) -> Record:
        return wait_for_record(self._id, is_done, timeout)

    def _record(self) -> Record:
        return _load_record(self._id)


def wait_for_record(
    job_id: str, is_done: Callable[[Record], bool], timeout: float | None
) -> Record:
    """Poll a job's record until `is_done` accepts it or time runs out, and return the last one."""
    started = time.monotonic()
    while not is_done(record := _load_record(job_id)):
        waited = time.monotonic() - started
        pause = min(max(_POLL_SECONDS, waited / 100), _SLOWEST_POLL_SECONDS)
        if timeout is not None:
            if waited >= timeout:
                break
            pause = min(pause, timeout - waited)
        time.sleep(pause)
    return record


def _load_record(job_id: str) -> Record:
    """The job's current record. An orphan is first given a new runner."""
    record = liveness.load(job_id)
    if record and backends.is_orphan(record):
        orphans.revive([record])
        record = liveness.load(job_id)
    if record is None:
        raise ConsoleLogError(f"The record of job {job_id} has been deleted.")
    return record


def _notify_recorder(record: Record) -> bool:
    """Ask for a stop by a signal, which needs no disk. Returns whether the signal was sent.

    Only a recorder that has a guard listens for that signal.
    """
    if record.guard and record.recorder_pid and process.is_running(record.recorder):
        with contextlib.suppress(OSError):
            signals.notify(record.recorder_pid)
            return True
    return False


def has_caught_up(record: Record) -> bool:
    """Whether the log has all that the job had printed when its runner attached."""
    return record.finished or not record.backend.get(IS_BEHIND)
