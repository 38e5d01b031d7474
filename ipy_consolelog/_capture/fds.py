"""Opens descriptors of our own, away from the numbers that programs and shells count on."""

from __future__ import annotations

import os
import sys

# With stdin closed, a new pipe would become descriptor 0; `sh` reserves those below 10.
_LOWEST = 10


def duplicate(fd: int) -> int:
    if sys.platform == "win32":
        return os.dup(fd)
    import fcntl

    return fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, _LOWEST)


def move_up(fd: int) -> int:
    try:
        return duplicate(fd)
    finally:
        os.close(fd)


def pipe() -> tuple[int, int]:
    reading_end, writing_end = os.pipe()
    return move_up(reading_end), move_up(writing_end)


class Owned:
    """Descriptors that are closed together, once. Closing a number twice could hit the user's."""

    def __init__(self) -> None:
        self._fds: list[int] = []

    def add(self, fd: int) -> int:
        self._fds.append(fd)
        return fd

    def close(self) -> None:
        while self._fds:
            try:
                os.close(self._fds.pop())
            except OSError:
                continue
