"""Reads a local job's stdout and stderr, and keeps them flowing if every recorder has gone."""

import contextlib
import os
import selectors
import subprocess
import sys

from .daemons import python, spawn
from .fds import wait

_READ_BYTES = 1 << 20  # This is at least a pipe's capacity, so one read empties it.
# The drainer gets the reading ends of the two pipes as its descriptors 1 and 2.
_DRAINER = ["/bin/sh", "-c", "read _; cat <&2 >/dev/null & exec cat <&1 >/dev/null"]
_WINDOWS_DRAINER = """
import os, threading
def drain(fd):
    while os.read(fd, 1 << 16): pass
os.read(0, 1)
threading.Thread(target=drain, args=[1]).start()
drain(2)
"""
if sys.platform == "win32":
    _DRAINER = [*python(stdlib_only=True), "-c", _WINDOWS_DRAINER]


def start_drainer(out: int, err: int) -> subprocess.Popen[bytes] | None:
    """Start a process that reads and discards the text in these pipes if this process dies.

    Without a reader, the job's next print would kill the job. The drainer sleeps until its stdin
    gets a line or loses its last writer.
    """
    # The job has started already, and can run without a drainer.
    with contextlib.suppress(OSError):
        return spawn(_DRAINER, stdin=subprocess.PIPE, stdout=out, stderr=err, cwd="/")
    return None


class OutputPipes:
    """The reading ends of a job's stdout and stderr, read in order of arrival where possible.

    `open` contains the descriptors that have not reached their end.
    """

    def __init__(self, out: int, err: int) -> None:
        self._fds = {"out": out, "err": err}
        self._selector = selectors.DefaultSelector()
        self.open = self._selector.get_map()
        for stream, fd in self._fds.items():
            self._selector.register(fd, selectors.EVENT_READ, stream)

    def read(self, timeout: float) -> list[tuple[str, bytes]]:
        """Each ready stream's name and its next bytes, which are empty once it has ended."""
        if sys.platform == "win32":
            # Stderr is polled first and read last, so that a traceback follows earlier stdout.
            keys = list(self.open.values())
            has_input = wait(timeout, [key.fd for key in reversed(keys)])
            ready = [key for key in keys if key.fd in has_input]
        else:  # Unlike `wait`, a selector knows which pipe was written to first.
            ready = [key for key, _ in self._selector.select(timeout)]
        return [self._read(key.data) for key in ready]

    def read_waiting(self, stream: str) -> list[tuple[str, bytes]]:
        """Like `read`, but for one stream and without waiting."""
        fd = self._fds[stream]
        return [self._read(stream)] if fd in self.open and wait(0, [fd]) else []

    def _read(self, stream: str) -> tuple[str, bytes]:
        data = os.read(self._fds[stream], _READ_BYTES)
        if not data:
            self._selector.unregister(self._fds[stream])
        return stream, data
