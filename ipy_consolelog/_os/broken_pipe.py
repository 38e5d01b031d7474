"""Notices that `| head` has left, even while there is nothing to write."""

import errno
import os
import select


def raise_if_broken(fd: int) -> None:
    if hasattr(select, "poll"):  # Elsewhere, the next write will tell.
        poller = select.poll()
        poller.register(fd, 0)
        if any(events & select.POLLERR for _, events in poller.poll(0)):
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))
