"""Deletes finished logs. A file goes only if its own `start` line shows that it is that log's."""

import contextlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from .._os import process
from . import listing, paths
from .errors import ConsoleLogError
from .part import Part
from .status import Record, Status


@dataclass(frozen=True)
class OldLog:
    record: Record
    files: list[str]
    size: int

    def delete(self) -> None:
        """The record goes last, so that a log that could not be deleted is still listed."""
        for path in self.files:
            Path(path).unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(paths.outputs_folder(self.record.id))
        if self.record.type == "job":
            _delete_job_folder(paths.job_folder(self.record.id))
        Path(paths.record_path(self.record.id)).unlink(missing_ok=True)


def find_old_logs(before: float) -> list[OldLog]:
    """The finished logs that nothing has touched since `before`, oldest first."""
    found = []
    for record in reversed(listing.load_all()):
        may_still_run = record.status is Status.LOST and process.is_running(record.process)
        is_over = record.finished and not may_still_run and not record.is_damaged
        if not is_over or (record.ended or record.heartbeat) > before:
            continue
        files = _own_files(record)
        # A background child may write on after its session has ended.
        if all(stat.st_mtime <= before for stat in files.values()):
            found.append(OldLog(record, list(files), sum(stat.st_size for stat in files.values())))
    return found


def _delete_job_folder(folder: str) -> None:
    """It stays if it holds anything that is not ours, such as what the job saved there."""
    shutil.rmtree(os.path.join(folder, paths.JOB_EARLIER_COPY), ignore_errors=True)
    for name in (paths.JOB_SOURCE, paths.JOB_STOP_REQUEST, paths.JOB_LOCK):
        Path(folder, name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        os.rmdir(folder)


def _own_files(record: Record) -> dict[str, os.stat_result]:
    files = {}
    for number in paths.existing_parts(record.path):
        path = paths.part_path(record.path, number)
        with contextlib.suppress(OSError, ConsoleLogError), Part(path, number) as part:
            if (part.start_fields or {}).get("id") == record.id and not os.path.islink(path):
                files[path] = os.stat(path)
    return files
