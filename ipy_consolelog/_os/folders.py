"""Keeps track of a folder through renames, where the system can name an open one."""

import contextlib
import os
import weakref

from .system import IS_LINUX


class Folder:
    def __init__(self, path: str) -> None:
        self._path = path
        self._fd: int | None = None
        if IS_LINUX:
            with contextlib.suppress(OSError):  # It is missing.
                self._fd = os.open(path, os.O_PATH)
                weakref.finalize(self, os.close, self._fd).atexit = False

    def path_now(self) -> str | None:
        """None if it has been deleted, or we cannot tell."""
        if self._fd is None:
            return None
        if not self._is_at(self._path):  # Asked first, so that a link in the path stays a link.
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
