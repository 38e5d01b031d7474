"""Writes to a pipe of ours in one system call, without letting go of the GIL.

`os.write` lets go. In a kernel, whose own streams don't, other threads would then break into every
`print`, and a busy one would keep it waiting for milliseconds.
"""

import contextlib
import os
import sys
from time import monotonic

from .devices import enlarge_pipe

# Checking that the descriptor is still ours costs as much as a write. So it has a number that a
# program cannot close and reach again, by opening files, in the time for which a check is trusted.
FAR_DESCRIPTOR = 200
_TRUSTED_SECONDS = 0.00025
_PIPE_BYTES = 1 << 20
_F_GETFL = 3


class QuickPipe:
    def __init__(self, fd: int) -> None:
        """`fd` is a writing end, numbered from `FAR_DESCRIPTOR`. It stops blocking."""
        self._fd = fd
        self._flags: int | None = None
        self._trusted_until = 0.0
        if sys.platform == "win32":
            return
        import fcntl

        # The last two do nothing here. They make a set of flags that no program's own file has.
        fcntl.fcntl(fd, fcntl.F_SETFL, os.O_NONBLOCK | os.O_APPEND | os.O_ASYNC)
        enlarge_pipe(fd, _PIPE_BYTES)
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            libc = ctypes.PyDLL(None)
            self._write, self._fcntl = libc.write, libc.fcntl
            self._flags = self._fcntl(fd, _F_GETFL)

    def try_write(self, data: bytes, pieces: list[str] | None = None) -> bool:
        """`data` must fit one atomic write. If it was not written, `os.write` can tell why.

        `pieces` is emptied as the write is made, which tells a caller that is interrupted.
        """
        if monotonic() >= self._trusted_until:
            if self._flags is None or self._fcntl(self._fd, _F_GETFL) != self._flags:
                return False
            self._trusted_until = monotonic() + _TRUSTED_SECONDS
        write, size = self._write, len(data)
        if pieces:
            del pieces[:]  # Not `clear`: a signal's handler may run after any call.
        is_written: bool = write(self._fd, data, size) > 0
        return is_written
