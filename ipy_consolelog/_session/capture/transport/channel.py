"""The session's end of the channel to its recorder: one pipe.

Sending takes no lock and keeps nothing back, so any thread, forked child, signal handler or
finalizer may send at any moment, and what has been sent outlives `kill -9`. No fault here raises.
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
from ...._os.interruptions import ignoring, reraise_if_from_handler
from ...._os.quick_pipe import FAR_DESCRIPTOR, QuickPipe
from ...._os.waiting import wait
from ... import framing
from ...events import Envelope, Event, Gap, Reply, ServerNotice
from ...framing import END, MAX_PAYLOAD

_KINDS = ("out", "err", "res", "exc")
_encode = str.encode  # Not the method, which a subclass of str may have changed.
_MAX_KNOWN_THREADS = 1000
# A recorder that is silent for this long is taken to be stuck, and the program goes on without it.
_PATIENCE_SECONDS = 3.0
_START_SECONDS = 20.0
_REPLY_SLICE_SECONDS = 0.01


class Channel:
    """Sends a session's text and events to its recorder, and reads the recorder's replies."""

    def __init__(
        self,
        lasting: fds.OwnedDescriptors,
        private: fds.OwnedDescriptors,
        theirs: fds.OwnedDescriptors,
    ) -> None:
        """Forked children keep `lasting` and close `private`. `theirs` go to the recorder."""
        self.outlet, inlet = theirs.pipe(writer=lasting, lowest=FAR_DESCRIPTOR)
        self.replies, self.reply_inlet = private.pipe(writer=theirs)
        fds.stop_blocking(self.replies)
        # Holding the outlet too means that no write raises SIGPIPE.
        spare = [lasting.add(fds.duplicate(self.outlet))] if system.CAN_GUARD else []
        self._begin(lasting, private, [inlet, *spare])

    def _begin(
        self, lasting: fds.OwnedDescriptors, private: fds.OwnedDescriptors, ends: list[int]
    ) -> None:
        self._lasting, self._private = lasting, private
        self._ends, self._fd = ends, ends[0]
        self.pipe = QuickPipe(self._fd)
        self.on_recorder_lost: Callable[[], None] = lambda: None
        self._serials = itertools.count(1)
        self._answered = 0
        self._lost_writes = 0
        self._is_stuck = False
        self._is_starting = True
        self.why_not_started: str | None = None
        self._notices: list[Reply] = []
        self.adopt()

    @property
    def can_hear_recorder(self) -> bool:
        """False in a forked child, and once the recorder is given up."""
        return self.replies in self._private and self._fd in self._lasting

    @property
    def ends(self) -> list[int]:
        """What another process needs for a `WorkerChannel`. Empty once any has been closed."""
        return self._ends if all(fd in self._lasting for fd in self._ends) else []

    def adopt(self) -> None:
        """Send as this process from now on. A forked child calls it."""
        self._pid = os.getpid()
        self._heads: dict[str, dict[int, bytes]] = {kind: {} for kind in _KINDS}

    def text(self, kind: str, text: str) -> None:
        self.send_text(self._heads[kind].get(get_ident()) or self.new_head(kind), text)

    def send_text(self, head: bytes, text: str) -> None:
        """Every print comes through here, so the usual case is one write and little else."""
        data = _encode(text, "utf-8", "replace")
        is_usual = 0 < len(data) <= MAX_PAYLOAD and not self._lost_writes
        if not (is_usual and self.pipe.try_write(head + data + END)):
            for frame in framing.text_frames(head, text):
                self._send(frame)

    def new_head(self, kind: str) -> bytes:
        """What this thread's frames of that kind begin with."""
        heads = self._heads[kind]
        if len(heads) > _MAX_KNOWN_THREADS:
            heads.clear()
        head = heads[get_ident()] = framing.head(kind, self._pid, get_ident())
        return head

    def event(self, event: Event) -> None:
        for frame in self._frames(event):
            self._send(frame)

    def wait_for_start(self) -> None:
        """Until the recorder has first answered, or `why_not_started` is set."""
        deadline = monotonic() + _START_SECONDS
        while self._is_starting and self.can_hear_recorder:
            if not self._read_replies(_REPLY_SLICE_SECONDS) and monotonic() > deadline:
                self._lose_recorder(f"the recorder did not start in {_START_SECONDS:g} s")

    def barrier(self, event: Event | None = None, *, settle: bool = False) -> None:
        """Send an event that follows all descriptor output so far, and wait until it is handled."""
        self.wait_for_start()
        if not self.can_hear_recorder:
            return
        serial = next(self._serials)
        for frame in self._frames(event, serial, settle):
            self._send(frame)
        deadline = monotonic() + _PATIENCE_SECONDS
        while self._answered < serial and self.can_hear_recorder:
            # In slices, since another thread may read our answer for us.
            if self._read_replies(0 if self._is_stuck else _REPLY_SLICE_SECONDS):
                deadline = monotonic() + _PATIENCE_SECONDS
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
        """True if the recorder said anything."""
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
            self._answered = max(self._answered, reply.barrier)
            if reply.notice:
                self._notices.append(reply)
        self._is_stuck = False
        return True

    def _lose_recorder(self, why_if_starting: str) -> None:
        if self._is_starting:
            self.why_not_started, self._is_starting = why_if_starting, False
        self.on_recorder_lost()

    def _send(self, frame: bytes) -> None:
        if not self._lost_writes and self.pipe.try_write(frame):
            return
        self.wait_for_start()
        deadline = monotonic() + _PATIENCE_SECONDS
        while self._fd in self._lasting:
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
            with ignoring(OSError, ValueError):  # Another thread may have closed it.
                wait(0.1, write=[self._fd])
            if self.can_hear_recorder:
                self._read_replies(0)  # Finds out if the recorder has gone.


class WorkerChannel(Channel):
    """Only sends, as a forked child's does."""

    def __init__(self, owned: fds.OwnedDescriptors, ends: list[int]) -> None:
        self.replies = -1
        self._begin(owned, fds.OwnedDescriptors(), ends)
