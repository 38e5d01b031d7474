"""Lets one recorder, and only one, carry on where a Ray job's last recorder left off.

A recorder that gave up has noted how much it copied. One that was killed could not, and folded
lines don't tell, so the log is copied afresh. The earlier copy is kept until the new one is whole.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import sys

from ..._store import paths
from ..._store.status import Record


def try_lock(job_id: str) -> bool:
    """Become the job's only writer for the rest of this process's life."""
    folder = paths.job_folder(job_id)
    paths.make_private_folder(folder)
    descriptor = os.open(os.path.join(folder, paths.JOB_LOCK), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        return error.errno not in (errno.EAGAIN, errno.EACCES)  # Some file systems have no locks.
    return True


def remove_lock(job_id: str) -> None:
    """Only once the job has ended, when no recorder will want the lock again."""
    with contextlib.suppress(OSError):
        os.unlink(os.path.join(paths.job_folder(job_id), paths.JOB_LOCK))


def resume(record: Record) -> int:
    """Ready a lost job's log for more lines. Returns how many bytes of Ray's log it has."""
    copied = record.backend.pop("copied_bytes", None)
    parts = [paths.part_path(record.path, part) for part in paths.existing_parts(record.path)]
    if copied is not None and parts:
        return int(copied)
    aside = _earlier_folder(record)
    for part in parts:
        os.makedirs(aside, mode=0o700, exist_ok=True)
        kept = os.path.join(aside, os.path.basename(part))
        if os.path.exists(kept) and os.path.getsize(kept) > os.path.getsize(part):
            os.unlink(part)
        else:
            os.replace(part, kept)
    return 0


def drop_earlier_copy(record: Record) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(_earlier_folder(record))


def mention_copy(record: Record) -> str:
    """A sentence to add to a message, if there is an earlier copy."""
    folder = _earlier_folder(record)
    return f" An earlier copy of the log is in {folder}." if os.path.isdir(folder) else ""


def _earlier_folder(record: Record) -> str:
    return os.path.join(paths.job_folder(record.id), paths.JOB_EARLIER_COPY)
