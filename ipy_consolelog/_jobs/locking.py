"""File locks between runners. A lock lasts until `unlock`, or until its process ends."""

import atexit
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock

_locks: "dict[str, BaseFileLock]" = {}


def try_lock(path: str) -> bool:
    """Take the lock without waiting. Returns False only if another process has it."""
    # filelock is slow to import, and local jobs need no lock.
    from filelock import FileLock, Timeout

    # A soft lock would outlive a runner that died with its host, and block every later runner.
    lock = FileLock(path, mode=0o600, fallback_to_soft=False, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        # On a file system that has no locks, every caller may go ahead.
        return not isinstance(error, Timeout)
    _locks[path] = lock
    return True


def unlock(path: str) -> None:
    if lock := _locks.pop(path, None):
        lock.release()


@atexit.register
def _unlock_all() -> None:
    for path in list(_locks):
        unlock(path)
