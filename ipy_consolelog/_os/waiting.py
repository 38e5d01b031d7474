"""Waits on pipes and terminals, on every platform and for descriptors of any number."""

import select
import sys
import time
from collections.abc import Iterable


def wait(
    timeout: float, read: Iterable[int] = (), write: Iterable[int] = (), hang_up: Iterable[int] = ()
) -> set[int]:
    """Wait up to `timeout` seconds on pipes or terminals, and return the descriptors that are
    ready.

    Those in `read` are ready when they can be read, those in `write` when they can be written, and
    those in `hang_up` when their other end has closed. Unlike `select.select`, this takes
    descriptors of any number, and pipes on Windows.
    """
    if sys.platform == "win32":  # Windows cannot wait on a pipe, so poll until one has input.
        from .windows import has_input

        deadline = time.monotonic() + timeout
        read, write = list(read), list(write)
        while not (ready := {*write, *filter(has_input, read)}) and time.monotonic() < deadline:
            time.sleep(0.005)
        return ready
    if not hasattr(select, "poll"):  # gevent and eventlet remove `select.poll`.
        readable, writable, _ = select.select(list(read), list(write), [], timeout)
        return {*readable, *writable}
    poller = select.poll()
    for fds, events in ((hang_up, 0), (read, select.POLLIN), (write, select.POLLOUT)):
        for fd in fds:
            poller.register(fd, events)
    return {fd for fd, _ in poller.poll(timeout * 1000)}
