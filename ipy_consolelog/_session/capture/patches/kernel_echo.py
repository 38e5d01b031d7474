"""Sends all that is written to a kernel's stream to the recorder, as ipykernel's `OutStream.echo`.

One `print` is several writes, and a system call for each would halve the speed of a loop that
prints. So while a thread floods the stream, and only then, the pieces of a line are buffered until
the line ends. A finished line is never buffered. Nor is anything that the notebook already shows,
since ipykernel flushes its echo before it sends.
"""

from threading import RLock, get_ident
from time import monotonic
from typing import Any

from ...framing import END, MAX_PAYLOAD
from ..transport.channel import Channel
from ..unrecorded import bypassing_threads

# A flood is this many writes between two flushes. ipykernel flushes five times a second.
_FLOOD_WRITES = 200
_NEWLINE_AND_END = b"\n" + END


class KernelEcho:
    """The `echo` of one of a kernel's streams. It also writes to any echo that was there before."""

    def __init__(
        self, channel: Channel, kind: str, previous: Any, skipped_thread: int | None
    ) -> None:
        self._channel = channel
        self._pipe = channel.pipe
        self._kind = kind
        self._previous = previous
        # This is ipykernel's thread that copies a descriptor into the stream. The recorder has
        # logged that text already, from the relay.
        self._skipped_thread = skipped_thread
        self._is_on = True
        self.reset_buffer()

    def reset_buffer(self) -> None:
        """Forget buffered pieces. A forked child calls this, since its parent will send them."""
        self._lock = RLock()
        self._buffered = ""
        self._writes = 0
        self._flooding_thread = 0
        self._header = b""

    def write(self, text: str) -> None:
        """Send or buffer one write.

        In a flood this calls no other function of ours, and so repeats `QuickPipe.try_write`. Each
        further call would add about 2% to a loop that prints.
        """
        if get_ident() != self._flooding_thread or bypassing_threads:
            self._write_at_once(text)
            return
        if text == "\n":  # Most prints are two writes: the text, and then this.
            ending = _NEWLINE_AND_END
        elif type(text) is str:
            self._buffered += text
            # `print(..., end="")` ends with an empty write.
            if text and "\n" not in text and len(self._buffered) < MAX_PAYLOAD:
                return
            ending = END
        else:  # A subclass of str may override `+`.
            self._write_at_once(text)
            return
        line, self._buffered, is_sent = self._buffered, "", False
        try:
            frame, pipe = self._header + line.encode() + ending, self._pipe
            size = len(frame)
            if size <= MAX_PAYLOAD and (monotonic() < pipe.trusted_until or pipe.is_still_ours()):
                # A signal handler can run just after the call, but not just before it. So setting
                # `is_sent` first means that Ctrl-C neither loses the line nor repeats it.
                is_sent, write = True, pipe.c_write
                if write(pipe.fd, frame, size) < 0:
                    is_sent = False
        except UnicodeEncodeError:  # The channel replaces a lone surrogate.
            pass
        finally:
            if not is_sent:
                # Once the flood has ended, the channel can wait for space or mark a loss.
                self._buffered = line + ("" if ending is END else "\n") + self._buffered
                self._end_flood()

    def flush(self) -> None:
        self._writes = 0
        self._end_flood()
        if self._previous is not None:
            self._previous.flush()

    def retire(self) -> None:
        """Stop recording, even if another library keeps this echo in place."""
        self._is_on = False
        self._end_flood()

    def _write_at_once(self, text: str) -> None:
        thread = get_ident()
        if self._is_on and thread != self._skipped_thread and thread not in bypassing_threads:
            if self._header:  # There has been a flood, which may have left pieces.
                self._end_flood()
            self._channel.text(self._kind, text)
            self._writes += 1
            if self._writes == _FLOOD_WRITES and self._previous is None:
                self._header, self._flooding_thread = self._channel.new_header(self._kind), thread
        if self._previous is not None:
            self._previous.write(text)

    def _end_flood(self) -> None:
        """Send the buffered pieces. Any thread may call this.

        The lock keeps the flooding thread's next write behind these pieces.
        """
        try:
            self._lock.acquire()  # On Python 3.14, Ctrl-C can come between `with` and its block.
            self._flooding_thread = 0
            buffered, self._buffered = self._buffered, ""
            if buffered:
                self._channel.send_text(self._header, buffered)
        finally:
            try:  # noqa: SIM105 (Ctrl-C could land in `suppress` too.)
                self._lock.release()
            except RuntimeError:  # The wait for the lock was interrupted.
                pass
