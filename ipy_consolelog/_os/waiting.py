"""Waits on pipes and terminals, on every platform and for descriptors of any number."""

import select
import sys
import time
from collections.abc import Iterable


def wait(
    timeout: float, read: Iterable[int] = (), write: Iterable[int] = (), hang_up: Iterable[int] = ()
) -> set[int]:
    """The descriptors that can be read, can be written, or have lost their other end."""
    if sys.platform == "win32":  # It cannot wait on a pipe, so look until one has something.
        from .windows import has_input

        deadline = time.monotonic() + timeout
        read, write = list(read), list(write)
        while not (ready := {*write, *filter(has_input, read)}) and time.monotonic() < deadline:
            time.sleep(0.005)
        return ready
    if not hasattr(select, "poll"):  # gevent and eventlet remove it.
        readable, writable, _ = select.select(list(read), list(write), [], timeout)
        return {*readable, *writable}
    poller = select.poll()
    for fds, events in ((hang_up, 0), (read, select.POLLIN), (write, select.POLLOUT)):
        for fd in fds:
            poller.register(fd, events)
    return {fd for fd, _ in poller.poll(timeout * 1000)}
