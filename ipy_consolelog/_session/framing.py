"""How text and events are cut into frames, to cross the channel to the recorder. No I/O.

A frame is a header, a payload and the byte 0xFF. The header is a three-letter type, `PID:KEY` and
the byte 0xFE. The payload is UTF-8, which never contains those two bytes, so printed text cannot
forge a frame. Each frame fits in one atomic write to a pipe. So threads, forked children and signal
handlers all share the channel without a lock.
"""

import contextlib
import select
from collections.abc import Iterator
from itertools import groupby

from .._journal import messages
from .events import Envelope, Text, WidgetChanged

END = b"\xff"
MAX_PAYLOAD = getattr(select, "PIPE_BUF", 4096) - 48  # The header and `END` take the rest.
# In a frame of text, the type is the line's kind and the key is the id of the writing thread. Any
# other event is JSON, in one or more frames whose key is a serial number. The last of those frames
# has the first type below, and any before it have the second.
_LAST_EVENT_PIECE = "end"
_EVENT_PIECE = "..."
# A loop may update a widget as often as it prints, so a small update has a cheaper frame. Its
# payload is one line: the widget's id, a space, and the values.
_WIDGET_CHANGE = "wid"
_MAX_UNFINISHED_EVENTS = 64


def header(frame_type: str, pid: int, key: int) -> bytes:
    return b"%b%d:%d\xfe" % (frame_type.encode(), pid, key)


def text_frames(frame_header: bytes, text: str) -> Iterator[bytes]:
    # The text is cut between characters, since another thread's frame may land between two of
    # these.
    step = MAX_PAYLOAD if text.isascii() else MAX_PAYLOAD // 4
    for start in range(0, len(text), step):
        yield frame_header + text[start : start + step].encode(errors="replace") + END


def widget_frame(pid: int, change: WidgetChanged) -> bytes | None:
    """None if this change needs `event_frames`."""
    widget, state = change.widget, change.state
    if not (state and len(state) < MAX_PAYLOAD and widget.isalnum()):
        return None
    payload = f"{widget} {state}\n".encode()
    return header(_WIDGET_CHANGE, pid, 0) + payload + END if len(payload) <= MAX_PAYLOAD else None


def event_frames(serial: int, envelope: Envelope) -> Iterator[bytes]:
    data = messages.encode(envelope)
    for start in range(0, len(data), MAX_PAYLOAD):
        frame_type = _EVENT_PIECE if start + MAX_PAYLOAD < len(data) else _LAST_EVENT_PIECE
        yield header(frame_type, envelope.pid, serial) + data[start : start + MAX_PAYLOAD] + END


class FrameReader:
    """Decodes the bytes that the recorder reads from the channel into envelopes."""

    def __init__(self) -> None:
        self._partial_frame = b""
        self._unfinished_events: dict[bytes, list[bytes]] = {}

    def feed(self, data: bytes) -> list[Envelope]:
        """The envelopes that `data` completes. A partial frame waits for the next call."""
        whole, _, self._partial_frame = (self._partial_frame + data).rpartition(END)
        envelopes = []
        for frame_header, payload in _join_consecutive(whole):
            # A frame or event does not decode if a killed recorder had read its first part.
            with contextlib.suppress(ValueError):
                envelopes += self._decode(frame_header, payload)
        return envelopes

    def _decode(self, frame_header: bytes, payload: bytes) -> list[Envelope]:
        frame_type, writer = frame_header[:3].decode(), frame_header[3:]
        pid, key = map(int, writer.split(b":"))
        if frame_type == _EVENT_PIECE:
            self._unfinished_events.setdefault(writer, []).append(payload)
            # An event stays unfinished for good if its sender was interrupted, so the oldest is
            # dropped.
            if len(self._unfinished_events) > _MAX_UNFINISHED_EVENTS:
                del self._unfinished_events[next(iter(self._unfinished_events))]
            return []
        if frame_type == _LAST_EVENT_PIECE:
            pieces = self._unfinished_events.pop(writer, ())
            return [messages.decode(b"".join([*pieces, payload]), Envelope)]
        if frame_type == _WIDGET_CHANGE:
            return [Envelope(pid=pid, thread=key, event=each) for each in _widget_changes(payload)]
        return [Envelope(pid=pid, thread=key, event=Text(kind=frame_type, data=payload))]


def _widget_changes(payload: bytes) -> Iterator[WidgetChanged]:
    """Consecutive changes of one widget become one event, so that a flood costs little."""
    lines = (each.partition(" ") for each in payload.decode().split("\n")[:-1])
    for widget, changes in groupby(lines, lambda line: line[0]):
        yield WidgetChanged(widget=widget, state=",".join(state for _, _, state in changes))


def _join_consecutive(frames: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Join consecutive frames that have the same header. Yields each header with its payload."""
    if not frames:
        return
    frame_header, _, rest = frames.partition(b"\xfe")
    joined = rest.replace(b"\xff" + frame_header + b"\xfe", b"")
    # All of the frames had one header. Under load, a loop that prints is by far the commonest case.
    if b"\xff" not in joined:
        yield frame_header, joined
        return
    payloads: list[bytes] = []
    for frame in frames.split(b"\xff"):
        next_header, _, payload = frame.partition(b"\xfe")
        if next_header != frame_header:
            yield frame_header, b"".join(payloads)
            frame_header, payloads = next_header, []
        payloads.append(payload)
    yield frame_header, b"".join(payloads)
