"""Keeps track of a folder through renames, where the system can name an open one."""

import contextlib
import os
import weakref

from .system import IS_LINUX


class TrackedFolder:
    """A folder that is kept open, so that its path can be found again after a rename. Linux
    only.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._fd: int | None = None
        if IS_LINUX:
            with contextlib.suppress(OSError):  # The folder may not exist yet.
                self._fd = os.open(path, os.O_PATH)
                weakref.finalize(self, os.close, self._fd).atexit = False

    def path_now(self) -> str | None:
        """The folder's current path. None if it has been deleted, or this system cannot tell."""
        if self._fd is None:
            return None
        # The old path is tried first, because /proc would resolve any symbolic link in it.
        if not self._is_at(self._path):
            with contextlib.suppress(OSError):
                self._path = os.readlink(f"/proc/self/fd/{self._fd}")
            return self._path if self._is_at(self._path) else None
        return self._path

    def _is_at(self, path: str) -> bool:
        assert self._fd is not None
        try:
            return os.path.samestat(os.stat(path), os.fstat(self._fd))
        except OSError:
            return False
