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
from .lines import FORMAT, parse_marker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HEARTBEAT_SECONDS = 10.0
# Wide enough for clock skew between hosts and for NFS's attribute cache.
_SILENT_SECONDS = 120.0
_LAST_TIME = 1 << 35
_LIVE_TYPES = {"kind": "str", "text": "str", "time": "float | None"}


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
    runner: str = ""  # "kernel", "terminal", "script" or "command"; for a job, "local" or "ray".
    name: str = ""  # The notebook, script or command, unless a job was given a name.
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
    guard: str = ""  # `process.identify` of what restarts a session's recorder.
    kernel_id: str | None = None
    cell: dict[str, Any] | None = None  # The running cell: n, id, started.
    death: dict[str, Any] | None = None  # The fields of the `died` line.
    error: str | None = None  # The exception that ended it, or failed its last cell.
    losses: list[str] = field(default_factory=list)  # A sentence for each cause of lost lines.
    unwritten: str = ""  # Why its latest lines are not on disk, if they are not.
    is_draining: bool = False  # It has ended, and its last lines may yet reach the disk.
    written: int | None = None  # The log has at least this many bytes. Older records don't say.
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
    with open(path, "rb") as file:
        stored = {key: value for key, value in json.load(file).items() if key in _TYPES}
    record = Record(**stored)
    checks = [(key, value, _TYPES[key]) for key, value in stored.items() if key != "status"]
    checks += (("losses", each, "str") for each in record.losses)
    checks += (("command", each, "str") for each in record.command or ())
    for line in record.live:
        checks += (("live", line[key], kind) for key, kind in _LIVE_TYPES.items())
    for key, value, annotation in checks:
        if not _fits(value, annotation) or (key == "id" and value != log_id):
            raise ValueError(f"{key} cannot be {json.dumps(value):.40}")
    return record


def _fits(value: object, annotation: str) -> bool:
    if value is None:
        return annotation.endswith("None")
    if annotation.startswith("float"):  # Each is a time, and must be one that has a date.
        return isinstance(value, int | float) and 0 <= value < _LAST_TIME
    return annotation.startswith(type(value).__name__)


def load(log_id: str) -> Record | None:
    """The record as readers should see it, even if its recorder vanished before the end."""
    record = load_stored(log_id)
    if record is None or record.finished or _is_attended(record):
        return record
    # The recorder may have finished between the read and the check.
    record = load_stored(log_id)
    if record is None or record.finished or _is_attended(record):
        return record
    if record.is_draining:
        return replace(record, is_draining=False)
    if (ended := ended_by_its_log(record)) and ended.has_outcome:
        why = f"Its record in {paths.records_folder()} could not be updated, so its log says this."
        return replace(ended, message=f"{ended.message} {why}".strip())
    message = "Its recorder has gone, so the log may be incomplete and the outcome is unknown."
    if record.cpu_limit:
        message += f" It was about to reach the limit of {record.cpu_limit} s of processor time."
        message += " Raise that with `ulimit -t`."
    return replace(record, status=Status.LOST, message=message)


def ended_by_its_log(record: Record) -> Record | None:
    """The record with the outcome that the log's own last marker gives, if it has one."""
    from .entries import parse_time
    from .reader import Reader

    try:  # Not just the last line: a background child may print after the end.
        entries = Reader(record.path).read_before(None, 200).entries
    except ConsoleLogError:
        return None
    for entry in reversed(entries):
        keyword, said = parse_marker(entry.text) if entry.kind == "log" else ("", {})
        if keyword in ("end", "died"):
            usual = Status.SUCCEEDED if keyword == "end" else Status.FAILED
            code, when = said.get("exit_code", ""), parse_time(entry.time)
            return replace(
                record,
                status=Status.__members__.get(said.get("status", "").upper(), usual),
                message=said.get("reason", ""),
                exit_code=int(code) if code.removeprefix("-").isdecimal() else None,
                ended=when.timestamp() if when else None,
                error=said.get("error"),
                losses=[said["incomplete"]] if "incomplete" in said else record.losses,
                unwritten="",
                cell=None,
            )
    return None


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
    """Every record, newest first. A damaged one is `LOST`, and says what is wrong with it.

    A caller that asks again and again keeps one `settled`, and is spared reading those again.
    """
    known = {} if settled is None else settled.copy()
    found: Settled = {}
    with contextlib.suppress(OSError), os.scandir(paths.records_folder()) as files:
        for file in files:
            log_id, extension = os.path.splitext(file.name)
            if extension != ".json" or not paths.is_id(log_id):
                continue
            try:
                version = (log_id, file.inode(), file.stat().st_mtime_ns)
                record = known.get(version) or load(log_id)
            except OSError:  # It has just been deleted.
                continue
            except ConsoleLogError as error:
                record = Record(log_id, type="unknown", status=Status.LOST, message=str(error))
                record.created, record.host = file.stat().st_mtime, ""
            if record:
                found[version] = record
    if settled is not None:
        settled.clear()
        settled.update({version: each for version, each in found.items() if each.has_outcome})
    return sorted(found.values(), key=lambda record: record.created, reverse=True)
