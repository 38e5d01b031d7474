"""A file lock for a short turn at a shared file. The system releases it if its process dies.

Every local job takes this lock as it starts, and importing filelock would make that a third slower.
"""

import contextlib
import errno
import os
import sys
import time
from collections.abc import Iterator

_WINDOWS_RETRY_SECONDS = 0.005
# Wine gives no error code for a lock that is taken, so any error is retried for this long.
_WINDOWS_PATIENCE_SECONDS = 5.0


@contextlib.contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait for the lock on this file, which is created if need be, and hold it in the block.

    Raises OSError if the file system has no locks.
    """
    fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        _acquire(fd)
        yield
    finally:
        if sys.platform == "win32":  # Windows may be slow to release the lock of a closed file.
            import msvcrt

            with contextlib.suppress(OSError):
                msvcrt.locking(fd, msvcrt.LK_UNLCK, 1)
        os.close(fd)


def _acquire(fd: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        deadline = time.monotonic() + _WINDOWS_PATIENCE_SECONDS
        while True:  # The blocking mode would try only once a second, and give up after ten.
            try:
                msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
                break
            except OSError as error:
                if error.errno != errno.EACCES and time.monotonic() > deadline:
                    raise
            time.sleep(_WINDOWS_RETRY_SECONDS)
    else:
        import fcntl

        fcntl.flock(fd, fcntl.LOCK_EX)
