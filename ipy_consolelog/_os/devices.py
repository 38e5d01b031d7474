"""What is behind a descriptor: a pipe, a terminal, a file or nothing."""

import os
import stat
import sys

from .interruptions import ignoring
from .system import IS_LINUX

_TIOCGDEV = 0x80045432
_PTY_MAJORS = range(136, 144)


def why_no_relay(fd: int) -> str | None:
    """Why this system cannot put a process between a descriptor and what it leads to."""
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
    try:
        info = os.fstat(fd)
        if not stat.S_ISCHR(info.st_mode):
            return stat.S_ISREG(info.st_mode)
        if sys.platform == "win32":
            os.get_terminal_size(fd)  # NUL counts as a terminal, but only a console has a size.
            return False
        return info.st_rdev == os.stat(os.devnull).st_rdev
    except OSError:
        return True  # Closed, which discards output as surely.


def reopen_without_blocking(fd: int) -> int | None:
    """Setting O_NONBLOCK on `fd` itself would set it for the user's shell too."""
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
    """Of one of ours, at least."""
    if IS_LINUX:
        import fcntl

        return fcntl.fcntl(fd, fcntl.F_GETPIPE_SZ)
    return 1 << 20 if sys.platform == "win32" else 1 << 14


def enlarge_pipe(fd: int, size: int) -> None:
    """Nothing happens to anything but a pipe, outside Linux, or past the user's quota."""
    if IS_LINUX:
        import fcntl

        with ignoring(OSError):
            if fcntl.fcntl(fd, fcntl.F_GETPIPE_SZ) < size:
                fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, size)
