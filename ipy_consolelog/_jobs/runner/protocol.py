"""What the runner asks of a backend. A backend never writes a job's log or its record."""

import time
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple, Protocol

from ..._journal.options import LogOptions
from ..._journal.origin import Origin
from ..._store.errors import ConsoleLogError
from ..._store.runs.records import Record, Status
from ..requests import Submission


class OutputChunk(NamedTuple):
    stream: str  # "out" or "err".
    data: bytes  # Empty where the stream has ended.


class Marker(NamedTuple):
    """A line of our own in the log. A `gap` also marks the log as incomplete."""

    keyword: str
    reason: str


class JobProgress(NamedTuple):
    status: Status  # PENDING or RUNNING.
    message: str = ""  # What it waits for, say.
    trouble: str = ""  # What keeps us from following it just now.
    is_behind: bool = False  # The log lacks some of what the job had written when we attached.


class JobEnding(NamedTuple):
    status: Status
    exit_code: int | None
    message: str = ""
    cause: str = ""  # What killed it, if anything did: "out of memory".
    memory_mb: int | None = None  # Of what was killed, when last seen.
    ended: float | None = None  # When, if that may have been well before we learned of it.


class JobLost(ConsoleLogError):
    """From `attach` or `read`: we cannot know what the job does. Its log so far is still good."""


class AccessDenied(JobLost):
    """From `attach`, where it is more than absence, so that even a reader of the log is told."""


class Backend(Protocol):
    """One job. The runner calls `prepare` and `start`, or `attach`, and then the rest in turn."""

    name: str
    can_resume: bool  # The output is kept elsewhere, so a later runner can take over.
    # Kept in the record's `backend` as they change, and an `address` in the log. Never a secret.
    notes: dict[str, Any]
    origin: Origin = Origin()  # As far as `prepare` or `attach` has found.
    started: float | None = None  # When a job that `attach` has found began, if it can tell.
    secrets: Set[str] = frozenset()  # To mask, beside those in the environment.
    was_asked_to_exit: bool = False  # `stop` has reached a job that blocks unless it is read.
    has_exited: bool = False  # The job is over, and little of its output is left to read.

    def prepare(self, submission: Submission) -> str:
        """Do what may be slow or refused, before the id is claimed. Returns the job's name."""

    def start(self, submission: Submission) -> int | None:
        """Returns the job's pid, if it runs on this host."""

    def guard_recorder(self, record: Record, log_options: LogOptions, secrets: set[str]) -> str:
        """After `start`, arrange for a new recorder if this one is killed. Names the guard."""
        return ""

    def attach(self, record: Record | None) -> str:
        """Find the job, and make sure that a lost one's output can be read. Returns its name."""

    def state(self) -> JobProgress | JobEnding:
        """Never waits. An `JobEnding` comes only once `read` has given the job's last bytes."""

    def read(self, timeout: float, offsets: Mapping[str, int]) -> Iterable[OutputChunk | Marker]:
        """Wait that long at most for what follows `offsets`, the bytes we have of each stream."""

    def pause(self, timeout: float) -> None:
        """In the place of `read` while the disk is behind: keep up with all but the output."""
        time.sleep(timeout)

    def stop(self) -> None:
        """Begin to stop the job, without waiting. Called once at most."""

    def lingers(self) -> bool:
        """Whether something of an ended job is still there to be read or stopped."""
        return False

    def close(self) -> None:
        """The log has been closed, and no other recorder need take over."""
        return

    def companions(self) -> "Iterable[tuple[str, Backend]]":
        """More jobs for this runner to attach to, with their ids, such as an array's tasks."""
        return ()
