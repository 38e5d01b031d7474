"""Replaces `sys.stdout` and `sys.stderr`, and chooses the one route by which each is recorded."""

import contextlib
import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from types import MethodType
from typing import Any

from ...._config.patching import patch
from ...._os.interruptions import ignoring
from ...events import BinaryData, Interrupted
from .. import dual_writer, host
from ..dual_writer import DualWriter
from ..transport.channel import Channel
from ..transport.labels import StreamLabels
from ..transport.redirection import Redirection
from .kernel_echo import KernelEcho
from .stdlib import redirect_child_output

STREAMS = {"stdout": "out", "stderr": "err"}
# Dropping the last reference to a stream while `print` is using it crashes CPython.
_kept_alive: list[DualWriter] = []


def fileno(stream: Any) -> int | None:
    try:
        return int(stream.fileno())
    except Exception:
        return None


def flush_streams() -> None:
    """Flush both streams, so that all that has been printed is on its way to the recorder."""
    for name in STREAMS:
        for stream in (getattr(sys, name), getattr(sys, f"__{name}__")):
            original = dual_writer.underlying(stream)
            # For a kernel's stream only the echo is flushed, since its own flush is a round trip to
            # another thread.
            with ignoring(Exception):
                (original.echo if host.is_kernel_stream(original) else stream).flush()


def could_be_logged_twice(*, in_kernel: bool) -> bool:
    """Whether a stream might pass its text on to descriptor 1 or 2 in a way that we cannot see.

    Capturing the descriptors would then log that text a second time.
    """
    if in_kernel:
        echoes = (getattr(host.kernel_stream(name), "echo", None) for name in STREAMS)
        return any(fileno(echo) in (1, 2) for echo in echoes)
    streams = (dual_writer.underlying(getattr(sys, name)) for name in STREAMS)
    return any(_may_pass_text_on(each) and fileno(each) not in (1, 2) for each in streams)


def _may_pass_text_on(stream: Any) -> bool:
    """Whether the stream may be a wrapper of another. A plain file or a `StringIO` is not."""
    return stream is not None and type(stream) not in (io.StringIO, io.TextIOWrapper)


class StreamTaps:
    """The taps on `sys.stdout` and `sys.stderr`, and the kind that their text is logged as."""

    def __init__(self, undo: ExitStack, channel: Channel, descriptors: Redirection | None) -> None:
        self._channel = channel
        self._undo = undo
        self._descriptors = descriptors
        self._forced_kind: str | None = None
        self._labels = StreamLabels(channel)
        self.echoes: list[KernelEcho] = []
        self.writers: dict[str, DualWriter] = {}
        for name, kind in STREAMS.items():
            self._install(undo, name, kind)
        undo.callback(self._labels.retire)
        if descriptors:
            redirect_child_output(undo, descriptors.child_output)

    @contextlib.contextmanager
    def as_kind(self, kind: str) -> Iterator[None]:
        """Log what is printed as a result or a traceback. An empty kind is not logged."""
        previous = self._forced_kind
        try:
            self._force(kind)
            yield
        finally:
            self._force(previous)

    def begin_cell(self) -> None:
        """Reset the kind for a new cell, whatever was written last or interrupted by Ctrl-C."""
        if not self._descriptors:
            for name, kind in STREAMS.items():
                # The program may have put the original stream back, and nothing records that one.
                if getattr(sys, name) is getattr(sys, f"__{name}__"):
                    self._install(self._undo, name, kind)
        self._forced_kind = None
        self._labels.reset()

    def _force(self, kind: str | None) -> None:
        try:
            flush_streams()
        finally:
            self._forced_kind = kind
            if self._descriptors:
                self._labels.force(kind)

    def _install(self, undo: ExitStack, name: str, kind: str) -> None:
        """Replace one stream by a `DualWriter`. `_session` describes the three routes."""
        original = dual_writer.underlying(getattr(sys, name))
        if kernel_stream := host.kernel_stream(name):
            # The echo gets the text of the new writer, and of any code that took a reference to the
            # stream before recording began.
            skipped = host.watcher_thread_id(kernel_stream) if self._descriptors else None
            echo = KernelEcho(self._channel, kind, kernel_stream.echo, skipped)
            patch(undo, kernel_stream, "echo", echo)
            undo.callback(echo.retire)
            self.echoes.append(echo)
        if original is None:
            return
        if kernel_stream and _may_pass_text_on(original):
            # The text takes the route through the kernel's echo.
            writer = DualWriter(original, None)
            if original is kernel_stream and isinstance(original.write, MethodType):
                # The writer has nothing to add to the echo's work, so this spares a call.
                vars(writer)["write"] = original.write
        elif self._descriptors and fileno(original) in (1, 2):
            # The text takes the route through the captured descriptor.
            writer = DualWriter(original, None)
            dual_writer.watch_flushes(writer)
            if self._descriptors.has_terminal:
                dual_writer.on_interrupt(writer, partial(self._channel.barrier, Interrupted()))
            if self._descriptors.shared:
                self._labels.share(None if kind == "out" else kind, writer)
                _redirect_logging_handlers(undo, original, writer)
        else:
            # The writer itself sends the text on the channel.
            writer = DualWriter(original, partial(self._send, kind), taps_buffer=True)
            dual_writer.on_binary_data(writer, partial(self._channel.event, BinaryData()))
            _redirect_logging_handlers(undo, original, writer)
        self.writers[name] = writer
        _kept_alive.append(writer)
        patch(undo, sys, name, writer)
        undo.callback(dual_writer.set_tap, writer, None)

    def _send(self, kind: str, text: str) -> None:
        if self._forced_kind != "":
            self._channel.text(self._forced_kind or kind, text)


def _redirect_logging_handlers(undo: ExitStack, stream: Any, writer: DualWriter) -> None:
    """Give the writer to each logging handler that has the original stream.

    Otherwise the handler's text would go unrecorded, or be taken for the other stream's.
    """
    logging = sys.modules.get("logging")
    if logging is None:
        return
    for logger in (logging.root, *list(logging.root.manager.loggerDict.values())):
        for handler in getattr(logger, "handlers", ()):
            if dual_writer.underlying(vars(handler).get("stream")) is stream:
                patch(undo, handler, "stream", writer)
