"""Makes a pty that stands in for the real terminal, and forwards keys to it. Linux only."""

import contextlib
import fcntl
import os
import struct
import termios
import time

from . import process

# These are indexes into the list that `termios.tcgetattr` returns.
OUTPUT_FLAGS, LOCAL_FLAGS = 1, 3
# In packet mode, this local flag makes the pty report every change of its modes.
EXTPROC = 0o200000
# Linux's ioctl that opens a pty's other end, and the device number of /dev/tty.
_TIOCGPTPEER = 0x5441
_DEV_TTY = os.makedev(5, 0)
_READER_SEARCH_SECONDS = 0.2


def open_pty_like(terminal: int) -> tuple[int, int]:
    """Open a pty with a terminal's modes and size, and return its reading and writing ends."""
    modes = termios.tcgetattr(terminal)
    # The real terminal turns LF into CR LF, so the pty must not do that as well.
    modes[OUTPUT_FLAGS] &= ~termios.OPOST
    modes[LOCAL_FLAGS] |= EXTPROC
    size = size_of(terminal)
    reading_end, writing_end = os.openpty()
    termios.tcsetattr(writing_end, termios.TCSANOW, modes)
    fcntl.ioctl(reading_end, termios.TIOCSWINSZ, size)
    set_packet_mode(reading_end, on=True)
    return reading_end, writing_end


def set_packet_mode(reading_end: int, *, on: bool) -> None:
    """In packet mode, each read begins with a byte that says whether it is text or an event."""
    fcntl.ioctl(reading_end, termios.TIOCPKT, struct.pack("i", on))


def open_as_dev_tty(pty_path: str) -> int:
    """Open a descriptor that writes to the pty but is named /dev/tty.

    `less` reads keys from the device that descriptor 2 names. In the user's process, this name
    opens the real terminal. The caller must be the leader of a POSIX session.
    """
    pty = os.open(pty_path, os.O_RDWR | os.O_NOCTTY)
    try:
        fcntl.ioctl(pty, termios.TIOCSCTTY, 0)
        try:
            # O_NOFOLLOW only serves to tell copies of this descriptor from a new opening of
            # /dev/tty.
            return os.open("/dev/tty", os.O_RDWR | os.O_NOFOLLOW)
        finally:
            fcntl.ioctl(pty, termios.TIOCNOTTY)
    finally:
        os.close(pty)


def size_of(fd: int) -> bytes:
    """A terminal's size, as the bytes of a `struct winsize`."""
    return fcntl.ioctl(fd, termios.TIOCGWINSZ, bytes(8))


class KeyForwarder:
    """Passes keys to the rare program that reads them from its stderr, as `more` and `vim -` do.

    Such a program's stderr is the recorder's pty, where no key would otherwise arrive. Keys are
    taken from the real terminal only on evidence that such a program is waiting, since any other
    program would lose them. They are never logged.
    """

    def __init__(self, pty: int, terminal: int) -> None:
        """`terminal` is a non-blocking descriptor for the real terminal."""
        self._pty = pty
        self._terminal = terminal
        self._last_search = 0.0
        self._reader_pid: int | None = None

    def forward(self, foreground_group: int, *, modes_are_set: bool) -> None:
        """Copy waiting keys to the pty, if a program is reading from it.

        `modes_are_set` says that a program has changed the pty's modes, as one that polls for keys
        does first.
        """
        if self._has_blocked_reader() or (
            modes_are_set and self._has_polling_reader(foreground_group)
        ):
            with contextlib.suppress(BlockingIOError):
                os.write(self._pty, os.read(self._terminal, 4096))

    @property
    def has_keys(self) -> bool:
        return fcntl.ioctl(self._terminal, termios.FIONREAD, bytes(4)) != bytes(4)

    def _has_blocked_reader(self) -> bool:
        """Whether a program is blocked in a read of the pty.

        Readers of a terminal take turns, so even a read of no bytes fails while another waits.
        """
        peer = fcntl.ioctl(self._pty, _TIOCGPTPEER, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            os.read(peer, 0)
        except BlockingIOError:
            return True
        finally:
            os.close(peer)
        return False

    def _has_polling_reader(self, group: int) -> bool:
        """Whether the group has a program that polls its stderr for keys, going by /proc."""
        if self._reader_pid and _takes_keys_from_stderr(self._reader_pid, group):
            return True
        if time.monotonic() - self._last_search < _READER_SEARCH_SECONDS:
            return False
        self._last_search = time.monotonic()
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        self._reader_pid = next((pid for pid in pids if _takes_keys_from_stderr(pid, group)), None)
        return self._reader_pid is not None


def _takes_keys_from_stderr(pid: int, group: int) -> bool:
    """Whether a process of that group has made stderr its stdin, or is `more` reading a pipe."""
    fields = process.stat_fields(pid)
    if not fields or int(fields[process.GROUP]) != group:
        return False
    try:
        stdin, stderr = (os.stat(f"/proc/{pid}/fd/{fd}") for fd in (0, 2))
        if stdin.st_rdev == stderr.st_rdev == _DEV_TTY:
            # A new opening of /dev/tty is the real terminal. A copy of stderr has the unusual flag
            # that `open_as_dev_tty` gave it.
            return _open_flags(pid, 0) == _open_flags(pid, 2)
        return not stdin.st_rdev and os.readlink(f"/proc/{pid}/exe").endswith("/more")
    except OSError:
        return False


def _open_flags(pid: int, fd: int) -> str:
    with open(f"/proc/{pid}/fdinfo/{fd}", encoding="ascii") as info:
        return next(line for line in info if line.startswith("flags"))
