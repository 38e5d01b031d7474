"""Shows that a process lives, with no clock: it holds a lock, which the system frees at its death.

All share one empty file, in which each locks a byte of its own. So nothing is left to clear away.
"""

import fcntl
import os

# The descriptors of the lock files in which this process has a lock, by inode. They are reused for
# checks, because closing any other descriptor for such a file would release the lock.
_life_lock_fds: dict[int, int] = {}


def _lock_a_byte(path: str) -> str:
    """Lock a random byte of the file. Returns OFFSET:INODE:PATH, or "" if locking fails."""
    offset = int.from_bytes(os.urandom(4), "big") >> 2
    try:
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        inode = os.fstat(fd).st_ino
        _life_lock_fds[inode] = fd
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
    except OSError:
        return ""
    return f"{offset}:{inode}:{path}"


def _is_life_lock_taken(name: str) -> bool | None:
    """Whether another process has this lock. None if we cannot tell, as when the file has gone."""
    try:
        offset, inode, path = name.split(":", 2)
        if os.stat(path).st_ino != int(inode):
            return None
        if int(inode) in _life_lock_fds:
            return _is_byte_locked(_life_lock_fds[int(inode)], int(offset))
        with open(path, "rb", buffering=0) as file:
            return _is_byte_locked(file.fileno(), int(offset))
    except (OSError, ValueError, OverflowError):
        return None


def _is_byte_locked(fd: int, offset: int) -> bool:
    try:
        fcntl.lockf(fd, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, offset)
    except (BlockingIOError, PermissionError):
        return True
    fcntl.lockf(fd, fcntl.LOCK_UN, 1, offset)
    return False
