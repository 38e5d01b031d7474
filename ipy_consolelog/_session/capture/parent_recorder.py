"""Lets a child process tell that its output already leads to its parent's recorder.

An inherited flag would not do: a new tmux pane inherits the variable but not the descriptors.
"""

from __future__ import annotations

import os
import sys

VARIABLE = "IPY_CONSOLELOG_DESCRIPTORS"
_TIOCGDEV = 0x80045432


def identify(fd: int) -> str:
    """A name for the pipe or terminal behind a descriptor; empty if it is closed."""
    try:
        info = os.fstat(fd)
        name = f"{info.st_dev}:{info.st_ino}"
        if sys.platform == "linux" and os.isatty(fd):
            import fcntl

            # Every terminal opened as /dev/tty has the same inode, so ask for the device too.
            name += f":{fcntl.ioctl(fd, _TIOCGDEV, bytes(4)).hex()}"
    except OSError:
        return ""
    return name


def leads_to_recorder(fd: int) -> bool:
    known = os.environ.get(VARIABLE)
    return known is not None and identify(fd) in known.split()
