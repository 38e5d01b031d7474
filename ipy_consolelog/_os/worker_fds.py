"""Gives a descriptor to the process that `multiprocessing` is starting, as it gives its own."""

import os
import sys
from typing import Any

from . import fds


def wrap(fd: int) -> object:
    """Call it while the new process's data is pickled, and keep `fd` open until that has begun."""
    from multiprocessing import context, reduction

    if sys.platform == "win32":
        import msvcrt

        return context.get_spawning_popen().duplicate_for_child(msvcrt.get_osfhandle(fd))
    return reduction.DupFd(fd)


def unwrap(wrapped: Any, lowest: int) -> int:
    """In the new process. The programs that it runs don't inherit the descriptor."""
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.open_osfhandle(wrapped, os.O_WRONLY | os.O_NOINHERIT)
    received = wrapped.detach()
    try:
        return fds.duplicate(received, lowest)
    finally:
        os.close(received)
