"""Reads a child's stdout and stderr, in the order of their arrival as far as pipes tell it."""

import contextlib
import os
import selectors
import subprocess
import sys

from .daemons import spawn
from .detach import python
from .waiting import wait

_READ_BYTES = 1 << 20  # No less than a pipe holds, so one read empties it.
# Should we die, the child's next print would kill it. The keeper sleeps until its stdin, which
# only we hold, is closed, and then keeps the pipes drained.
_KEEPER = ["/bin/sh", "-c", "read _; cat <&2 >/dev/null & exec cat <&1 >/dev/null"]
_WINDOWS_KEEPER = """
import os, threading
def drain(fd):
    while os.read(fd, 1 << 16): pass
os.read(0, 1)
threading.Thread(target=drain, args=[1]).start()
drain(2)
"""
if sys.platform == "win32":
    _KEEPER = [*python(stdlib_only=True), "-c", _WINDOWS_KEEPER]


class OutputPipes:
    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        self._selector = selectors.DefaultSelector()
        self.open = self._selector.get_map()
        for stream, pipe in (("out", child.stdout), ("err", child.stderr)):
            assert pipe is not None
            self._selector.register(pipe, selectors.EVENT_READ, stream)
        self._keeper = None
        with contextlib.suppress(OSError):  # The job has started, and can do without.
            self._keeper = spawn(
                _KEEPER, stdin=subprocess.PIPE, stdout=child.stdout, stderr=child.stderr, cwd="/"
            )

    def read(self, timeout: float) -> list[tuple[str, bytes]]:
        """Each ready stream's name and its next bytes, which are empty at its end."""
        if sys.platform == "win32":
            # Stderr is asked first and read last, so that a traceback follows what came before it.
            keys = list(self.open.values())
            has_input = wait(timeout, [key.fd for key in reversed(keys)])
            ready = [key for key in keys if key.fd in has_input]
        else:  # Unlike `wait`, a selector knows which pipe was written to first.
            ready = [key for key, _ in self._selector.select(timeout)]
        chunks = []
        for key in ready:
            chunks.append((key.data, data := os.read(key.fd, _READ_BYTES)))
            if not data:
                self._selector.unregister(key.fd)
                if self._keeper and not self.open:
                    self._keeper.communicate()
        return chunks
