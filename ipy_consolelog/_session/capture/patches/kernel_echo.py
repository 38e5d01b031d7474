"""Hears all that is written to a kernel's stream, by standing in ipykernel's `OutStream.echo`.

A `print` is several writes, and a system call for each would slow a loop of them by half. So in a
flood, and only then, a line's pieces wait for its end. No finished line ever waits, and nothing
that the notebook shows does: ipykernel flushes its echo first.
"""

from threading import RLock, get_ident
from typing import Any

from ...framing import END, MAX_PAYLOAD
from ..transport.channel import Channel
from ..unrecorded import bypassing_threads

_FLOOD_WRITES = 200  # Between two flushes, which ipykernel makes five times a second.


class KernelEcho:
    def __init__(
        self, channel: Channel, kind: str, previous: Any, skipped_thread: int | None
    ) -> None:
        self._channel = channel
        self._pipe = channel.pipe
        self._kind = kind
        self._previous = previous
        self._skipped_thread = skipped_thread  # It repeats what the recorder has passed on.
        self._is_on = True
        self.start_afresh()

    def start_afresh(self) -> None:
        """A forked child calls it, since its parent will send what was waiting."""
        self._lock = RLock()
        self._pieces: list[str] = []
        self._writes = 0
        self._flooding_thread = 0
        self._head = b""

    def write(self, text: str) -> None:
        if get_ident() != self._flooding_thread or bypassing_threads:
            self._write_at_once(text)
            return
        self._pieces.append(text)
        if "\n" in text or not text:  # `print(..., end="")` ends with an empty write.
            pieces, self._pieces = self._pieces, []
            try:
                line = "".join(pieces)
                frame = self._head + line.encode("utf-8", "replace") + END
                if len(frame) > MAX_PAYLOAD or not self._pipe.try_write(frame, pieces):
                    self._flooding_thread = 0  # The channel must mark any loss before the next.
                    del pieces[:]
                    self._channel.send_text(self._head, line)
            except BaseException:  # Ctrl-C, say. They are on their way to the notebook.
                self._pieces[:0] = pieces
                raise

    def flush(self) -> None:
        self._writes = 0
        self._end_flood()
        if self._previous is not None:
            self._previous.flush()

    def retire(self) -> None:
        self._is_on = False
        self._end_flood()

    def _write_at_once(self, text: str) -> None:
        thread = get_ident()
        if self._is_on and thread != self._skipped_thread and thread not in bypassing_threads:
            if self._head:  # There has been a flood.
                self._end_flood()
            self._channel.text(self._kind, text)
            self._writes += 1
            if self._writes == _FLOOD_WRITES and self._previous is None:
                self._head, self._flooding_thread = self._channel.new_head(self._kind), thread
        if self._previous is not None:
            self._previous.write(text)

    def _end_flood(self) -> None:
        """Any thread may. The lock keeps the flooding one's next write behind these pieces."""
        try:
            self._lock.acquire()  # On Python 3.14, Ctrl-C can come between `with` and its block.
            self._flooding_thread = 0
            pieces, self._pieces = self._pieces, []
            if pieces:
                self._channel.send_text(self._head, "".join(pieces))
        finally:
            try:  # noqa: SIM105 (Ctrl-C could land in `suppress` too.)
                self._lock.release()
            except RuntimeError:  # The wait for it was interrupted.
                pass
