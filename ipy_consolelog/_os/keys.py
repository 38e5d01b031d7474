"""Passes keys to the rare program that reads them from its stderr, as `more` and `vim -` do.

Its stderr is our pty, where no key would ever arrive. Keys are taken only on evidence that such
a program is waiting, since any other would lose them. They are never logged. Linux only.
"""

import contextlib
import fcntl
import os
import termios
import time

from . import process

_TIOCGPTPEER = 0x5441
_DEV_TTY = os.makedev(5, 0)
_SEARCH_SECONDS = 0.2


class KeyForwarder:
    def __init__(self, pty: int, terminal: int) -> None:
        """`terminal` is the real one, and must not block."""
        self._pty = pty
        self._terminal = terminal
        self._searched = 0.0
        self._reader: int | None = None

    def forward(self, foreground_group: int, *, modes_are_set: bool) -> None:
        if self._has_blocked_reader() or (modes_are_set and self._has_poller(foreground_group)):
            with contextlib.suppress(BlockingIOError):
                os.write(self._pty, os.read(self._terminal, 4096))

    @property
    def has_keys(self) -> bool:
        return fcntl.ioctl(self._terminal, termios.FIONREAD, bytes(4)) != bytes(4)

    def _has_blocked_reader(self) -> bool:
        """Readers of a terminal take turns, so even an empty read fails while another waits."""
        peer = fcntl.ioctl(self._pty, _TIOCGPTPEER, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            os.read(peer, 0)
        except BlockingIOError:
            return True
        finally:
            os.close(peer)
        return False

    def _has_poller(self, group: int) -> bool:
        if self._reader and _takes_keys_from_stderr(self._reader, group):
            return True
        if time.monotonic() - self._searched < _SEARCH_SECONDS:
            return False
        self._searched = time.monotonic()
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        self._reader = next((pid for pid in pids if _takes_keys_from_stderr(pid, group)), None)
        return self._reader is not None


def _takes_keys_from_stderr(pid: int, group: int) -> bool:
    """A foreground program that has made stderr its stdin, or `more` reading from a pipe."""
    fields = process.stat_fields(pid)
    if not fields or int(fields[process.GROUP]) != group:
        return False
    try:
        stdin, stderr = (os.stat(f"/proc/{pid}/fd/{fd}") for fd in (0, 2))
        if stdin.st_rdev == stderr.st_rdev == _DEV_TTY:
            # Opened anew, /dev/tty is the real terminal; a copy of stderr has our odd flags.
            return _flags(pid, 0) == _flags(pid, 2)
        return not stdin.st_rdev and os.readlink(f"/proc/{pid}/exe").endswith("/more")
    except OSError:
        return False


def _flags(pid: int, fd: int) -> str:
    with open(f"/proc/{pid}/fdinfo/{fd}", encoding="ascii") as info:
        return next(line for line in info if line.startswith("flags"))
