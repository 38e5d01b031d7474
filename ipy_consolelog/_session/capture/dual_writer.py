"""What `sys.stdout` and `sys.stderr` are while recording."""

from __future__ import annotations

import codecs
import contextlib
from collections.abc import Callable, Iterable, Iterator
from threading import get_ident
from typing import Any

Tap = Callable[[str], None]


class _Route:
    """A writer's state. It lives apart because `__getattr__` slows every lookup on the writer."""

    __slots__ = ("diverted", "stream", "tap")

    def __init__(self, stream: Any, tap: Tap | None) -> None:
        self.stream = stream
        self.tap = tap
        self.diverted: dict[int, Any] = {}


class DualWriter:
    """Passes each write to the recorder and to the stream that it replaced.

    In every other way it is that stream. Once recording stops, it only passes text on.
    """

    def __init__(self, stream: Any, tap: Tap | None, *, taps_buffer: bool = False) -> None:
        buffer = getattr(stream, "buffer", None) if taps_buffer else None
        vars(self).update(_stream=stream, _route=_Route(stream, tap))
        if buffer is not None:
            vars(self)["buffer"] = _DualBuffer(buffer, self)

    def write(self, text: str, /) -> Any:
        route = self._route
        if route.diverted and (elsewhere := route.diverted.get(get_ident())):
            return elsewhere.write(text)
        # The recorder first: whatever has been shown is then sure to be in the log.
        if (tap := route.tap) and isinstance(text, str):
            tap(text)
        return route.stream.write(text)

    def writelines(self, lines: Iterable[str], /) -> None:
        for line in lines:
            DualWriter.write(self, line)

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
    """`sys.stdout.buffer`, where no descriptor capture would see what is written to it."""

    def __init__(self, buffer: Any, writer: DualWriter) -> None:
        self._buffer = buffer
        self._writer = writer
        encoding = getattr(writer, "encoding", None) or "utf-8"
        self._decoder = codecs.getincrementaldecoder(encoding)("replace")

    def write(self, data: Any, /) -> Any:
        if (tap := self._writer._route.tap) and isinstance(data, bytes | bytearray | memoryview):
            tap(self._decoder.decode(bytes(data)))
        return self._buffer.write(data)

    def writelines(self, lines: Iterable[Any], /) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._buffer, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._buffer)


def set_tap(writer: DualWriter, tap: Tap | None) -> None:
    writer._route.tap = tap


def underlying(stream: Any) -> Any:
    """The stream beneath any of our writers."""
    while type(stream) is DualWriter:
        stream = stream._stream
    return stream


@contextlib.contextmanager
def diverted(writer: DualWriter, elsewhere: Any) -> Iterator[None]:
    """Send what this thread writes, and no other's, to another stream."""
    writer._route.diverted[get_ident()] = elsewhere
    try:
        yield
    finally:
        writer._route.diverted.pop(get_ident(), None)
