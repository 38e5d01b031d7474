"""A ring of shared memory that carries a session's frames without a system call. Linux only.

Unwritten bytes hold a value that no frame has, so the reader needs no length and no lock: all
that precedes the first such byte is valid. What has been written outlives `kill -9`.

The ring is a few segments, used in turn. Each turn is a new `mmap` object, whose `write` is atomic
under the GIL and fails once it is full or sealed. That makes every step safe to interrupt or
repeat, from any thread, signal handler or finalizer.
"""

from __future__ import annotations

import mmap
import os
import sys
import weakref

from ..._os.interruptions import ignoring, reraise_if_from_handler

_SEGMENT_BYTES = 1 << 18
_SEGMENTS = 4
_UNWRITTEN = b"\xfd"
# The header is three 64-bit cells, after the segments.
_HEADER_OFFSET = _SEGMENT_BYTES * _SEGMENTS
_HEADER_BYTES = 24
_FILE_BYTES = _HEADER_OFFSET + _HEADER_BYTES
ASLEEP, _READ_TURN, _READ_OFFSET = range(3)


def is_available() -> bool:
    return hasattr(os, "memfd_create") and getattr(sys, "_is_gil_enabled", lambda: True)()


def create() -> int:
    fd = os.memfd_create("consolelog-lane")
    with open(fd, "wb", closefd=False) as memory:
        memory.write(_UNWRITTEN * _HEADER_OFFSET + bytes(_HEADER_BYTES))
    return fd


_never_closed: list[mmap.mmap] = []


def _keep_if_reused(*maps: mmap.mmap) -> None:
    """A dropped map closes its descriptor, whose number the program may have closed and reused.

    This is no finalizer of each map, since Python discards a Ctrl-C that lands in one.
    """
    for each in maps:
        with ignoring(OSError, ValueError):
            if each.size() != _FILE_BYTES:
                _never_closed.append(each)


def _map(fd: int, length: int, offset: int) -> mmap.mmap:
    if os.fstat(fd).st_size != _FILE_BYTES:
        raise OSError("the lane's descriptor has been reused")
    return mmap.mmap(fd, length, offset=offset)


def _map_header(fd: int) -> mmap.mmap:
    return _map(fd, _HEADER_BYTES, _HEADER_OFFSET)


def _map_segment(fd: int, turn: int) -> mmap.mmap:
    return _map(fd, _SEGMENT_BYTES, turn % _SEGMENTS * _SEGMENT_BYTES)


class LaneWriter:
    def __init__(self, fd: int) -> None:
        self._fd = fd
        header = _map_header(fd)
        self.header = memoryview(header).cast("Q")
        self.segment = _map_segment(fd, 0)  # Try this first; on ValueError, call `write`.
        self._turns = turns = {0: self.segment}
        weakref.finalize(self, lambda: _keep_if_reused(header, *turns.values()))

    def write(self, frame: bytes) -> bool:
        """False if the ring is full, until the reader has caught up."""
        while True:
            turn, segment = max(self._turns.copy().items())
            self.segment = segment
            try:
                segment.write(frame)
                return True
            except ValueError as error:
                reraise_if_from_handler(error)
                segment.seek(0, os.SEEK_END)  # Sealed, so no shorter frame slips in ahead of this.
            if turn + 1 >= self.header[_READ_TURN] + _SEGMENTS:
                return False
            self._turns.setdefault(turn + 1, _map_segment(self._fd, turn + 1))
            _keep_if_reused(segment)
            self._turns.pop(turn, None)


class LaneReader:
    """Its place is kept in the header, where a successor finds it."""

    def __init__(self, fd: int) -> None:
        self._header = memoryview(_map_header(fd)).cast("Q")
        self._segments = [_map_segment(fd, turn) for turn in range(_SEGMENTS)]

    def read(self) -> bytes:
        """The whole frames that have been written since the last call."""
        header, chunks = self._header, []
        header[ASLEEP] = 0
        for _ in range(_SEGMENTS):
            turn, start = header[_READ_TURN], header[_READ_OFFSET]
            segment = self._segments[turn % _SEGMENTS]
            is_sealed = self._has_begun(turn + 1)  # Asked first, so that no last frame is missed.
            written = segment.find(_UNWRITTEN, start)
            end = segment.rfind(b"\xff", start, len(segment) if written < 0 else written) + 1
            if end:
                chunks.append(segment[start:end])
                header[_READ_OFFSET] = end
            if not is_sealed:
                break
            segment[:] = _UNWRITTEN * _SEGMENT_BYTES
            header[_READ_OFFSET], header[_READ_TURN] = 0, turn + 1
        return b"".join(chunks)

    def fall_asleep(self) -> bool:
        """Ask to be woken through the pipe. False if something has arrived meanwhile."""
        self._header[ASLEEP] = 1
        turn, start = self._header[_READ_TURN], self._header[_READ_OFFSET]
        segment = self._segments[turn % _SEGMENTS]
        # Only a whole frame counts: a writer that was killed may have left half of one.
        return not self._has_begun(turn + 1) and segment.find(b"\xff", start, start + 4096) < 0

    def _has_begun(self, turn: int) -> bool:
        return self._segments[turn % _SEGMENTS][:1] != _UNWRITTEN
