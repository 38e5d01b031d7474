"""How much of a remote log we have, so that any number of reads yield each byte once. No I/O.

Ray's log routes take no byte offset, only "the last N lines". Reading from the start and skipping
is always right but costs the whole log. A `Landmark` spares that where it can prove the place.
"""

from dataclasses import dataclass

_HEAD_BYTES = 1024
_ANCHOR_BYTES = 2048
_RECENT_BYTES = 1 << 20
_CHEAP_BYTES = 2 << 20  # Up to here, reading from the start costs less than the proof.
_WINDOW_LINES = 5000


class DifferentLog(Exception):
    """These bytes are not from the log that we have been reading."""


@dataclass(frozen=True)
class Landmark:
    """Finds our place in the log's last `window_lines` lines.

    The place is the end of the first `anchor` in them, provided that the log has at most
    `max_lines` lines: the window then starts before our own last bytes, and after any earlier
    bytes like them. A log has at most N lines if its last N begin as our copy does.
    """

    offset: int
    anchor: bytes
    window_lines: int
    max_lines: int
    search_bytes: int  # The place is within this many bytes of the window's start.


class LogCopy:
    def __init__(self) -> None:
        self.size = 0
        self.newlines = 0
        self.head = b""
        self._head_recurs = False
        self._recent = bytearray()

    @property
    def is_large(self) -> bool:
        return self.size > _CHEAP_BYTES

    @property
    def can_resume(self) -> bool:
        """Whether it is worth it, and the log's start can be known when it is seen."""
        return self.is_large and not self._head_recurs and self._recent.count(b"\n") > 1

    def accept(self, offset: int, data: bytes) -> bytes:
        """The part of `data` that is new. `offset`, its place in the log, is at most `size`."""
        expected = self.head[offset : offset + len(data)]
        if not data.startswith(expected):
            raise DifferentLog
        new = data[self.size - offset :]
        if not new:
            return new
        self.size += len(new)
        self.newlines += new.count(b"\n")
        self.head += new[: _HEAD_BYTES - len(self.head)]
        unsearched = max(1, len(self._recent) - _HEAD_BYTES)
        self._recent += new
        if not self._head_recurs:
            self._head_recurs = self._recent.find(self.head, unsearched) >= 0
        del self._recent[:-_RECENT_BYTES]
        return new

    def landmark(self, counted: int | None = None) -> Landmark | None:
        """The log has at least `counted` lines. Without that, one that repeats itself has none."""
        if not self.can_resume:
            return None
        unseen_lines = counted - self.newlines if counted else 0
        anchor = bytes(self._recent[-_ANCHOR_BYTES:])
        copied_lines = min(self._recent.count(b"\n") - 1, _WINDOW_LINES)
        spare_lines = copied_lines - anchor.count(b"\n")
        if spare_lines < 1 or not self.ends_only_with(anchor):
            if counted is None:
                return None
            # The window must then start at our last whole line, so the count must be exact.
            start = self._recent.rfind(b"\n", 0, self._recent.rfind(b"\n")) + 1
            anchor, copied_lines, spare_lines = bytes(self._recent[start:]), 1, 0
        max_lines = self.newlines + unseen_lines + spare_lines
        return Landmark(self.size, anchor, copied_lines + unseen_lines, max_lines, _RECENT_BYTES)

    def ends_only_with(self, tail: bytes) -> bool:
        """Whether our last bytes are `tail`, and no other recent ones are."""
        return 0 <= self._recent.find(tail) == len(self._recent) - len(tail)
