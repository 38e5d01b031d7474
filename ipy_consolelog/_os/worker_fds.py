"""Gives a descriptor to the process that `multiprocessing` is starting, as it gives its own."""

import os
import sys
from typing import Any

from . import fds


def wrap(fd: int) -> object:
    """Wrap a descriptor for the worker that `multiprocessing` is starting, as it wraps its own.

    Call this while the worker's data is being pickled, and keep `fd` open until the worker has
    started.
    """
    from multiprocessing import context, reduction

    if sys.platform == "win32":
        import msvcrt

        return context.get_spawning_popen().duplicate_for_child(msvcrt.get_osfhandle(fd))
    return reduction.DupFd(fd)


def unwrap(wrapped: Any, lowest: int) -> int:
    """In the worker, get the wrapped descriptor. Programs that the worker runs don't inherit it."""
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.open_osfhandle(wrapped, os.O_WRONLY | os.O_NOINHERIT)
    received = wrapped.detach()
    try:
        return fds.duplicate(received, lowest)
    finally:
        os.close(received)
