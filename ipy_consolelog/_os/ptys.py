"""Makes a pty that can stand in for a real terminal. Linux only."""

import fcntl
import os
import struct
import termios

OUTPUT_FLAGS, LOCAL_FLAGS = 1, 3
EXTPROC = 0o200000  # With packet mode, makes the pty report every change of its modes.


def open_pty_like(terminal: int) -> tuple[int, int]:
    """A pty's two ends, with a terminal's modes and size."""
    modes = termios.tcgetattr(terminal)
    modes[OUTPUT_FLAGS] &= ~termios.OPOST  # The real terminal turns LF into CR LF, once.
    modes[LOCAL_FLAGS] |= EXTPROC
    size = size_of(terminal)
    reading_end, writing_end = os.openpty()
    termios.tcsetattr(writing_end, termios.TCSANOW, modes)
    fcntl.ioctl(reading_end, termios.TIOCSWINSZ, size)
    set_packet_mode(reading_end, on=True)
    return reading_end, writing_end


def set_packet_mode(reading_end: int, *, on: bool) -> None:
    fcntl.ioctl(reading_end, termios.TIOCPKT, struct.pack("i", on))


def open_as_dev_tty(pty_path: str) -> int:
    """A descriptor that writes to the pty but is named /dev/tty. Needs a session leader.

    `less` reads keys from the device that descriptor 2 names. In the user's process, this name
    opens the real terminal.
    """
    pty = os.open(pty_path, os.O_RDWR | os.O_NOCTTY)
    try:
        fcntl.ioctl(pty, termios.TIOCSCTTY, 0)
        try:
            # The flag does nothing here but tell copies of this from a new opening of /dev/tty.
            return os.open("/dev/tty", os.O_RDWR | os.O_NOFOLLOW)
        finally:
            fcntl.ioctl(pty, termios.TIOCNOTTY)
    finally:
        os.close(pty)


def size_of(fd: int) -> bytes:
    return fcntl.ioctl(fd, termios.TIOCGWINSZ, bytes(8))
