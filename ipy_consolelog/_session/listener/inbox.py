"""Receives one kernel's messages, and puts them in the order in which things happened.

Outputs come from a subscription of our own to the kernel's IOPub socket. But that carries no cell
ids, replies or prompts. Those pass through the server on the shell and stdin channels, and the
server hands us copies.
"""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from hmac import compare_digest
from itertools import groupby
from typing import Any, NamedTuple

import zmq
from jupyter_client.connect import ConnectionFileMixin

from .kernel_process import StartedKernel

_DELIMITER = b"<IDS|MSG>"
_POLL_MILLISECONDS = 100
# Messages rest this long before they are handled. A flood is then read in large batches, and a
# reply that the server is still passing on can catch up with the outputs that it belongs to.
_REST_SECONDS = 0.03
_MAX_BATCH = 2000
_COPIED_TYPES = ("execute_request", "execute_reply", "input_request", "input_reply")


class KernelMessage(NamedTuple):
    """A message of Jupyter's protocol. Its dates stay text, since parsing them is slow."""

    header: dict[str, Any]
    parent: dict[str, Any]
    metadata: dict[str, Any]
    content: dict[str, Any]
    buffers: list[bytes]

    @property
    def type(self) -> str:
        return str(self.header.get("msg_type"))

    @property
    def date(self) -> str:
        return str(self.header.get("date", ""))

    @property
    def request(self) -> str:
        """The id of the request that caused this message."""
        return str(self.parent.get("msg_id", ""))


class Inbox:
    """One kernel's messages. Use it on one thread, as a context manager."""

    def __init__(self, kernel: StartedKernel, copies: deque[list[bytes]]) -> None:
        """The server's event loop appends to `copies`."""
        self._session = kernel.session
        self._copies = copies
        # Prompts, answers and replies wait here for the outputs that the kernel sent before them.
        self._waiting: deque[KernelMessage] = deque()
        self._context: zmq.Context[Any] = zmq.Context()
        # A kernel drops messages for a subscriber whose queue is full, so ours has no limit.
        self._context.setsockopt(zmq.RCVHWM, 0)
        # Clients try to connect every 100 ms. Trying more often, we are there before any cell.
        self._context.setsockopt(zmq.RECONNECT_IVL, 10)
        self._context.setsockopt(zmq.RECONNECT_IVL_MAX, 50)
        client = ConnectionFileMixin(session=self._session)
        client.context = self._context
        client.load_connection_info(kernel.connection_info)
        self._iopub = client.connect_iopub()
        self._shell = client.connect_shell()
        self._session.send(self._shell, "kernel_info_request")

    def __enter__(self) -> "Inbox":
        return self

    def __exit__(self, *_: object) -> None:
        self._context.destroy(linger=0)

    def kernel_info(self) -> dict[str, Any] | None:
        """The kernel's `kernel_info_reply`, the first time that it is asked for after it came."""
        if self._shell.closed or not self._shell.poll(0):
            return None
        reply = self._decode(self._shell.recv_multipart())
        self._shell.close(linger=0)
        return reply.content if reply else None

    def receive(self) -> list[KernelMessage]:
        """The messages that have come, after a short wait if there are none."""
        batch = self._read(_MAX_BATCH) if self._iopub.poll(_POLL_MILLISECONDS) else []
        if 0 < len(batch) < _MAX_BATCH:
            time.sleep(_REST_SECONDS)
        return list(self._in_order(batch))

    def receive_last(self) -> list[KernelMessage]:
        """All that a kernel sent before it ended. Nothing can be received afterwards."""
        time.sleep(_REST_SECONDS)
        batch = self._read(None)
        self._iopub.close(linger=0)  # A restarted kernel takes the same port.
        return [*self._in_order(batch), *self._waiting]

    def _read(self, limit: int | None) -> list[list[bytes]]:
        batch: list[list[bytes]] = []
        try:
            while len(batch) != limit:
                batch.append(self._iopub.recv_multipart(zmq.NOBLOCK))
        except zmq.Again:
            pass
        return batch

    def _in_order(self, batch: list[list[bytes]]) -> Iterator[KernelMessage]:
        """Merge published messages with the server's copies, by the kernel's own dates."""
        overdue = len(self._waiting) if len(batch) < _MAX_BATCH else 0
        while self._copies:
            copy = self._decode(self._copies.popleft())
            if copy and copy.type == "execute_request":
                yield copy  # It was copied before the kernel got it, so it precedes its outputs.
            elif copy and copy.type in _COPIED_TYPES:
                self._waiting.append(copy)
        published = (message for parts in batch if (message := self._decode(parts)))
        for message in published if self._waiting else _join_streams(published):
            while self._waiting and _comes_before(self._waiting[0], message):
                overdue -= 1
                yield self._waiting.popleft()
            yield message
        for _ in range(overdue):
            yield self._waiting.popleft()

    def _decode(self, parts: list[bytes]) -> KernelMessage | None:
        """None for a message that no client would accept either."""
        try:
            start = parts.index(_DELIMITER) + 2
            signature, signed = parts[start - 1], parts[start : start + 4]
            if not compare_digest(signature, self._session.sign(signed)):
                return None
            header, parent, metadata, content = (
                each if isinstance(each, dict) else {} for each in map(self._session.unpack, signed)
            )
        except (ValueError, IndexError, RecursionError):
            return None
        return KernelMessage(header, parent, metadata, content, parts[start + 4 :])


def _comes_before(copy: KernelMessage, published: KernelMessage) -> bool:
    """An answer has the date of a browser's clock, so it simply follows its prompt."""
    return copy.type == "input_reply" or copy.date <= published.date


def _join_streams(messages: Iterable[KernelMessage]) -> Iterator[KernelMessage]:
    """Make one message of consecutive prints, since a loop that flushes sends one for each."""

    def stream_of(message: KernelMessage) -> object:
        is_stream = message.type == "stream" and isinstance(message.content.get("text"), str)
        return is_stream and (message.request, message.content.get("name"))

    for stream, group in groupby(messages, stream_of):
        if stream:
            first, *_ = pieces = list(group)
            text = "".join(each.content["text"] for each in pieces)
            yield first._replace(content=first.content | {"text": text})
        else:
            yield from group
