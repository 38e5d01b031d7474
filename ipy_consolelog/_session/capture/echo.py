"""Hears all that is written to a kernel's stream, by standing in ipykernel's `OutStream.echo`.

A `print` is several writes, and a system call for each would slow a loop of them by half. So in a
flood, and only then, a line's pieces wait for its end. No finished line ever waits, and nothing
that the notebook shows does: ipykernel flushes its echo first.
"""

from threading import RLock, get_ident
from typing import Any

from .channel import Channel
from .unrecorded import bypassing_threads

_FLOOD_WRITES = 400  # Between two flushes, which ipykernel makes five times a second.


class Echo:
    def __init__(
        self, channel: Channel, kind: str, previous: Any, skipped_thread: int | None
    ) -> None:
        self._channel = channel
        self._kind = kind
        self._previous = previous
        self._skipped_thread = skipped_thread  # It repeats what the recorder has passed on.
        self._is_on = True
        self.start_afresh()

    def start_afresh(self) -> None:
        """A forked child calls it, since its parent will send what was waiting."""
        self._lock = RLock()  # ipykernel flushes from a thread of its own.
        self._pieces: list[str] = []
        self._writes = 0
        self._flooding_thread = self._sender = 0

    def write(self, text: str) -> None:
        thread = get_ident()
        if thread == self._flooding_thread and not bypassing_threads:
            self._pieces.append(text)
            if "\n" in text or not text:  # `print(..., end="")` ends with an empty write.
                self._send_pieces()
        elif self._is_on and thread != self._skipped_thread and thread not in bypassing_threads:
            if self._pieces:
                self._send_pieces()
            self._channel.text(self._kind, text, thread)
            self._writes += 1
            if self._writes == _FLOOD_WRITES:
                self._flooding_thread = self._sender = thread
        if self._previous is not None:
            self._previous.write(text)

    def flush(self) -> None:
        self._writes = self._flooding_thread = 0
        self._send_pieces()
        if self._previous is not None:
            self._previous.flush()

    def retire(self) -> None:
        self._is_on = False
        self.flush()

    def _send_pieces(self) -> None:
        with self._lock:
            attempts = self._channel.pipe.attempts
            pieces, self._pieces = self._pieces, []
            try:
                self._channel.text(self._kind, "".join(pieces), self._sender)
            except BaseException:  # Ctrl-C, say. They are on their way to the notebook.
                if self._channel.pipe.attempts == attempts:
                    self._pieces[:0] = pieces
                raise
