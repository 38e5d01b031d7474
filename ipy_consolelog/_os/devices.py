"""Finds out what a descriptor leads to (a pipe, a terminal, a file or nothing), and sizes pipes."""

import os
import stat
import sys

from .interruptions import ignoring
from .system import IS_LINUX

# Linux's constants: the ioctl that gives a terminal's device number, and the major numbers of ptys.
_TIOCGDEV = 0x80045432
_PTY_MAJORS = range(136, 144)


def why_no_relay(fd: int) -> str | None:
    """Why this system cannot pass a descriptor's text through a recorder. None if it can."""
    if sys.platform == "win32":
        return "Windows"
    return "terminal outside Linux" if not IS_LINUX and os.isatty(fd) else None


def identify(fd: int) -> str:
    """A name for the pipe or terminal behind a descriptor; empty if it is closed."""
    try:
        info = os.fstat(fd)
        name = f"{info.st_dev}:{info.st_ino}"
        if IS_LINUX and os.isatty(fd):
            import fcntl

            # Every terminal opened as /dev/tty has the same inode, so ask for the device too.
            name += f":{fcntl.ioctl(fd, _TIOCGDEV, bytes(4)).hex()}"
    except OSError:
        return ""
    return name


def is_file_or_null(fd: int) -> bool:
    """Whether the descriptor leads to a regular file or the null device, or is closed."""
    try:
        info = os.fstat(fd)
        if not stat.S_ISCHR(info.st_mode):
            return stat.S_ISREG(info.st_mode)
        if sys.platform == "win32":
            os.get_terminal_size(fd)  # NUL counts as a terminal, but only a console has a size.
            return False
        return info.st_rdev == os.stat(os.devnull).st_rdev
    except OSError:
        return True  # A closed descriptor discards output, as the null device does.


def reopen_without_blocking(fd: int) -> int | None:
    """Open a second, non-blocking descriptor for the same pipe or pty. None if that is impossible.

    Setting O_NONBLOCK on `fd` itself would set it for the user's shell too.
    """
    info = os.fstat(fd)
    is_pty = stat.S_ISCHR(info.st_mode) and os.major(info.st_rdev) in _PTY_MAJORS
    if not IS_LINUX or not (is_pty or stat.S_ISFIFO(info.st_mode)):
        return None
    try:
        access = os.O_RDWR if is_pty else os.O_WRONLY
        return os.open(f"/proc/self/fd/{fd}", access | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return None


def pipe_size(fd: int) -> int:
    """The capacity in bytes of a pipe that this package made. Outside Linux it is a lower bound."""
    if IS_LINUX:
        import fcntl

        return fcntl.fcntl(fd, fcntl.F_GETPIPE_SZ)
    return 1 << 20 if sys.platform == "win32" else 1 << 14


def enlarge_pipe(fd: int, size: int) -> None:
    """Raise a pipe's capacity to `size` bytes, if possible.

    Nothing happens outside Linux, past the user's quota, or if `fd` is not a pipe.
    """
    if IS_LINUX:
        import fcntl

        with ignoring(OSError):
            if fcntl.fcntl(fd, fcntl.F_GETPIPE_SZ) < size:
                fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, size)
