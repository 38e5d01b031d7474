"""Lets exactly one runner carry on where a job's last runner left off.

A runner that gave up has stored how many bytes it copied. If the runner was killed, the log is cut
back to its last checkpoint or, without one, copied again from the start. Whatever is removed in
that way is kept as an "earlier copy" until the job ends.
"""

import contextlib
import os
import shutil

from ..._journal import kernel_copier
from ..._os.files import retry_on_sharing_violation
from ..._store import paths
from ..._store.runs import liveness, records
from ..._store.runs.completeness import why_cut_short
from ..._store.runs.records import Record, Status
from .. import job_files, locking

# These are keys of the record's `backend`. A checkpoint has a `place` in the log, and the `offsets`
# that each stream had reached at that place.
CHECKPOINT = "checkpoint"
_OFFSET_KEYS = {"out": "copied_bytes", "err": "copied_err_bytes"}


def needs_runner(job_id: str) -> bool:
    """Whether the job has no record yet, or is `LOST`."""
    record = liveness.load(job_id)
    return record is None or record.status is Status.LOST


def try_lock(job_id: str) -> bool:
    """Try to become the only runner that writes this job's log and record."""
    return locking.try_lock(job_files.write(job_id, paths.JOB_LOCK))


def unlock(job_id: str) -> None:
    locking.unlock(os.path.join(paths.job_folder(job_id), paths.JOB_LOCK))


def note_failure(job_id: str, error: Exception) -> None:
    """Store in a lost job's record why attaching to the job has failed."""
    if needs_runner(job_id) and try_lock(job_id):
        record = liveness.load(job_id)
        if record is not None and record.status is Status.LOST:
            message = f"The outcome is unknown. {error}"
            message += mention_earlier_copy(record)
            records.save(record.replace(message=message, ended=record.ended or record.heartbeat))
        unlock(job_id)


def offsets_as_notes(offsets: dict[str, int]) -> dict[str, int]:
    """The notes from which `resume` learns how many bytes a runner had copied."""
    return {key: offsets[stream] for stream, key in _OFFSET_KEYS.items()}


def resume(record: Record) -> dict[str, int]:
    """Prepare a lost job's log for more lines. Returns how many bytes of each stream it has."""
    notes = record.backend
    offsets = {stream: notes.pop(key) for stream, key in _OFFSET_KEYS.items() if key in notes}
    parts = paths.existing_parts(record.path)
    if parts and not why_cut_short(record):
        if offsets:
            return offsets
        if CHECKPOINT in notes and _cut_back_to(record, *notes[CHECKPOINT]["place"]):
            return dict(notes[CHECKPOINT]["offsets"])
    notes.pop(CHECKPOINT, None)
    notes.pop(kernel_copier.CURSORS, None)
    record.written, record.losses = 0, []
    _set_aside(record, parts)
    return {}


def _cut_back_to(record: Record, part: int, size: int) -> bool:
    """Cut the log at that size of that part. Returns False if the log does not reach so far."""
    path, parts = paths.part_path(record.path, part), paths.existing_parts(record.path)
    if part not in parts or os.path.getsize(path) < size:
        return False
    _set_aside(record, [each for each in parts if each > part])
    with open(path, "r+b") as log:
        log.seek(size)
        if rest := log.read():
            job_files.write(
                record.id, f"{paths.JOB_EARLIER_COPY}/end-of-{os.path.basename(path)}", rest
            )
            log.truncate(size)
    kept = (paths.part_path(record.path, each) for each in parts if each <= part)
    record.written = sum(map(os.path.getsize, kept))
    return True


def _set_aside(record: Record, parts: list[int]) -> None:
    """Move these parts to the earlier copy. Of two versions of a part, the longer is kept."""
    aside = _earlier_folder(record)
    for part in (paths.part_path(record.path, each) for each in parts):
        os.makedirs(aside, mode=0o700, exist_ok=True)
        kept = os.path.join(aside, os.path.basename(part))
        if os.path.exists(kept) and os.path.getsize(kept) > os.path.getsize(part):
            retry_on_sharing_violation(os.unlink, part)
        else:
            retry_on_sharing_violation(os.replace, part, kept)


def drop_earlier_copy(record: Record) -> None:
    with contextlib.suppress(OSError):
        retry_on_sharing_violation(shutil.rmtree, _earlier_folder(record))


def mention_earlier_copy(record: Record) -> str:
    """A sentence that says where the earlier copy is, or "" if there is none."""
    aside = _earlier_folder(record)
    return f" An earlier copy of the log is in {aside}." if os.path.isdir(aside) else ""


def _earlier_folder(record: Record) -> str:
    return os.path.join(paths.job_folder(record.id), paths.JOB_EARLIER_COPY)
