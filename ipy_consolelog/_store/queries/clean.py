"""Deletes finished logs. A file is deleted only if its `start` line has that log's id."""

import contextlib
import math
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..._os import process
from ..._os.files import retry_on_sharing_violation
from .. import paths
from ..errors import ConsoleLogError
from ..logs.part import Part
from ..runs import renames
from ..runs.job_kernels import is_shown_by_its_job, kernels_of
from ..runs.records import Record, Status
from . import listing

_RECORDER_EXIT_SECONDS = 3.0


class InUse(ConsoleLogError):
    """The log cannot be deleted, because something may still write to it."""


@dataclass(frozen=True)
class OldLog:
    """A finished log that may be deleted, with its files and their total size in bytes."""

    record: Record
    files: list[str]
    size: int
    kernels: list["OldLog"]  # The kernels that it started. `files` and `size` include theirs.

    def delete(self, delete_backend_files: Callable[[Record], None]) -> None:
        """Delete the log, its kept outputs and its record.

        The record goes last, so that a log that could not be deleted is still listed.
        """
        for kernel in self.kernels:
            kernel.delete(delete_backend_files)
        for path in self.files:
            _delete(path)
        _delete_empty_kernel_folders(self.record)
        for folder_of in (paths.outputs_folder, paths.notifications_folder):
            with contextlib.suppress(FileNotFoundError):
                retry_on_sharing_violation(shutil.rmtree, folder_of(self.record.id))
        if self.record.type == "job":
            delete_backend_files(self.record)
            delete_job_folder(self.record.id)
        _delete(paths.record_path(self.record.id))


def old_log(record: Record, before: float) -> OldLog | None:
    """The log, if it has not changed since `before`. Raises `InUse` if it still may change."""
    if record.status is Status.PENDING:
        raise InUse(f"{record.id} is waiting to start, so it was not deleted. Stop it first.")
    if not record.finished or (record.status is Status.LOST and process.is_running(record.process)):
        raise InUse(f"{record.id} is still running, so it was not deleted. Let it end, or stop it.")
    if record.is_damaged or (record.ended or record.heartbeat) > before:
        return None
    files = _own_files(record)
    # A background child may write on after its session has ended.
    if any(stat.st_mtime > before for stat in files.values()):
        return None
    if _has_child_that_may_print(record):
        raise InUse(f"{record.id} has left a process that may still print, so it was not deleted.")
    # A kernel that has gone on after its job is listed, and deleted, as a run of its own.
    linked = filter(is_shown_by_its_job, kernels_of(record))
    kernels = [old for each in linked if (old := old_log(each, math.inf))]
    return OldLog(
        record,
        [*files, *(path for each in kernels for path in each.files)],
        sum(stat.st_size for stat in files.values()) + sum(each.size for each in kernels),
        kernels,
    )


def forget_kernels(deleted: list[Record]) -> None:
    """Delete the note of where a kernel's notebook has moved, once no log can need it."""
    kernels = {each.kernel_id for each in deleted if each.kernel_id and renames.has(each.kernel_id)}
    kernels -= {each.kernel_id for each in deleted if process.is_running(each.process)}
    if kernels:
        for kernel_id in kernels - {each.kernel_id for each in listing.newest_first()}:
            renames.delete(kernel_id)


def _has_child_that_may_print(record: Record) -> bool:
    """Whether the recorder is still there for a background child that has the run's pipes.

    Any recorder outlives its process by a moment, so this waits briefly for it to exit.
    """
    deadline = time.monotonic() + _RECORDER_EXIT_SECONDS
    while record.pid and process.is_running(record.recorder):
        if process.is_running(record.process):  # Recording was stopped, and the session goes on.
            break
        if time.monotonic() > deadline:
            return True
        time.sleep(0.02)
    return False


def _delete(path: str) -> None:
    retry_on_sharing_violation(Path(path).unlink, missing_ok=True)


def _delete_empty_kernel_folders(record: Record) -> None:
    """Delete the folders that link a kernel to its job, or a job to its kernels."""
    folder = paths.kernels_folder(record.job or record.id)
    with contextlib.suppress(OSError):
        for name in [record.id] if record.job else os.listdir(folder):
            if name == record.id or not os.path.exists(paths.record_path(name)):
                os.rmdir(os.path.join(folder, name))
        os.rmdir(folder)


def delete_job_folder(job_id: str) -> None:
    """Delete a job's folder, unless it contains other files, such as ones that the job saved."""
    folder = paths.job_folder(job_id)
    shutil.rmtree(os.path.join(folder, paths.JOB_EARLIER_COPY), ignore_errors=True)
    for name in (paths.JOB_SOURCE, paths.JOB_STOP_REQUEST, paths.JOB_LOCK):
        _delete(os.path.join(folder, name))
    with contextlib.suppress(OSError):
        os.rmdir(folder)


def _own_files(record: Record) -> dict[str, os.stat_result]:
    """The parts of the log whose `start` line shows that they belong to this record."""
    files = {}
    for number in paths.existing_parts(record.path):
        path = paths.part_path(record.path, number)
        with contextlib.suppress(OSError, ConsoleLogError), Part(path, number) as part:
            if (part.start_fields or {}).get("id") == record.id and not os.path.islink(path):
                files[path] = os.stat(path)
    return files
