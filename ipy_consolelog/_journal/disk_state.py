"""Reports in a run's record how its log is faring on disk: written, delayed, moved or lost.

The disk's thread never touches the record. The journal calls `copy_to_record` from its own thread.
"""

import os

from .._store.runs.records import Record
from .disk import LogDisk
from .writer import RotatingWriter

_MAX_LOSSES = 5


def copy_to_record(record: Record, disk: LogDisk, writer: RotatingWriter) -> bool:
    """Bring the record up to date with the disk. True if that changed what readers see."""
    before = _reported_fields(record)
    path = writer.path  # This is read once, since the disk's thread may change it.
    _note_unwritten_lines(record, disk, os.path.dirname(path))
    if path != record.path:
        _note_move(record, path)
    record.written = writer.written
    record.size_limit = writer.size_limit.bytes
    if disk.drop_reason:
        add_loss(record, f"Some lines could not be written: {disk.drop_reason}.")
    if writer.has_vanished:
        add_loss(record, "The log was deleted or emptied while it was being written.")
    for reason in writer.deletion_reasons:
        add_loss(record, f"Older parts were deleted, {reason}.")
    return _reported_fields(record) != before


def add_loss(record: Record, sentence: str) -> None:
    """Add a sentence about missing lines, unless the record has it already or has too many."""
    if sentence not in record.losses and len(record.losses) < _MAX_LOSSES:
        # The list is replaced, not changed, because copies of the record share it.
        record.losses = [*record.losses, sentence]


def _reported_fields(record: Record) -> tuple[object, ...]:
    return record.path, record.written, record.unwritten, record.is_draining, record.losses


def _note_unwritten_lines(record: Record, disk: LogDisk, folder: str) -> None:
    """Say why lines are not on disk yet. Once said, that stands until the backlog is empty."""
    was_behind = bool(record.is_draining or record.unwritten)
    is_still_behind = was_behind and not disk.flush(0)
    reason = disk.trouble
    if not reason and is_still_behind:
        reason = "the disk is not responding"
    record.is_draining = record.is_draining and is_still_behind and not disk.is_overdue
    if reason:
        record.unwritten = f"Its last lines have not been written to {folder}: {reason}."
    else:
        record.unwritten = ""


def _note_move(record: Record, path: str) -> None:
    """Note the log's new path. A notebook that was in the same folder has moved with it."""
    notebook_folder, notebook_name = os.path.split(record.name)
    if record.runner == "kernel" and notebook_folder == os.path.dirname(record.path):
        record.name = os.path.join(os.path.dirname(path), notebook_name)
    record.path = path
