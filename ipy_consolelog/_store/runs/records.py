"""Status records: one small JSON file for each log, replaced whole so that readers need no lock.

Readers ignore keys that they don't know, and every key but `id` has a default. What a record claims
may be out of date, so they load it through `liveness`.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from dataclasses import dataclass, field, fields
from enum import Enum

from ..._os import process
from .. import paths
from ..errors import ConsoleLogError
from ..files import read_whole, write_whole
from ..line_format import FORMAT
from . import validation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HEARTBEAT_SECONDS = 10.0
RECORDING_STOPPED = "Recording was stopped."  # The message of a session that went on unrecorded.


class Status(str, Enum):
    """The state of a job or session. `LOST` means that we cannot know."""

    PENDING = "PENDING"
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    STOPPED = "STOPPED"
    LOST = "LOST"

    def __str__(self) -> str:
        return self.name


@dataclass
class Record:
    """What is known about one log. Times are seconds since the epoch."""

    id: str
    format: int = FORMAT
    type: str = "session"  # Or "job".
    runner: str = ""  # "kernel", "terminal", "script" or "command"; for a job, its backend.
    name: str = ""  # The notebook, script or command, unless it `is_named`.
    is_named: bool = False  # Its submitter gave it a name.
    command: list[str] | None = None  # Its words, masked.
    cwd: str | None = None
    python: str | None = None  # The interpreter's path.
    git_commit: str | None = None
    rank: int | None = None
    launch: str | None = None  # What the ranks of one torchrun or srun share.
    submitted_by: str | None = None  # The id of the session that submitted this job.
    path: str = ""  # The log's first part, which may not exist yet.
    status: Status = Status.PENDING
    message: str = ""  # One line: what it waits for, what is wrong, or why it ended.
    exit_code: int | None = None  # Negative for a signal.
    created: float = field(default_factory=time.time)
    ended: float | None = None
    last_output: float | None = None
    heartbeat: float = field(default_factory=time.time)
    host: str = field(default_factory=process.hostname)
    pid: int | None = None
    process: str = ""  # `process.identify` of the session or job.
    recorder_pid: int | None = None
    recorder: str = ""  # `process.identify` of the recorder.
    guard: str = ""  # `process.identify` of what restarts the recorder of a session or local job.
    kernel_id: str | None = None
    cell: dict[str, Any] | None = None  # The running cell: n, id, started.
    death: dict[str, Any] | None = None  # The fields of the `died` line.
    error: str | None = None  # The exception that ended it, or failed its last cell.
    losses: list[str] = field(default_factory=list)  # A sentence for each cause of lost lines.
    unwritten: str = ""  # Why its latest lines are not on disk, if they are not.
    unwritten_outputs: str = ""  # Likewise for a kernel's kept outputs.
    is_draining: bool = False  # It has ended, and its last lines may yet reach the disk.
    written: int | None = None  # The log has at least this many bytes. Older records don't say.
    size_limit: int | None = None  # The bytes past which the log gives up parts, by default.
    cpu_limit: int | None = None  # In seconds, once the recorder is about to reach it.
    live: list[dict[str, Any]] = field(default_factory=list)  # Unfinished lines: kind, text, time.
    backend: dict[str, Any] = field(default_factory=dict)  # The job backend's own; never a secret.

    @property
    def finished(self) -> bool:
        return self.status not in (Status.PENDING, Status.RUNNING) and not self.is_draining

    @property
    def has_outcome(self) -> bool:
        """Whether its recorder saw it end, and so holds no line back. `LOST` may be revised."""
        return self.finished and self.status is not Status.LOST

    @property
    def began(self) -> float | None:
        """When it left a cluster's queue. None if it has not, or if we cannot tell."""
        began: float | None = self.backend.get("began", self.created)
        return began

    @property
    def is_orphan(self) -> bool:
        """Whether its recorder has died, and a new one needs nothing of the user to carry on."""
        return self.runner == "slurm" and self.status is Status.LOST and self.ended is None

    @property
    def last_alive(self) -> float:
        return float(max(self.created, self.ended or self.heartbeat, self.last_output or 0))

    @property
    def is_damaged(self) -> bool:
        """Whether it only stands in for a file that cannot be read."""
        return self.type == "unknown"

    def __post_init__(self) -> None:
        self.status = Status(self.status)  # JSON gives it as text.


_TYPES = {each.name: str(each.type) for each in fields(Record)}


def save(record: Record, *, exclusive: bool = False) -> None:
    """Store a record. With `exclusive`, raise FileExistsError if its id is taken."""
    path, data = paths.record_path(record.id), json.dumps(vars(record)).encode()
    paths.make_private_folder(paths.records_folder())
    write_whole(path, data, exclusive=exclusive)


def save_in_place(record: Record) -> None:
    """For a full disk, which has no room for a new file. The old one's block holds this much."""
    data = json.dumps(vars(record) | {"live": []}).encode()
    with open(paths.record_path(record.id), "r+b", buffering=0) as file:
        file.write(data.ljust(os.fstat(file.fileno()).st_size))


def load_stored(log_id: str) -> Record | None:
    """The record as it was written, or None if there is none."""
    path = paths.record_path(log_id)
    try:
        with contextlib.suppress(ValueError):  # It may have been caught being saved in place.
            return _read(path, log_id)
        return _read(path, log_id)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, AttributeError, KeyError) as error:
        raise ConsoleLogError(
            f"Cannot read the status record {path} ({error}). Open the log by its path instead."
        ) from None


def _read(path: str, log_id: str) -> Record:
    stored = {key: value for key, value in json.loads(read_whole(path)).items() if key in _TYPES}
    validation.check(stored, _TYPES, log_id)
    return Record(**stored)
