"""Locks between runners. Each is held until it is given up or its process ends."""

import atexit
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock

_locks: "dict[str, BaseFileLock]" = {}


def try_lock(path: str) -> bool:
    from filelock import FileLock, Timeout  # Slow to import, and local jobs need no lock.

    # A soft lock would outlive a runner that died with its host, and bar every later one.
    lock = FileLock(path, mode=0o600, fallback_to_soft=False, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        return not isinstance(error, Timeout)  # Some file systems have no locks.
    _locks[path] = lock
    return True


def unlock(path: str) -> None:
    if lock := _locks.pop(path, None):
        lock.release()


@atexit.register
def _unlock_all() -> None:
    for path in list(_locks):
        unlock(path)
