"""Patches a kernel's `Session`, to see each message that the kernel sends or receives.

An output is seen only after `Session.send` has serialized it, just as it is handed to the IOPub
socket. So it has the form that a client gets, with NaN as "nan", say. An output that `Session`
refuses to send, as it does a forked child's first display, is never seen.
"""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from threading import RLock
from typing import Any

from ...._config.notices import never_raises
from ...._config.patching import patch
from ...._config.settings import ConsoleLog
from ..kernel_messages.message_logger import MessageLogger
from ..transport.channel import Channel

_OUTPUT_TYPES = frozenset(
    ("stream", "display_data", "update_display_data", "execute_result", "error", "clear_output")
)
_DELIMITER = b"<IDS|MSG>"
_CONTENT_AFTER_DELIMITER = 5  # The wire protocol has signature, header, parent and metadata first.
# A finalizer may print while its thread has the lock, and then wait for another thread that wants
# the lock. After this long, a message is sent out of order rather than hang the program.
_LOCK_SECONDS = 1.0


class KernelTap:
    """The wrappers of `Session.send` and `Session.recv`, which feed a `MessageLogger`."""

    def __init__(self, undo: ExitStack, kernel: Any, channel: Channel, settings: ConsoleLog):
        self._logger = MessageLogger(kernel, channel, settings)
        self._kernel = kernel
        self._iopub = _IOPubTap(kernel)
        session = self._session = kernel.session
        send, observe = session.send, never_raises(self._logger.on_send)
        observe_output = never_raises(self._observe_output)
        receive, observe_reply = session.recv, never_raises(self._logger.on_receive)

        def tapped_send(stream: Any, msg_or_type: Any, *args: Any, **kwargs: Any) -> Any:
            message_type, content, parent, buffers = _parse_send_arguments(
                msg_or_type, args, kwargs
            )
            if message_type in _OUTPUT_TYPES and self._iopub.is_iopub(stream):
                stream = self._iopub.wrap(stream, partial(observe_output, message_type, parent))
                return send(stream, msg_or_type, *args, **kwargs)
            try:
                observe(message_type, content, parent, buffers)
            finally:  # An interrupt here must not cost a cell its reply.
                sent = send(stream, msg_or_type, *args, **kwargs)
            return sent

        def tapped_receive(*args: Any, **kwargs: Any) -> Any:
            received = receive(*args, **kwargs)
            observe_reply(received)
            return received

        patch(undo, session, "send", tapped_send)
        patch(undo, session, "recv", tapped_receive)

    @never_raises
    def log_pager_text(self) -> None:
        """Log the running cell's help now, since the reply that carries it comes after its end."""
        self._logger.log_pager_text(self._kernel.shell.payload_manager.read_payload())

    def _observe_output(self, message_type: str, parent: Any, packed_content: bytes) -> None:
        self._logger.on_send(message_type, self._session.unpack(packed_content), parent)


def _parse_send_arguments(
    message: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[str, Any, Any, Any]:
    """The type, content, parent and buffers of a message, from the arguments of `Session.send`."""
    count = len(args)  # They are the content, parent, ident and buffers, in that order.
    content = args[0] if count else kwargs.get("content")
    parent = args[1] if count > 1 else kwargs.get("parent")
    buffers = args[3] if count > 3 else kwargs.get("buffers")
    if isinstance(message, dict):
        message_type = message.get("header", {}).get("msg_type", "")
        buffers = buffers or message.get("buffers")
        return message_type, message.get("content"), message.get("parent_header"), buffers or ()
    return str(message), content, parent, buffers or ()


class _IOPubTap:
    """Makes observing an output and sending it one step, under a lock.

    So the recorder gets the outputs of different threads in the same order as a client does.
    """

    def __init__(self, kernel: Any) -> None:
        self._sockets = [getattr(kernel, name, None) for name in ("iopub_socket", "iopub_thread")]
        self._lock = RLock()
        self._pid = os.getpid()

    def is_iopub(self, socket: object) -> bool:
        return socket is not None and (socket is self._sockets[0] or socket is self._sockets[1])

    def wrap(self, socket: Any, hear: Callable[[bytes], None]) -> "_TappedSocket":
        """A stand-in for the socket, which gives `hear` the serialized content of its message."""
        # This is a forked child, and the thread that had the lock at the fork does not exist here.
        if self._pid != os.getpid():
            self._lock, self._pid = RLock(), os.getpid()
        return _TappedSocket(socket, hear, self._lock)


class _TappedSocket:
    """Stands in for the IOPub socket during one call of `Session.send`."""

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
