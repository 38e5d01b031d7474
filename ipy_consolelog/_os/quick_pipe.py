"""Writes to a pipe in one system call, without releasing the GIL.

`os.write` releases the GIL, but a kernel's own streams don't. With `os.write`, other threads would
break into every `print`, and a busy thread would keep it waiting for milliseconds.
"""

import contextlib
import os
import sys
from time import monotonic

from .devices import enlarge_pipe

# Checking that the program has not closed and reused the descriptor costs as much as a write, so
# one check is trusted for `_TRUSTED_SECONDS`. The descriptor's number is so high that a program
# cannot open enough files to reach it again in that time.
HIGH_DESCRIPTOR = 200
_TRUSTED_SECONDS = 0.00025
_PIPE_BYTES = 1 << 20
_F_GETFL = 3


class QuickPipe:
    """The writing end of a pipe, written through the C library with the GIL kept."""

    def __init__(self, fd: int) -> None:
        """`fd` must be numbered from `HIGH_DESCRIPTOR` up. It is made non-blocking."""
        self._fd = fd
        self._flags: int | None = None
        self._trusted_until = 0.0
        if sys.platform == "win32":
            return
        import fcntl

        # O_APPEND and O_ASYNC have no effect here. They make a set of flags that none of the
        # program's own files has, by which `try_write` recognises the descriptor.
        fcntl.fcntl(fd, fcntl.F_SETFL, os.O_NONBLOCK | os.O_APPEND | os.O_ASYNC)
        enlarge_pipe(fd, _PIPE_BYTES)
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            libc = ctypes.PyDLL(None)
            self._write, self._fcntl = libc.write, libc.fcntl
            self._flags = self._fcntl(fd, _F_GETFL)

    def try_write(self, data: bytes, pieces: list[str] | None = None) -> bool:
        """Write `data`, which must fit one atomic write. On False, `os.write` can tell the reason.

        `pieces` is emptied just as the write is made. So a caller that a signal handler interrupts
        can tell whether the data was written.
        """
        if monotonic() >= self._trusted_until:
            if self._flags is None or self._fcntl(self._fd, _F_GETFL) != self._flags:
                return False
            self._trusted_until = monotonic() + _TRUSTED_SECONDS
        write, size = self._write, len(data)
        if pieces:
            # `del` is used because a signal handler could run after a call to `clear`.
            del pieces[:]
        is_written: bool = write(self._fd, data, size) > 0
        return is_written
