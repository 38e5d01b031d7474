"""The session's end of the channel to its recorder.

Sending takes no lock and keeps nothing back, so any thread, forked child, signal handler or
finalizer may send at any moment, and what has been sent outlives `kill -9`. No fault here raises.

Frames take the lane, where there is one, and otherwise the pipe. The recorder reads the lane
first, so the session may leave the lane at any time but never returns to it. It leaves at a fork,
since only one pipe can keep its output in order with a child's.
"""

from __future__ import annotations

import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from threading import get_ident

from ..._os.fds import Owned
from ..._os.interruptions import ignoring, reraise_if_from_handler
from ..._os.waiting import wait
from ..._user import notices
from .. import framing
from ..framing import END, MAX_PAYLOAD
from ..recorder.lane import ASLEEP, LaneWriter

_KINDS = ("out", "err", "res", "exc")
_encode = str.encode  # Not the method, which a subclass of str may have changed.
_MAX_KNOWN_THREADS = 1000
_PIPE_BYTES = 1 << 20
# A recorder that is silent for this long is taken to be stuck, and the program goes on without it.
_PATIENCE_SECONDS = 3.0
_REPLY_SLICE_SECONDS = 0.01


class Channel:
    def __init__(self, owned: Owned, fd: int, lane: LaneWriter | None) -> None:
        self._owned = owned
        self._fd = fd
        self._lane = lane
        self._replies = (Owned(), -1)
        self.on_recorder_lost: Callable[[], None] = lambda: None
        self._serials = itertools.count(1)
        self._answered = 0
        self._lost_writes = 0
        self._is_stuck = False
        self._notices: list[str] = []
        self._sign()
        if sys.platform != "win32":
            os.set_blocking(fd, False)
        if sys.platform == "linux":
            _enlarge(fd)

    def listen_on(self, owned: Owned, replies: int) -> None:
        self._replies = (owned, replies)

    @property
    def can_hear_recorder(self) -> bool:
        """False in a forked child, and once the recorder is given up."""
        owned, replies = self._replies
        return replies in owned and self._fd in self._owned

    def leave_lane(self) -> None:
        self._lane = None

    def adopt(self) -> None:
        """Send as this process from now on. A forked child calls it."""
        self.leave_lane()
        self._sign()

    def _sign(self) -> None:
        self._pid = os.getpid()
        self._heads: dict[str, dict[int, bytes]] = {kind: {} for kind in _KINDS}

    def text(self, kind: str, text: str) -> None:
        """Every print comes through here, so the usual case makes no further call of ours."""
        head = self._heads[kind].get(get_ident()) or self._new_head(kind)
        data = _encode(text, "utf-8", "replace")
        lane = self._lane
        if lane and 0 < len(data) <= MAX_PAYLOAD:
            try:
                lane.segment.write(head + data + END)
            except ValueError as error:
                reraise_if_from_handler(error)
            else:
                if lane.header[ASLEEP]:
                    self._wake(lane)
                return
        for frame in framing.text_frames(head, text):
            self._send(frame)

    def _new_head(self, kind: str) -> bytes:
        heads = self._heads[kind]
        if len(heads) > _MAX_KNOWN_THREADS:
            heads.clear()
        head = heads[get_ident()] = framing.head(kind, self._pid, get_ident())
        return head

    def event(self, op: str, **fields: object) -> None:
        event = {"op": op, "thread": get_ident(), **fields}
        for frame in framing.event_frames(self._pid, next(self._serials), event):
            self._send(frame)

    def barrier(self, op: str = "sync", **fields: object) -> None:
        """Send an event that follows all descriptor output so far, and wait until it is handled."""
        if not self.can_hear_recorder:
            return
        serial = next(self._serials)
        self.event(op, barrier=serial, **fields)
        if self._lane:
            self._ring()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.can_hear_recorder and self._answered < serial:
            # In slices, since another thread may read our answer for us.
            if self._read_replies(0 if self._is_stuck else _REPLY_SLICE_SECONDS):
                deadline = time.monotonic() + _PATIENCE_SECONDS
            elif self._is_stuck or time.monotonic() > deadline:
                self._is_stuck = True
                return

    def show_notices(self) -> None:
        """Show warnings that the recorder could not show itself."""
        while self._notices:
            notices.warn(self._notices.pop(0))

    def _read_replies(self, timeout: float) -> bool:
        """True if the recorder said anything."""
        try:
            if not wait(timeout, [self._replies[1]]):
                return False
            data = os.read(self._replies[1], 1 << 16)
        except (OSError, ValueError) as error:
            reraise_if_from_handler(error)
            return False
        if not data:
            self.on_recorder_lost()
            self._answered = next(self._serials)
            return False
        for line in data.splitlines():  # Each reply is one atomic write.
            reply = json.loads(line)
            self._answered = max(self._answered, reply.get("barrier", 0))
            if "notice" in reply:
                self._notices.append(reply["notice"])
        self._is_stuck = False
        return True

    def _send(self, frame: bytes) -> None:
        lane = self._lane
        if lane is None:
            self._send_by_pipe(frame)
            return
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with ignoring(OSError):  # Mapping the next segment takes a descriptor.
            while self._lane and time.monotonic() < deadline:
                if lane.write(frame):
                    if lane.header[ASLEEP]:
                        self._wake(lane)
                    return
                self._ring()
                time.sleep(0.001)
        self.leave_lane()
        self._send_by_pipe(frame)

    def _wake(self, lane: LaneWriter) -> None:
        lane.header[ASLEEP] = 0
        self._ring()

    def _ring(self) -> None:
        with ignoring(OSError):  # A full pipe will wake the recorder by itself.
            self._write(framing.BELL)

    def _write(self, data: bytes) -> None:
        if self._fd in self._owned:
            os.write(self._fd, data)

    def _send_by_pipe(self, frame: bytes) -> None:
        try:
            if self._lost_writes:
                self._report_loss()
            self._write(frame)
        except BlockingIOError:
            self._send_when_possible(frame)
        except OSError as error:
            reraise_if_from_handler(error)
            if sys.platform == "win32":
                self.on_recorder_lost()

    def _send_when_possible(self, frame: bytes) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._lost_writes and time.monotonic() < deadline:
            try:
                wait(0.1, write=[self._fd])
                self._write(frame)
                return
            except BlockingIOError:
                if self.can_hear_recorder:
                    self._read_replies(0)  # Finds out if the recorder has gone.
            except (OSError, ValueError) as error:
                reraise_if_from_handler(error)
                return
        self._lost_writes += 1

    def _report_loss(self) -> None:
        gap = {"op": "gap", "reason": "the recorder was stuck", "lost_writes": self._lost_writes}
        self._write(b"".join(framing.event_frames(self._pid, next(self._serials), gap)))
        self._lost_writes = 0


def _enlarge(pipe: int) -> None:
    import fcntl

    with ignoring(OSError):  # Past the user's quota, the default size has to do.
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
