"""Records: one small JSON file for each run, replaced atomically so that readers need no lock.

Readers ignore keys that they do not recognise, and every key but `id` has a default. A stored
record is out of date if its recorder has died, so readers load records through `liveness.load`.
docs/log-format.md describes each key.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from enum import Enum

from ..._os import process
from .. import paths
from ..errors import ConsoleLogError
from ..files import read_whole, write_whole
from ..line_format import FORMAT
from ..struct import Struct, field

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HEARTBEAT_SECONDS = 10.0  # A running recorder saves its record at least this often.
BATCH_PAUSE_SECONDS = 2.0  # A batch of cells has ended once no cell has run for this long.
RECORDING_STOPPED = "Recording was stopped."  # The message of a session that went on unrecorded.

_MAX_TIMESTAMP = 1 << 35  # Later times are refused, so that every time can be shown as a date.
_LIVE_LINE_ANNOTATIONS = {"kind": "str", "text": "str", "time": "float | None"}
# The keys that readers need in those fields of a record which are objects.
_OBJECT_ANNOTATIONS = {
    "activity": {"state": "str", "since": "float | None"},
    "batch": {
        "started": "float",
        "ended": "float | None",
        "cells": "int",
        "failed_cells": "int",
        "outcome": "str | None",
        "error_type": "str | None",
        "requests": "list",
    },
}


class Status(str, Enum):
    """The state of a job or session. `LOST` means that its outcome cannot be determined."""

    PENDING = "PENDING"
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    STOPPED = "STOPPED"
    LOST = "LOST"

    def __str__(self) -> str:
        return self.name


class Record(Struct):
    """The status of one run. Times are seconds since the epoch.

    The field names are the keys of the stored JSON, so none can be renamed.
    """

    id: str
    format: int = FORMAT
    type: str = "session"  # Or "job".
    # The kind of run: "kernel", "terminal", "script" or "command", or a job's backend's name. The
    # stored format has this key, although elsewhere a runner is the process that records a job.
    runner: str = ""
    name: str = ""  # The notebook, script or command, unless it `is_named`.
    is_named: bool = False  # Whether the user gave the job its name.
    command: list[str] | None = None  # The command's arguments, masked.
    cwd: str | None = None
    python: str | None = None  # The interpreter's path.
    git_commit: str | None = None
    rank: int | None = None  # The rank of this process in a distributed launch.
    launch: str | None = None  # An id that all ranks of one distributed launch share.
    submitted_by: str | None = None  # The id of the session that submitted this job.
    job: str | None = None  # The id of the job or command that started this kernel.
    # By id, the notebook of each kernel whose lines this job's log has. None if it is unknown.
    kernels: dict[str, str | None] = field(default_factory=dict)
    # The process, such as papermill, that runs the notebook after which this kernel is named.
    client: str | None = None
    path: str = ""  # The log's first part, which may not exist yet.
    status: Status = Status.PENDING
    message: str = ""  # One line: what the run waits for, what is wrong, or why it ended.
    exit_code: int | None = None  # It is negative for a signal.
    created: float = field(default_factory=time.time)
    ended: float | None = None
    last_output: float | None = None
    heartbeat: float = field(default_factory=time.time)  # When the recorder last saved this.
    host: str = field(default_factory=process.hostname)
    pid: int | None = None
    process: str = ""  # `process.identify` of the session or job.
    recorder_pid: int | None = None
    recorder: str = ""  # `process.identify` of the recorder.
    guard: str = ""  # `process.identify` of the guard, which a session or a local job has.
    kernel_id: str | None = None
    kernel_name: str | None = None  # The name of its kernelspec, if the server records it.
    is_recorded_by_server: bool = False
    keeps_outputs: bool = True  # False while a kernel's `record_outputs` is off.
    cell: dict[str, Any] | None = None  # The running cell: n, id, started, first_line.
    activity: dict[str, Any] | None = None  # A kernel's or shell's `activity.Activity`.
    batch: dict[str, Any] | None = None  # Its latest `activity.Batch` of cells.
    last_line: str | None = None  # The last line shown, by the latest cell if the run has cells.
    death: dict[str, Any] | None = None  # The fields of the `died` marker.
    error: str | None = None  # The exception that ended the run, or failed its last cell.
    losses: list[str] = field(default_factory=list)  # A sentence for each cause of lost lines.
    unwritten: str = ""  # Why the latest lines are not on disk, if they are not.
    unwritten_outputs: str = ""  # Why the latest kept outputs are not on disk, if they are not.
    is_draining: bool = False  # The run has ended, but its last lines are still being written.
    written: int | None = None  # The log has at least this many bytes. Older records don't say.
    size_limit: int | None = None  # The default size in bytes past which parts are deleted.
    cpu_limit: int | None = None  # The recorder's CPU limit in seconds, once that is near.
    live: list[dict[str, Any]] = field(default_factory=list)  # Unfinished lines: kind, text, time.
    can_notify: bool = False  # Whether the recorder has a URL and Apprise. No URL is ever stored.
    notify_after: float | None = None  # Work that takes this long is notified without a request.
    backend: dict[str, Any] = field(default_factory=dict)  # The backend's notes. No secrets.

    @property
    def finished(self) -> bool:
        """Whether the run is over, and nothing is left to write to its log."""
        return self.status not in (Status.PENDING, Status.RUNNING) and not self.is_draining

    @property
    def has_outcome(self) -> bool:
        """Whether the recorder saw the run end and wrote every line. `LOST` can still change."""
        return self.finished and self.status is not Status.LOST

    @property
    def began(self) -> float | None:
        """When the run left a cluster's queue. None if it has not, or if the time is unknown."""
        began: float | None = self.backend.get("began", self.created)
        return began

    @property
    def last_alive(self) -> float:
        """The latest time at which the run showed any sign of life."""
        return float(max(self.created, self.ended or self.heartbeat, self.last_output or 0))

    @property
    def is_damaged(self) -> bool:
        """Whether this is only a placeholder for a record whose file cannot be read."""
        return self.type == "unknown"

    def __post_init__(self) -> None:
        self.status = Status(self.status)  # The stored JSON has the status as a string.


_ANNOTATIONS = Record.__annotations__


def save(record: Record, *, exclusive: bool = False) -> None:
    """Store a record. With `exclusive`, raise FileExistsError if its id is taken."""
    path, data = paths.record_path(record.id), json.dumps(vars(record)).encode()
    paths.make_private_folder(paths.records_folder())
    write_whole(path, data, exclusive=exclusive)


def save_in_place(record: Record) -> None:
    """Overwrite the stored record, for when there is no disk space for a new file.

    Without its unfinished lines, the record fits in the disk block that the old one occupies.
    """
    data = json.dumps(vars(record) | {"live": []}).encode()
    with open(paths.record_path(record.id), "r+b", buffering=0) as file:
        file.write(data.ljust(os.fstat(file.fileno()).st_size))


def load_stored(log_id: str) -> Record | None:
    """The record exactly as it was stored, or None if there is none."""
    path = paths.record_path(log_id)
    try:
        # A read can overlap a `save_in_place` and get invalid JSON, so it is tried twice.
        with contextlib.suppress(ValueError):
            return _read(path, log_id)
        return _read(path, log_id)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, AttributeError, KeyError) as error:
        raise ConsoleLogError(
            f"Cannot read the status record {path} ({error}). Open the log by its path instead."
        ) from None


def _read(path: str, log_id: str) -> Record:
    everything = json.loads(read_whole(path))
    stored = {key: value for key, value in everything.items() if key in _ANNOTATIONS}
    _check_values(stored, log_id)
    return Record(**stored)


def _check_values(stored: dict[str, Any], log_id: str) -> None:
    """Raise ValueError, TypeError or KeyError for a damaged record, before a reader fails on it."""
    checks = [(key, value, _ANNOTATIONS[key]) for key, value in stored.items() if key != "status"]
    checks += (("losses", each, "str") for each in stored.get("losses", ()))
    checks += (("command", each, "str") for each in stored.get("command") or ())
    checks += (("kernels", each, "str | None") for each in stored.get("kernels", {}).values())
    for line in stored.get("live", ()):
        checks += (("live", line[key], each) for key, each in _LIVE_LINE_ANNOTATIONS.items())
    for name, keys in _OBJECT_ANNOTATIONS.items():
        if stored.get(name) is not None:
            checks += ((name, stored[name][key], each) for key, each in keys.items())
    for key, value, annotation in checks:
        if not _fits_annotation(value, annotation) or (key == "id" and value != log_id):
            raise ValueError(f"{key} cannot be {json.dumps(value):.40}")


def _fits_annotation(value: object, annotation: str) -> bool:
    if value is None:
        return annotation.endswith("None")
    if annotation.startswith("float"):  # Every float in a record is a timestamp.
        return isinstance(value, int | float) and 0 <= value < _MAX_TIMESTAMP
    return annotation.startswith(type(value).__name__)
