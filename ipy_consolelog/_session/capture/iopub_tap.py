"""Hears each IOPub message just as the kernel hands it to its socket.

A message is heard only after `Session.send` has serialized it. So it has the form that a client
gets, with NaN as "nan", say, and one that the session refuses, as it does a forked child's first
display, is never heard.
"""

import os
from collections.abc import Callable
from threading import RLock
from typing import Any

_DELIMITER = b"<IDS|MSG>"
_CONTENT_AFTER_DELIMITER = 5  # The wire protocol has signature, header, parent and metadata first.
# A finalizer that prints while its thread holds the lock waits for a thread that wants the lock.
# Past this, a message goes out unordered rather than hang the program.
_LOCK_SECONDS = 1.0


class IOPubTap:
    """Makes hearing and sending one step, so that threads' messages keep a client's order."""

    def __init__(self, kernel: Any) -> None:
        self._sockets = [getattr(kernel, name, None) for name in ("iopub_socket", "iopub_thread")]
        self._lock = RLock()
        self._pid = os.getpid()

    def is_iopub(self, socket: object) -> bool:
        return socket is not None and (socket is self._sockets[0] or socket is self._sockets[1])

    def wrap(self, socket: Any, hear: Callable[[bytes], None]) -> "_TappedSocket":
        """A stand-in for the socket, which gives `hear` the serialized content of its message."""
        if self._pid != os.getpid():  # The thread that held the lock is not in a forked child.
            self._lock, self._pid = RLock(), os.getpid()
        return _TappedSocket(socket, hear, self._lock)


class _TappedSocket:
    """What `Session.send` takes for the IOPub socket, for one message."""

    def __init__(self, socket: Any, hear: Callable[[bytes], None], lock: RLock) -> None:
        self._socket = socket
        self._hear = hear
        self._lock = lock

    def send_multipart(self, parts: list[bytes], *args: Any, **kwargs: Any) -> Any:
        try:
            try:
                # On Python 3.14, Ctrl-C can come between a `with` and its block.
                self._lock.acquire(timeout=_LOCK_SECONDS)
                self._hear(parts[parts.index(_DELIMITER) + _CONTENT_AFTER_DELIMITER])
            finally:  # An interrupt must not cost the client its message.
                tracker = self._socket.send_multipart(parts, *args, **kwargs)
        finally:
            try:  # noqa: SIM105 (Ctrl-C could land in `suppress` too.)
                self._lock.release()
            except RuntimeError:  # The wait for the lock was interrupted, or timed out.
                pass
        return tracker
