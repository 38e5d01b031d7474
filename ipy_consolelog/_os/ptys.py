"""Makes a pty that stands in for the real terminal, and forwards keys to it. Linux only."""

import fcntl
import os
import struct
import termios

# These are indexes into the list that `termios.tcgetattr` returns.
OUTPUT_FLAGS, LOCAL_FLAGS = 1, 3
# In packet mode, this local flag makes the pty report every change of its modes.
EXTPROC = 0o200000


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
