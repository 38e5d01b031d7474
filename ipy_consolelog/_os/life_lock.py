"""Shows that a process lives, with no clock: it holds a lock, which the system frees at its death.

All share one empty file, in which each locks a byte of its own. So nothing is left to clear away.
"""

import fcntl
import os

_held: dict[int, int] = {}  # Descriptors by inode. Closing any other for the file would unlock it.


def hold(path: str) -> str:
    """Returns the lock's name, which is empty if none can be had there."""
    place = int.from_bytes(os.urandom(4), "big") >> 2
    try:
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        inode = os.fstat(fd).st_ino
        _held[inode] = fd
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
    except OSError:
        return ""
    return f"{place}:{inode}:{path}"


def is_held(name: str) -> bool | None:
    """By another process. None if we cannot tell, as when the file has been deleted."""
    try:
        place, inode, path = name.split(":", 2)
        if os.stat(path).st_ino != int(inode):
            return None
        if int(inode) in _held:
            return _is_locked(_held[int(inode)], int(place))
        with open(path, "rb", buffering=0) as file:
            return _is_locked(file.fileno(), int(place))
    except (OSError, ValueError, OverflowError):
        return None


def _is_locked(fd: int, place: int) -> bool:
    try:
        fcntl.lockf(fd, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, place)
    except (BlockingIOError, PermissionError):
        return True
    fcntl.lockf(fd, fcntl.LOCK_UN, 1, place)
    return False
