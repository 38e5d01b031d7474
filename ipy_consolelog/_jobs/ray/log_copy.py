"""Tracks how much of a remote log has been copied, so that each byte is copied once. No I/O.

Ray's log routes take no byte offset, only "the last N lines". Reading from the start and skipping
what has been copied is always right, but transfers the whole log. A `Landmark` avoids that, if it
can prove where the copy ends.
"""

from dataclasses import dataclass

_HEAD_BYTES = 1024
_ANCHOR_BYTES = 2048
_RECENT_BYTES = 1 << 20
_CHEAP_BYTES = 2 << 20  # Up to this size, reading from the start costs less than a landmark does.
_WINDOW_LINES = 5000


class DifferentLog(Exception):
    """The bytes that arrived are not from the log that has been copied so far."""


@dataclass(frozen=True)
class Landmark:
    """A way to find the end of the copy within the remote log's last `window_lines` lines.

    The copy ends where the first `anchor` in that window ends, provided that the log has at most
    `max_lines` lines. The window then starts before the copy's last bytes, and after any earlier
    bytes that look like them. A log has at most N lines if its last N lines begin as the copy does.
    """

    offset: int
    anchor: bytes
    window_lines: int
    max_lines: int
    search_bytes: int  # The copy ends within this many bytes of the window's start.


class LogCopy:
    """The size, the first bytes and the latest bytes of what has been copied from one log."""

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
        """Whether a landmark is worth using, and the log's first bytes identify its start."""
        return self.is_large and not self._head_recurs and self._recent.count(b"\n") > 1

    def accept(self, offset: int, data: bytes) -> bytes:
        """Return the new part of `data`, which starts at `offset` in the log.

        `offset` must be at most `size`.
        """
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
        """A landmark for the end of the copy, or None if the log must be read from its start.

        `counted` is a number of lines that the remote log has at least. Without it, a log that
        repeats itself has no landmark.
        """
        if not self.can_resume:
            return None
        unseen_lines = counted - self.newlines if counted else 0
        anchor = bytes(self._recent[-_ANCHOR_BYTES:])
        copied_lines = min(self._recent.count(b"\n") - 1, _WINDOW_LINES)
        spare_lines = copied_lines - anchor.count(b"\n")
        if spare_lines < 1 or not self.ends_only_with(anchor):
            if counted is None:
                return None
            # The anchor is not unique, so the window must start at the copy's last whole line. That
            # needs an exact count.
            start = self._recent.rfind(b"\n", 0, self._recent.rfind(b"\n")) + 1
            anchor, copied_lines, spare_lines = bytes(self._recent[start:]), 1, 0
        max_lines = self.newlines + unseen_lines + spare_lines
        return Landmark(self.size, anchor, copied_lines + unseen_lines, max_lines, _RECENT_BYTES)

    def ends_only_with(self, tail: bytes) -> bool:
        """Whether the copy ends with `tail`, and has it nowhere else in its latest bytes."""
        return 0 <= self._recent.find(tail) == len(self._recent) - len(tail)
