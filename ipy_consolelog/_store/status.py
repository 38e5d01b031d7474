"""Status records: one small JSON file for each log, replaced whole so that readers need no lock.

Readers ignore keys that they don't know, and every key but `id` has a default.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from dataclasses import dataclass, field, fields, replace
from enum import Enum

from .._os import process
from . import paths
from .errors import ConsoleLogError
from .files import write_whole
from .lines import FORMAT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HEARTBEAT_SECONDS = 10.0
# Wide enough for clock skew between hosts and for NFS's attribute cache.
_SILENT_SECONDS = 120.0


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
    runner: str = ""  # "kernel", "terminal" or "script"; for a job, "local" or "ray".
    name: str = ""  # The notebook, script or command.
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
    guard: str = ""  # `process.identify` of what restarts a session's recorder.
    kernel_id: str | None = None
    cell: dict[str, Any] | None = None  # The running cell: n, id, started.
    death: dict[str, Any] | None = None  # The fields of the `died` line.
    live: list[dict[str, Any]] = field(default_factory=list)  # Unfinished lines: kind, text, time.
    backend: dict[str, Any] = field(default_factory=dict)  # The job backend's own; never a secret.

    @property
    def finished(self) -> bool:
        return self.status not in (Status.PENDING, Status.RUNNING)

    @property
    def has_outcome(self) -> bool:
        """Whether its recorder saw it end, and so wrote out every line. `LOST` may be revised."""
        return self.finished and self.status is not Status.LOST

    def __post_init__(self) -> None:
        self.status = Status(self.status)  # JSON gives it as text.


_KEYS = {each.name for each in fields(Record)}


def save(record: Record, *, exclusive: bool = False) -> None:
    """Store a record. With `exclusive`, raise FileExistsError if its id is taken."""
    paths.make_private_folder(paths.records_folder())
    data = json.dumps(vars(record)).encode()
    write_whole(paths.record_path(record.id), data, exclusive=exclusive)


def load_stored(log_id: str) -> Record | None:
    """The record as it was written, or None if there is none."""
    path = paths.record_path(log_id)
    try:
        with open(path, "rb") as file:
            return Record(**{key: value for key, value in json.load(file).items() if key in _KEYS})
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise ConsoleLogError(
            f"Cannot read the status record {path} ({error}). Open the log by its path instead."
        ) from None


def load(log_id: str) -> Record | None:
    """The record as readers should see it: `LOST` if its recorder vanished before the end."""
    record = load_stored(log_id)
    if record is None or record.finished or _is_attended(record):
        return record
    # The recorder may have finished between the read and the check.
    record = load_stored(log_id)
    if record is None or record.finished or _is_attended(record):
        return record
    return replace(
        record,
        status=Status.LOST,
        message="Its recorder has gone, so the log may be incomplete and the outcome is unknown.",
    )


def _is_attended(record: Record) -> bool:
    running = process.is_running(record.recorder)
    if running is None:
        return time.time() - record.heartbeat < _SILENT_SECONDS
    restarter = record.guard or record.process  # Older sessions restart it themselves.
    if not running and record.type == "session" and process.is_running(restarter):
        # It is replaced at once, and the new one sends a heartbeat.
        return time.time() - record.heartbeat < HEARTBEAT_SECONDS + 5
    return running


Settled = dict[tuple[str, int, int], Record]  # Finished records, by their file's name and version.


def load_all(settled: Settled | None = None) -> list[Record]:
    """Every readable record, newest first.

    A caller that asks again and again keeps one `settled`, and is spared reading those again.
    """
    known = {} if settled is None else settled.copy()
    found: Settled = {}
    with contextlib.suppress(OSError), os.scandir(paths.records_folder()) as files:
        for file in files:
            with contextlib.suppress(OSError, ConsoleLogError):
                log_id, extension = os.path.splitext(file.name)
                version = (log_id, file.inode(), file.stat().st_mtime_ns)
                if extension == ".json" and (record := known.get(version) or load(log_id)):
                    found[version] = record
    if settled is not None:
        settled.clear()
        settled.update({version: each for version, each in found.items() if each.has_outcome})
    return sorted(found.values(), key=lambda record: record.created, reverse=True)
