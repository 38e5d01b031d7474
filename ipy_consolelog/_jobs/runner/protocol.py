"""The half of a backend that runs in the runner, and the values that it gives the runner.

A backend never writes a job's log or its record.
"""

import time
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple, Protocol

from ..._journal.options import LogOptions
from ..._journal.origin import Origin
from ..._store.errors import ConsoleLogError
from ..._store.runs.records import Record, Status
from ..requests import Submission


class OutputChunk(NamedTuple):
    """The next bytes that a job has printed on one stream."""

    stream: str  # "out" or "err".
    data: bytes  # Empty bytes mean that the stream has ended.


class Marker(NamedTuple):
    """A marker line to put in the log. The keyword `gap` also makes the log incomplete."""

    keyword: str
    reason: str


class JobProgress(NamedTuple):
    """The state of a job that has not ended."""

    status: Status  # PENDING or RUNNING.
    message: str = ""  # A sentence for the user, such as what the job waits for.
    trouble: str = ""  # Why the job cannot be followed just now. It is shown instead of `message`.
    # The log still lacks some of what the job printed before the runner attached.
    is_behind: bool = False


class JobEnding(NamedTuple):
    """How a job ended."""

    status: Status
    exit_code: int | None
    message: str = ""
    cause: str = ""  # What killed the job, if anything did, such as "out of memory".
    memory_mb: int | None = None  # The memory that the killed process was last seen using.
    ended: float | None = None  # The end time, if it may be well before the runner learned of it.


class JobLost(ConsoleLogError):
    """The job's state cannot be known. `attach` and `read` raise this, and the log so far stays."""


class AccessDenied(JobLost):
    """Raised by `attach` when the cluster answers, but refuses or has another job of that id.

    Unlike a plain `JobLost`, this error reaches even a user who only wants to read the log.
    """


class Runnable(Protocol):
    """Anything that looks after one job until its end, such as a `JobRecording`."""

    def run(self) -> None: ...


class Backend(Protocol):
    """One job, as the runner sees it.

    The runner calls `prepare`, `enqueue` and `start` for a new job, or `attach` for an existing
    one. It then calls `state` and `read` in turn until `state` gives a `JobEnding`.
    """

    name: str  # As in the backend's `BackendEntry`.
    can_resume: bool  # The output is kept elsewhere, so a later runner can take over.
    # The notes are stored in the record's `backend` whenever they change, so they must contain no
    # secret. An "address" among them also goes in the log's first line.
    notes: dict[str, Any]
    origin: Origin = Origin()  # What the job runs, as far as `prepare` or `attach` can tell.
    started: float | None = None  # When an attached job began, if `attach` can tell.
    secrets: Set[str] = frozenset()  # Values to mask, in addition to those in the environment.
    # True once `stop` has signalled a job that blocks unless its output is read.
    was_asked_to_exit: bool = False
    has_exited: bool = False  # The job is over, and little of its output is left to read.

    def prepare(self, submission: Submission) -> str:
        """Do what may be slow or refused, before the id is claimed. Returns the job's name."""

    def enqueue(
        self, submission: Submission, record: Record, log_options: LogOptions, secrets: set[str]
    ) -> Runnable | None:
        """If the job cannot be started yet, return what the runner is to run instead."""
        return None

    def start(self, submission: Submission) -> int | None:
        """Start the job. Returns its pid, if it runs on this host."""

    def guard_recorder(self, record: Record, log_options: LogOptions, secrets: set[str]) -> str:
        """After `start`, arrange for a new recorder if this one is killed.

        Returns the identity of the guard process, or "" if there is none.
        """
        return ""

    def attach(self, record: Record | None) -> str:
        """Find an existing job, and return its name. `record` is None if it has no record yet.

        For a lost job, also check that the output can be read, since the runner may now cut its
        log.
        """

    def state(self) -> JobProgress | JobEnding:
        """The job's state, without waiting. It has ended only once `read` has given every byte."""

    def read(self, timeout: float, offsets: Mapping[str, int]) -> Iterable[OutputChunk | Marker]:
        """The job's next output, waiting at most `timeout` seconds.

        `offsets` says how many bytes of each stream the log already has.
        """

    def pause(self, timeout: float) -> None:
        """Called instead of `read` while the disk is behind. Track the job, but read no output."""
        time.sleep(timeout)

    def stop(self) -> None:
        """Begin to stop the job, without waiting. Called once at most."""

    def lingers(self) -> bool:
        """Whether something of an ended job is still there to be read or stopped."""
        return False

    def close(self) -> None:
        """Called once the log has been closed, so that no other recorder need take over."""
        return

    def companions(self) -> "Iterable[tuple[str, Backend]]":
        """More jobs for this runner to attach to, with their ids, such as an array's tasks."""
        return ()
