"""The objects that stand in for `sys.stdout` and `sys.stderr` while recording.

A writer must have exactly the attributes of the stream that it replaces. So it is configured
through the functions at the end of this module, and not through methods.
"""

from __future__ import annotations

import codecs
import contextlib
import copy
import operator
from collections.abc import Callable, Iterable, Iterator
from threading import get_ident
from typing import Any

from ..binary import BinaryFilter

Tap = Callable[[str], None]
_PIECE_BYTES = 1 << 18


class _Route:
    """Where a `DualWriter` sends its text.

    This is a separate object, because the writer's `__getattr__` slows every attribute lookup on
    it.
    """

    __slots__ = ("diverted", "flush_tap", "on_binary", "on_interrupt", "stream", "tap")

    def __init__(self, stream: Any, tap: Tap | None) -> None:
        self.stream = stream
        self.tap = tap
        self.flush_tap: Tap | None = None
        self.on_binary: Callable[[], None] = lambda: None
        self.on_interrupt: Callable[[], None] = lambda: None
        self.diverted: dict[int, Any] = {}  # By thread: the stream that gets its writes instead.


class DualWriter:
    """Stands in for a stream. It passes each write on, and copies it to a tap if it has one.

    In every other way it behaves as that stream. Once recording stops, it only passes text on.
    """

    def __init__(self, stream: Any, tap: Tap | None, *, taps_buffer: bool = False) -> None:
        buffer = getattr(stream, "buffer", None) if taps_buffer else None
        vars(self).update(_stream=stream, _route=_Route(stream, tap))
        if buffer is not None:
            vars(self)["buffer"] = _DualBuffer(buffer, self)

    def write(self, text: str, /) -> Any:
        try:
            route = self._route
        except AttributeError:  # cloudpickle has bound this method to the stream itself.
            return self.write(text)
        if route.diverted and (elsewhere := route.diverted.get(get_ident())):
            return elsewhere.write(text)
        # The recorder gets the text first, so that whatever has been shown is sure to be in the
        # log.
        if (tap := route.tap) and isinstance(text, str):
            tap(text)
        try:
            return route.stream.write(text)
        except (KeyboardInterrupt, SystemExit):
            route.on_interrupt()
            raise

    def writelines(self, lines: Iterable[str], /) -> None:
        for line in lines:
            DualWriter.write(self, line)

    def _flush(self) -> Any:
        try:
            route = self._route
        except AttributeError:
            return self.flush()
        if tap := route.flush_tap:
            tap("\n")
        try:
            return route.stream.flush()
        except (KeyboardInterrupt, SystemExit):
            route.on_interrupt()
            raise

    def __reduce_ex__(self, _protocol: object) -> tuple[Any, ...]:
        return _reduce_to(self._stream)

    def __copy__(self) -> Any:
        return copy.copy(self._stream)

    def __getattr__(self, name: str) -> Any:
        if name == "_stream":  # Copying and unpickling look things up before `__init__`.
            raise AttributeError(name)
        return getattr(self._stream, name)

    def __setattr__(self, name: str, value: object) -> None:
        # IPython replaces `write` around each cell with a function that calls the old one.
        if name in ("write", "writelines", "flush"):
            vars(self)[name] = value
        else:
            setattr(self._stream, name, value)

    def __delattr__(self, name: str) -> None:
        if vars(self).pop(name, None) is None:
            delattr(self._stream, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Libraries check `isinstance(sys.stdout, TextIOWrapper)` before they reconfigure it."""
        return type(self._stream)

    def __dir__(self) -> list[str]:
        return dir(self._stream)

    def __repr__(self) -> str:
        return repr(self._stream)

    def __iter__(self) -> Any:
        return iter(self._stream)

    def __enter__(self) -> DualWriter:
        self._stream.__enter__()
        return self

    def __exit__(self, *details: object) -> Any:
        return self._stream.__exit__(*details)


class _DualBuffer:
    """Stands in for `sys.stdout.buffer`, to log its bytes where descriptors are not captured."""

    def __init__(self, buffer: Any, writer: DualWriter) -> None:
        self._buffer = buffer
        self._writer = writer
        encoding = getattr(writer, "encoding", None) or "utf-8"
        self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        self._binary = BinaryFilter(encoding)

    def write(self, data: Any, /) -> Any:
        route = self._writer._route
        if (tap := route.tap) and isinstance(data, bytes | bytearray | memoryview):
            whole = bytes(data)
            for start in range(0, len(whole), _PIECE_BYTES):
                piece = whole[start : start + _PIECE_BYTES]
                for text in self._binary.split(piece, more_follows=False):
                    if text is None:
                        route.on_binary()
                    else:
                        tap(self._decoder.decode(text))
        return self._buffer.write(data)

    def __reduce_ex__(self, _protocol: object) -> tuple[Any, ...]:
        return _reduce_to(self._buffer)

    def __copy__(self) -> Any:
        return copy.copy(self._buffer)

    def writelines(self, lines: Iterable[Any], /) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._buffer, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._buffer)


def _reduce_to(stream: object) -> tuple[Any, ...]:
    """Pickle as the stream itself, so each pickler accepts or refuses it as it would without us."""
    return operator.getitem, ((stream,), 0)


def set_tap(writer: DualWriter, tap: Tap | None, *, hears_flushes: bool = False) -> None:
    """Have `tap` called with each write and, if it `hears_flushes`, with a newline at a flush."""
    writer._route.tap = tap
    writer._route.flush_tap = tap if hears_flushes else None


def on_binary_data(writer: DualWriter, listener: Callable[[], None]) -> None:
    """Have `listener` called wherever binary data begins in the writer's `buffer`."""
    writer._route.on_binary = listener


def watch_flushes(writer: DualWriter) -> None:
    """Route `flush` through the writer. Otherwise `flush` is the stream's own method."""
    vars(writer)["flush"] = writer._flush


def on_interrupt(writer: DualWriter, listener: Callable[[], None]) -> None:
    """Have `listener` called when KeyboardInterrupt or SystemExit ends a write or a flush."""
    writer._route.on_interrupt = listener


def underlying(stream: Any) -> Any:
    """The original stream beneath any number of `DualWriter`s."""
    while type(stream) is DualWriter:
        stream = stream._stream
    return stream


@contextlib.contextmanager
def diverted(writer: DualWriter, elsewhere: Any) -> Iterator[None]:
    """Send the current thread's writes to another stream. Other threads are not affected."""
    writer._route.diverted[get_ident()] = elsewhere
    try:
        yield
    finally:
        writer._route.diverted.pop(get_ident(), None)
