"""Lets one runner, and only one, carry on where a job's last runner left off.

A runner that gave up has noted how much it copied. One that was killed could not, and folded
lines don't tell, so the log is copied afresh. The earlier copy is kept until the new one is whole.
"""

import atexit
import contextlib
import os
import shutil
from dataclasses import replace

from ..._os.sharing import patiently
from ..._store import liveness, paths, status
from ..._store.completeness import why_cut_short
from ..._store.status import Record, Status
from .. import folder

_OFFSET_KEYS = {"out": "copied_bytes", "err": "copied_err_bytes"}  # In the record's `backend`.


def is_open(job_id: str) -> bool:
    record = liveness.load(job_id)
    return record is None or record.status is Status.LOST


def try_lock(job_id: str) -> bool:
    """Become the job's only writer for the rest of this process's life."""
    from filelock import FileLock, Timeout  # Slow to import, and local jobs need no lock.

    # A soft lock would outlive a runner that died with its host, and bar every later one.
    lock = FileLock(folder.put(job_id, paths.JOB_LOCK), mode=0o600, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
        atexit.register(lock.release)
    except OSError as error:
        return not isinstance(error, Timeout)  # Some file systems have no locks.
    return True


def note_failure(job_id: str, error: Exception) -> None:
    """Let a lost job's record say why it stays so."""
    if is_open(job_id) and try_lock(job_id):
        record = liveness.load(job_id)
        if record is not None and record.status is Status.LOST:
            message = f"The outcome is unknown. {error}"
            message += mention_copy(record)
            status.save(replace(record, message=message, ended=record.ended or record.heartbeat))


def noted(offsets: dict[str, int]) -> dict[str, int]:
    return {key: offsets[stream] for stream, key in _OFFSET_KEYS.items()}


def resume(record: Record) -> dict[str, int]:
    """Ready a lost job's log for more lines. Returns how many bytes of each stream it has."""
    notes = record.backend
    offsets = {stream: notes.pop(key) for stream, key in _OFFSET_KEYS.items() if key in notes}
    parts = [paths.part_path(record.path, part) for part in paths.existing_parts(record.path)]
    if offsets and parts and not why_cut_short(record):
        return offsets
    record.written, record.losses = 0, []
    aside = _earlier_folder(record)
    for part in parts:
        os.makedirs(aside, mode=0o700, exist_ok=True)
        kept = os.path.join(aside, os.path.basename(part))
        if os.path.exists(kept) and os.path.getsize(kept) > os.path.getsize(part):
            patiently(os.unlink, part)
        else:
            patiently(os.replace, part, kept)
    return {}


def drop_earlier_copy(record: Record) -> None:
    with contextlib.suppress(OSError):
        patiently(shutil.rmtree, _earlier_folder(record))


def mention_copy(record: Record) -> str:
    """A sentence to add to a message, if there is an earlier copy."""
    aside = _earlier_folder(record)
    return f" An earlier copy of the log is in {aside}." if os.path.isdir(aside) else ""


def _earlier_folder(record: Record) -> str:
    return os.path.join(paths.job_folder(record.id), paths.JOB_EARLIER_COPY)
