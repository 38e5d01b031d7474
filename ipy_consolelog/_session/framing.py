"""What a session and its recorder say to each other. No I/O.

The session sends frames: `TYPE PID:KEY`, a separator, UTF-8 text, a terminator. UTF-8 never holds
either byte, so printed text cannot forge a frame. A frame fits in one atomic pipe write, so
threads, forked children and signal handlers all share the channel without a lock.

The recorder answers with lines of JSON.
"""

from __future__ import annotations

import json
import select
from collections.abc import Iterator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SPEC_VARIABLE = "IPY_CONSOLELOG_RECORDER_SPEC"

END = b"\xff"
MAX_PAYLOAD = getattr(select, "PIPE_BUF", 4096) - 48
# Text frames take a line's kind as their type, and the writing thread as their key.
# An event is JSON, in pieces that share a key, which is then a serial number.
EVENT = "end"
EVENT_PIECE = "..."
BELL = END  # An empty frame, which only wakes the recorder.
_MAX_OPEN_EVENTS = 64


def head(frame_type: str, pid: int, key: int) -> bytes:
    return b"%b%d:%d\xfe" % (frame_type.encode(), pid, key)


def text_frames(frame_head: bytes, text: str) -> Iterator[bytes]:
    # Cuts fall between characters, since another thread's frame may land between two of these.
    step = MAX_PAYLOAD if text.isascii() else MAX_PAYLOAD // 4
    for start in range(0, len(text), step):
        yield frame_head + text[start : start + step].encode(errors="replace") + END


def event_frames(pid: int, serial: int, event: dict[str, object]) -> Iterator[bytes]:
    data = json.dumps(event).encode()
    for start in range(0, len(data), MAX_PAYLOAD):
        frame_type = EVENT_PIECE if start + MAX_PAYLOAD < len(data) else EVENT
        yield head(frame_type, pid, serial) + data[start : start + MAX_PAYLOAD] + END


class FrameReader:
    """Turns the channel's bytes into events. Text becomes an event whose `op` is "text"."""

    def __init__(self) -> None:
        self._rest = b""
        self._open_events: dict[bytes, list[bytes]] = {}

    def feed(self, data: bytes) -> Iterator[dict[str, Any]]:
        whole, _, self._rest = (self._rest + data).rpartition(b"\xff")
        for tag, payload in _runs(whole.strip(BELL)):
            try:
                event = self._decode(tag, payload)
            except ValueError:
                continue  # A bell, or the rest of an event that began under an earlier recorder.
            if event:
                yield event

    def _decode(self, tag: bytes, payload: bytes) -> dict[str, Any] | None:
        frame_type, writer = tag[:3].decode(), tag[3:]
        pid, key = map(int, writer.split(b":"))
        if frame_type == EVENT_PIECE:
            self._open_events.setdefault(writer, []).append(payload)
            if len(self._open_events) > _MAX_OPEN_EVENTS:  # Their writers were interrupted.
                del self._open_events[next(iter(self._open_events))]
            return None
        if frame_type == EVENT:
            event = json.loads(b"".join([*self._open_events.pop(writer, ()), payload]))
            return {"pid": pid, **event}
        return {"op": "text", "kind": frame_type, "pid": pid, "thread": key, "data": payload}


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
