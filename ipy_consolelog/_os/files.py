"""File operations that differ by system: sharing violations, access rights and renamed folders."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import sys
import time
from collections.abc import Callable

from .system import IS_LINUX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ParamSpec, TypeVar

    _P = ParamSpec("_P")
    _T = TypeVar("_T")

_SHARING_TIMEOUT_SECONDS = 2.0 if sys.platform == "win32" else 0.0
_SHARING_RETRY_SECONDS = 0.005
_ACL_ATTRIBUTE = "system.posix_acl_access"


def retry_on_sharing_violation(action: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Call `action`, and on Windows retry it for a short while if it raises PermissionError.

    Windows neither replaces nor deletes a file that is open, nor opens one that is being replaced.
    Our readers keep a file open only for a moment, as virus scanners do, so retrying is enough.
    """
    deadline = time.monotonic() + _SHARING_TIMEOUT_SECONDS
    while True:
        try:
            return action(*args, **kwargs)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(_SHARING_RETRY_SECONDS)


def copy_access(old: str, new: str) -> bool:
    """Give `new` the owner, mode, ACL and extended attributes of `old`. False if that fails."""
    if sys.platform != "linux":  # Python can read an ACL only on Linux.
        return False
    info = os.stat(old)
    try:
        attributes = _extended_attributes(old)
        # The new file may have inherited an ACL from its folder.
        for name in _extended_attributes(new).keys() - attributes.keys():
            os.removexattr(new, name)
        for name, value in attributes.items() - _extended_attributes(new).items():
            os.setxattr(new, name, value)
        os.chown(new, info.st_uid, info.st_gid)
        os.chmod(new, stat.S_IMODE(info.st_mode))
    except OSError:
        return False
    return True


def group_and_acl(path: str) -> tuple[int, bytes | None]:
    """A file's group id, and its ACL if it has one that Python can read."""
    return os.stat(path).st_gid, _extended_attributes(path).get(_ACL_ATTRIBUTE)


def _extended_attributes(path: str) -> dict[str, bytes]:
    if sys.platform != "linux":
        return {}
    try:
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}


class TrackedFolder:
    """A folder that is kept open, so that it can be found after a rename. Linux only."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._fd: int | None = None
        if IS_LINUX:
            import weakref  # Most importers of this module never need it.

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
