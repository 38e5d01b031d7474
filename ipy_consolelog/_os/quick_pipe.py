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
    """The writing end of a pipe, written through the C library with the GIL kept.

    `c_write` may be called on `fd` until `trusted_until`, or after `is_still_ours` has said so.
    """

    def __init__(self, fd: int) -> None:
        """`fd` must be numbered from `HIGH_DESCRIPTOR` up. It is made non-blocking."""
        self.fd = fd
        self.trusted_until = 0.0
        self._flags: int | None = None
        if sys.platform == "win32":
            return
        import fcntl

        # O_APPEND and O_ASYNC have no effect here. They make a set of flags that none of the
        # program's own files has, by which `is_still_ours` recognises the descriptor.
        fcntl.fcntl(fd, fcntl.F_SETFL, os.O_NONBLOCK | os.O_APPEND | os.O_ASYNC)
        enlarge_pipe(fd, _PIPE_BYTES)
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            libc = ctypes.PyDLL(None)
            self.c_write, self._fcntl = libc.write, libc.fcntl
            self._flags = self._fcntl(fd, _F_GETFL)

    def is_still_ours(self) -> bool:
        """Check that the descriptor is still the pipe's, and if so trust it for a while."""
        if self._flags is None or self._fcntl(self.fd, _F_GETFL) != self._flags:
            return False
        self.trusted_until = monotonic() + _TRUSTED_SECONDS
        return True

    def try_write(self, data: bytes) -> bool:
        """Write `data`, which must fit one atomic write. On False, `os.write` can tell why."""
        is_ours = monotonic() < self.trusted_until or self.is_still_ours()
        return is_ours and self.c_write(self.fd, data, len(data)) > 0
