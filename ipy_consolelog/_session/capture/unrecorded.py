"""Prints text without recording it. Prompts need this, and so does showing a log's own lines."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from threading import get_ident
from typing import TYPE_CHECKING, Any, TextIO, cast

from ..._os.devices import why_no_relay
from ..._os.fds import wait
from . import dual_writer, parent_recorder

if TYPE_CHECKING:
    from .transport.channel import Channel
    from .transport.redirection import Redirection

# These threads are writing through a `Bypass` now. A kernel's echo does not record their text.
bypassing_threads: set[int] = set()


class Bypass:
    """A stream that writes to the original stdout, unrecorded.

    Its text stays in order with the text that passes through the recorder.
    """

    current: Bypass | None = None  # This is set while a recording is under way.

    def __init__(self, stream: Any, channel: Channel, descriptors: Redirection | None) -> None:
        self._stream = stream
        self._channel = channel
        self._descriptors = descriptors

    def write(self, text: str) -> int:
        if self._real_fd() is None:
            bypassing_threads.add(get_ident())
            try:
                self._stream.write(text)  # Colorama's wrapper returns no count.
            finally:
                bypassing_threads.discard(get_ident())
            return len(text)
        self._stream.flush()
        self._channel.barrier()
        data = text.encode(self._stream.encoding or "utf-8", self._stream.errors or "strict")
        while data and (fd := self._real_fd()) is not None:
            try:
                data = data[os.write(fd, data) :]
            except BlockingIOError:  # An event loop has made the terminal non-blocking.
                wait(1.0, write=[fd])
        return len(text)

    def terminal_size(self) -> os.terminal_size | None:
        fd = self._real_fd()
        try:
            size = None if fd is None else os.get_terminal_size(fd)
        except OSError:
            return None
        return size if size and all(size) else None

    def __getattr__(self, name: str) -> Any:
        if name == "buffer":  # Bytes that were written to the stream's buffer would be recorded.
            raise AttributeError(name)
        return getattr(self._stream, name)

    def _real_fd(self) -> int | None:
        """A descriptor for where stdout led before it was captured. None if it is not captured."""
        return self._descriptors.original(1) if self._descriptors else None


@contextlib.contextmanager
def unrecorded_stdout() -> Iterator[TextIO]:
    """A stream that shows text where stdout does, without logging it if that is possible."""
    bypass = Bypass.current
    if bypass and dual_writer.underlying(sys.stdout) is bypass._stream:
        yield cast("TextIO", bypass)
    elif terminal := _terminal_behind_parents_recorder():
        try:
            yield terminal
        finally:
            with contextlib.suppress(OSError):
                terminal.close()
    else:
        yield sys.stdout


def _terminal_behind_parents_recorder() -> TextIO | None:
    """The real terminal, in a recorded session's child such as `!jupyter consolelog logs`.

    Such a child's stdout is the recorder's pty under the name /dev/tty. Opening that name gives the
    real terminal.
    """
    with contextlib.suppress(OSError):
        is_relayed = not why_no_relay(1) and parent_recorder.leads_to_recorder(1)
        if is_relayed and os.isatty(1) and os.ttyname(1) == "/dev/tty":
            return open("/dev/tty", "w", encoding=sys.stdout.encoding, errors="replace")
    return None
