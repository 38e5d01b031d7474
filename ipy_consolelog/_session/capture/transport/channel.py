"""The session's end of the channel, which is one pipe to its recorder.

Sending takes no lock and buffers nothing. So any thread, forked child, signal handler or finalizer
may send at any moment, and what has been sent outlives `kill -9`. No fault here raises.
"""

import itertools
import os
import sys
from collections.abc import Callable
from threading import get_ident
from time import monotonic

from ...._config import notices
from ...._journal import messages
from ...._os import fds, system
from ...._os.fds import wait
from ...._os.interruptions import ignoring, reraise_if_from_handler
from ...._os.quick_pipe import HIGH_DESCRIPTOR, QuickPipe
from ... import framing
from ...events import Envelope, Event, Gap, Reply, ServerNotice, WidgetChanged
from ...framing import END, MAX_PAYLOAD

_KINDS = ("out", "err", "res", "exc")
_encode = str.encode  # The method is not used, since a subclass of str may override it.
_MAX_CACHED_HEADERS = 1000
# A recorder that is silent for this long is taken to be stuck, and the program goes on without it.
_STUCK_SECONDS = 3.0
_START_SECONDS = 20.0
_REPLY_SLICE_SECONDS = 0.01


class Channel:
    """Sends a session's text and events to its recorder, and reads the recorder's replies."""

    def __init__(
        self,
        shared_with_forks: fds.OwnedDescriptors,
        private: fds.OwnedDescriptors,
        for_recorder: fds.OwnedDescriptors,
    ) -> None:
        """Create the two pipes, and add each of their ends to one of three sets.

        A forked child keeps `shared_with_forks` open, and closes `private`. The ends in
        `for_recorder` are passed to the recorder.
        """
        self.read_end, write_end = for_recorder.pipe(
            writer=shared_with_forks, lowest=HIGH_DESCRIPTOR
        )
        self.replies, self.reply_write_end = private.pipe(writer=for_recorder)
        fds.stop_blocking(self.replies)
        # While this process keeps the reading end open too, no write can raise SIGPIPE.
        spare = [shared_with_forks.add(fds.duplicate(self.read_end))] if system.CAN_GUARD else []
        self._initialize(shared_with_forks, private, [write_end, *spare])

    def _initialize(
        self,
        shared_with_forks: fds.OwnedDescriptors,
        private: fds.OwnedDescriptors,
        ends: list[int],
    ) -> None:
        self._shared_with_forks, self._private = shared_with_forks, private
        self._ends, self._fd = ends, ends[0]
        self.pipe = QuickPipe(self._fd)
        self.on_recorder_lost: Callable[[], None] = lambda: None
        self._serials = itertools.count(1)
        self._last_answered_barrier = 0
        self._lost_writes = 0
        self._is_stuck = False
        self._is_starting = True
        self.why_not_started: str | None = None
        self._notices: list[Reply] = []
        self.use_current_pid()

    @property
    def can_hear_recorder(self) -> bool:
        """Whether replies can be read: not in a forked child, nor once the recorder is lost."""
        return self.replies in self._private and self._fd in self._shared_with_forks

    @property
    def ends(self) -> list[int]:
        """The descriptors that a `WorkerChannel` needs, or none once any of them is closed."""
        return self._ends if all(fd in self._shared_with_forks for fd in self._ends) else []

    def use_current_pid(self) -> None:
        """Put the current process's id in each frame from now on. A forked child calls this."""
        self._pid = os.getpid()
        self._headers: dict[str, dict[int, bytes]] = {kind: {} for kind in _KINDS}

    def text(self, kind: str, text: str) -> None:
        """Send printed text of this kind, as written by the current thread."""
        self.send_text(self._headers[kind].get(get_ident()) or self.new_header(kind), text)

    def send_text(self, header: bytes, text: str) -> None:
        """Every print comes through here, so the usual case is one write and little else."""
        data = _encode(text, "utf-8", "replace")
        is_usual = 0 < len(data) <= MAX_PAYLOAD and not self._lost_writes
        if not (is_usual and self.pipe.try_write(header + data + END)):
            for frame in framing.text_frames(header, text):
                self._send(frame)

    def new_header(self, kind: str) -> bytes:
        """Make and cache the header of the current thread's frames of this kind."""
        headers = self._headers[kind]
        if len(headers) > _MAX_CACHED_HEADERS:
            headers.clear()
        header = headers[get_ident()] = framing.header(kind, self._pid, get_ident())
        return header

    def event(self, event: Event) -> None:
        """Send an event, without waiting for the recorder to handle it."""
        if type(event) is WidgetChanged and (short := framing.widget_frame(self._pid, event)):
            self._send(short)
            return
        for frame in self._frames(event):
            self._send(frame)

    def wait_for_start(self) -> None:
        """Wait until the recorder has replied for the first time, or `why_not_started` is set."""
        deadline = monotonic() + _START_SECONDS
        while self._is_starting and self.can_hear_recorder:
            if not self._read_replies(_REPLY_SLICE_SECONDS) and monotonic() > deadline:
                self._lose_recorder(f"the recorder did not start in {_START_SECONDS:g} s")

    def barrier(self, event: Event | None = None, *, settle: bool = False) -> None:
        """Send an event that follows all descriptor output so far, and wait until it is handled.

        With `settle`, also wait until every finished line is on disk. A stuck recorder is not
        waited for.
        """
        self.wait_for_start()
        if not self.can_hear_recorder:
            return
        serial = next(self._serials)
        for frame in self._frames(event, serial, settle):
            self._send(frame)
        deadline = monotonic() + _STUCK_SECONDS
        while self._last_answered_barrier < serial and self.can_hear_recorder:
            # The wait is in short slices, since another thread may read the reply to this barrier.
            if self._read_replies(0 if self._is_stuck else _REPLY_SLICE_SECONDS):
                deadline = monotonic() + _STUCK_SECONDS
            elif self._is_stuck or monotonic() > deadline:
                self._is_stuck = True
                return

    def show_notices(self) -> None:
        """Show warnings that the recorder could not show itself."""
        while self._notices:
            reply = self._notices.pop(0)
            warn = notices.warn_in_server_log if isinstance(reply, ServerNotice) else notices.warn
            warn(reply.notice)

    def _frames(self, event: Event | None, barrier: int = 0, settle: bool = False) -> list[bytes]:
        envelope = Envelope(
            pid=self._pid, thread=get_ident(), event=event, barrier=barrier, settle=settle
        )
        return list(framing.event_frames(next(self._serials), envelope))

    def _read_replies(self, timeout: float) -> bool:
        """Read any replies that arrive within the timeout. Returns whether there were any."""
        try:
            if not wait(timeout, [self.replies]):
                return False
            data = os.read(self.replies, 1 << 16)
        except (OSError, ValueError) as error:
            reraise_if_from_handler(error)
            return False
        if not data:
            self._lose_recorder(f"the recorder could not be run with {sys.executable}")
            return False
        self._is_starting = False
        for line in data.splitlines():  # Each reply is one atomic write.
            reply = messages.decode(line, Reply)
            self._last_answered_barrier = max(self._last_answered_barrier, reply.barrier)
            if reply.notice:
                self._notices.append(reply)
        self._is_stuck = False
        return True

    def _lose_recorder(self, why_if_starting: str) -> None:
        if self._is_starting:
            self.why_not_started, self._is_starting = why_if_starting, False
        self.on_recorder_lost()

    def _send(self, frame: bytes) -> None:
        """Write one frame. If the pipe is full, wait for the recorder to read from it.

        If the recorder is stuck, frames are dropped and counted. A `Gap` is sent when the pipe has
        space again.
        """
        if not self._lost_writes and self.pipe.try_write(frame):
            return
        self.wait_for_start()
        deadline = monotonic() + _STUCK_SECONDS
        while self._fd in self._shared_with_forks:
            try:
                if self._lost_writes:
                    gap = Gap(reason="the recorder was stuck", lost_writes=self._lost_writes)
                    os.write(self._fd, b"".join(self._frames(gap)))
                    self._lost_writes = 0
                os.write(self._fd, frame)
                return
            except OSError as error:
                reraise_if_from_handler(error)
                if not isinstance(error, BlockingIOError):
                    self.on_recorder_lost()
                    return
            if self._lost_writes or monotonic() > deadline:
                self._lost_writes += 1
                return
            with ignoring(OSError, ValueError):  # Another thread may have closed the pipe.
                wait(0.1, write=[self._fd])
            if self.can_hear_recorder:
                self._read_replies(0)  # This read notices if the recorder has gone.


class WorkerChannel(Channel):
    """A spawned worker's end of its parent's channel. It sends, and reads no replies."""

    def __init__(self, owned: fds.OwnedDescriptors, ends: list[int]) -> None:
        self.replies = -1
        self._initialize(owned, fds.OwnedDescriptors(), ends)
