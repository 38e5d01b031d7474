"""How events cross the channel from a session to its recorder. No I/O.

A frame is `TYPE PID:KEY`, a separator, UTF-8 text and a terminator. UTF-8 never holds either byte,
so printed text cannot forge a frame. A frame fits in one atomic pipe write, so threads, forked
children and signal handlers all share the channel without a lock.
"""

import contextlib
import select
from collections.abc import Iterator

from .._journal import messages
from .events import Envelope, Text

END = b"\xff"
MAX_PAYLOAD = getattr(select, "PIPE_BUF", 4096) - 48
# Text frames take a line's kind as their type, and the writing thread as their key.
# Any other event is JSON, in pieces that share a key, which is then a serial number.
_EVENT = "end"
_EVENT_PIECE = "..."
_MAX_OPEN_EVENTS = 64


def head(frame_type: str, pid: int, key: int) -> bytes:
    return b"%b%d:%d\xfe" % (frame_type.encode(), pid, key)


def text_frames(frame_head: bytes, text: str) -> Iterator[bytes]:
    # Cuts fall between characters, since another thread's frame may land between two of these.
    step = MAX_PAYLOAD if text.isascii() else MAX_PAYLOAD // 4
    for start in range(0, len(text), step):
        yield frame_head + text[start : start + step].encode(errors="replace") + END


def event_frames(serial: int, envelope: Envelope) -> Iterator[bytes]:
    data = messages.encode(envelope)
    for start in range(0, len(data), MAX_PAYLOAD):
        frame_type = _EVENT_PIECE if start + MAX_PAYLOAD < len(data) else _EVENT
        yield head(frame_type, envelope.pid, serial) + data[start : start + MAX_PAYLOAD] + END


class FrameReader:
    def __init__(self) -> None:
        self._rest = b""
        self._open_events: dict[bytes, list[bytes]] = {}

    def feed(self, data: bytes) -> list[Envelope]:
        whole, _, self._rest = (self._rest + data).rpartition(END)
        envelopes = []
        for tag, payload in _runs(whole):
            with contextlib.suppress(ValueError):  # It began under an earlier recorder.
                if envelope := self._decode(tag, payload):
                    envelopes.append(envelope)
        return envelopes

    def _decode(self, tag: bytes, payload: bytes) -> Envelope | None:
        frame_type, writer = tag[:3].decode(), tag[3:]
        pid, key = map(int, writer.split(b":"))
        if frame_type == _EVENT_PIECE:
            self._open_events.setdefault(writer, []).append(payload)
            if len(self._open_events) > _MAX_OPEN_EVENTS:  # Their writers were interrupted.
                del self._open_events[next(iter(self._open_events))]
            return None
        if frame_type == _EVENT:
            pieces = self._open_events.pop(writer, ())
            return messages.decode(b"".join([*pieces, payload]), Envelope)
        return Envelope(pid=pid, thread=key, event=Text(kind=frame_type, data=payload))


def _runs(frames: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each run of frames from one writer, as its tag and its joined payloads."""
    if not frames:
        return
    tag, _, rest = frames.partition(b"\xfe")
    joined = rest.replace(b"\xff" + tag + b"\xfe", b"")
    if b"\xff" not in joined:  # A loop that prints: by far the commonest case under load.
        yield tag, joined
        return
    payloads: list[bytes] = []
    for frame in frames.split(b"\xff"):
        next_tag, _, payload = frame.partition(b"\xfe")
        if next_tag != tag:
            yield tag, b"".join(payloads)
            tag, payloads = next_tag, []
        payloads.append(payload)
    yield tag, b"".join(payloads)
