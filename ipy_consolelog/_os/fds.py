"""Creates, owns, waits on and passes on this package's own file descriptors.

They are numbered above those that programs and shells count on. A program may also close
descriptors that it doesn't own, as daemons do, and then reuse their numbers. So we check that a
number still refers to the same file before we write to it or close it.
"""

from __future__ import annotations

import os
import select
import sys
import time
from collections.abc import Iterable

from .interruptions import reraise_if_from_handler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# With stdin closed, a new pipe would become descriptor 0, and `sh` reserves the numbers below 10.
_LOWEST = 10


def duplicate(fd: int, lowest: int = _LOWEST) -> int:
    """Copy a descriptor to a number from `lowest` up. Child programs don't inherit the copy."""
    if sys.platform == "win32":
        return os.dup(fd)
    import fcntl

    return fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, min(lowest, os.sysconf("SC_OPEN_MAX") // 2))


def move_up(fd: int) -> int:
    """Move a descriptor out of the low numbers, and return its new number."""
    try:
        return duplicate(fd)
    finally:
        os.close(fd)


def stop_blocking(pipe: int) -> None:
    if sys.platform != "win32":
        os.set_blocking(pipe, False)


def _pipe() -> tuple[int, int]:
    if sys.platform == "win32":
        from .windows import large_pipe

        return large_pipe()
    return os.pipe()


def _inode(fd: int) -> tuple[int, int] | None:
    try:
        info = os.fstat(fd)
    except OSError as error:
        reraise_if_from_handler(error)
        return None
    return info.st_dev, info.st_ino


class OwnedDescriptors:
    """Descriptors that are closed together, except any whose number the program has reused."""

    def __init__(self) -> None:
        self._inodes: dict[int, tuple[int, int] | None] = {}

    def add(self, fd: int) -> int:
        self._inodes[fd] = _inode(fd)
        return fd

    def pipe(
        self, writer: OwnedDescriptors | None = None, lowest: int = _LOWEST
    ) -> tuple[int, int]:
        """Make a pipe, and return its reading and writing ends.

        This set owns the reading end. The writing end is numbered from `lowest`, and is owned by
        `writer` if that is given.
        """
        ends = OwnedDescriptors()
        try:
            reading_end, writing_end = map(ends.add, _pipe())
            reading_end = self.add(duplicate(reading_end))
            return reading_end, (writer or self).add(duplicate(writing_end, lowest))
        finally:
            ends.close()

    def __contains__(self, fd: int) -> bool:
        """Whether `fd` was added, and still refers to the same file."""
        inode = self._inodes.get(fd)
        return inode is not None and inode == _inode(fd)

    def close(self) -> None:
        for fd in list(self._inodes):
            is_owned = fd in self
            if self._inodes.pop(fd, None) and is_owned:
                os.close(fd)


def wait(
    timeout: float, read: Iterable[int] = (), write: Iterable[int] = (), hang_up: Iterable[int] = ()
) -> set[int]:
    """Wait up to `timeout` seconds, and return the descriptors that are ready.

    Those in `read` are ready when they can be read, those in `write` when they can be written, and
    those in `hang_up` when their other end has closed. Unlike `select.select`, this takes
    descriptors of any number, and pipes on Windows.
    """
    if sys.platform == "win32":  # Windows cannot wait on a pipe, so poll until one has input.
        from .windows import has_input

        deadline = time.monotonic() + timeout
        read, write = list(read), list(write)
        while not (ready := {*write, *filter(has_input, read)}) and time.monotonic() < deadline:
            time.sleep(0.005)
        return ready
    if not hasattr(select, "poll"):  # gevent and eventlet remove `select.poll`.
        readable, writable, _ = select.select(list(read), list(write), [], timeout)
        return {*readable, *writable}
    poller = select.poll()
    for fds, events in ((hang_up, 0), (read, select.POLLIN), (write, select.POLLOUT)):
        for fd in fds:
            poller.register(fd, events)
    return {fd for fd, _ in poller.poll(timeout * 1000)}


def wrap_for_worker(fd: int) -> object:
    """Wrap a descriptor for the worker that `multiprocessing` is starting, as it wraps its own.

    Call this while the worker's data is being pickled, and keep `fd` open until the worker has
    started.
    """
    from multiprocessing import context, reduction

    if sys.platform == "win32":
        import msvcrt

        return context.get_spawning_popen().duplicate_for_child(msvcrt.get_osfhandle(fd))
    return reduction.DupFd(fd)


def unwrap_in_worker(wrapped: Any, lowest: int) -> int:
    """In the worker, get the wrapped descriptor. Programs that the worker runs don't inherit it."""
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.open_osfhandle(wrapped, os.O_WRONLY | os.O_NOINHERIT)
    received = wrapped.detach()
    try:
        return duplicate(received, lowest)
    finally:
        os.close(received)
