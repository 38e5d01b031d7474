"""Takes output events from the recorder's loop, which never waits for them to be written."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from ...._journal.journal import Journal
from ...._store.runs.records import Status
from ... import events
from ..ending import STOPPED, SessionEnding
from .executions import Executions

_MAX_BACKLOG_BYTES = 128 << 20
_EVENT_BYTES = 500  # This is roughly the memory that an event takes, apart from its text.
_MAX_UNSENT_BYTES = 1 << 20
_BATCH_SECONDS = 0.05  # Frames that are superseded within a batch are never written.
_STREAMS = {"out": "stdout", "err": "stderr", "exc": "stderr"}
_STALLED = "Some output was not kept here: the disk was not responding."

_Task = Callable[[], None]


class OutputKeeper:
    """A bounded backlog of output events, and the thread that stores them."""

    def __init__(self, journal: Journal) -> None:
        self.trouble: str | None = None
        self._journal = journal
        self._is_written = True
        self._executions = Executions(journal)
        # By stream: the text that was printed, and that the kernel has not sent to its clients yet.
        # If the kernel dies, this text is added to the running cell.
        self._unsent = {name: bytearray() for name in _STREAMS.values()}
        self._changed = threading.Condition()
        self._backlog: deque[_Task] = deque([self._executions.resume])
        self._backlog_bytes = 0
        self._dropped: set[str | None] = set()  # These requests and widgets are losing events.
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def note_printed(self, kind: str, data: bytes) -> None:
        """Note printed text, until a `Streamed` event shows that the kernel has sent it."""
        unsent = self._unsent[_STREAMS[kind]]
        unsent += data
        del unsent[:-_MAX_UNSENT_BYTES]

    def apply(self, event: events.OutputEvent, *, is_own: bool) -> None:
        """Queue an event, or drop it if the backlog is full.

        `is_own` is False for an event from a forked child.
        """
        if isinstance(event, events.WidgetEvent):
            self._apply_to_widget(event)
            return
        size = _EVENT_BYTES
        if isinstance(event, events.Streamed):
            size += len(event.text)
            if is_own and event.name in self._unsent:
                del self._unsent[event.name][: len(event.text.encode(errors="replace"))]
        elif isinstance(event, events.Shown):
            size += len(event.content or "")
        elif not isinstance(event, events.Cleared):  # The kernel has just flushed its streams.
            self._unsent = {name: bytearray() for name in self._unsent}
        is_output = isinstance(event, events.Streamed | events.Shown)
        place = getattr(event, "captured_by", None) or event.request
        if self._backlog_bytes < _MAX_BACKLOG_BYTES * (1 if is_output else 2):
            self._dropped.discard(place)
            self._put(partial(self._executions.apply, event, time.time()), size)
        elif place not in self._dropped and is_output:
            self._dropped.add(place)
            self.add_gap(_STALLED)
        if isinstance(event, events.Shown) and '"image/' in (event.content or ""):
            # A viewer places a plot among the log's lines by time, and their timestamps are in
            # milliseconds. So the next line must get a later one.
            time.sleep(0.001)

    def add_gap(self, reason: str) -> None:
        self._put(partial(self._executions.add_gap, reason))

    def end(self, ending: SessionEnding) -> None:
        """End whatever was running, because the session has ended."""
        state = "died" if ending.keyword == "died" else "stopped"
        if ending is STOPPED or ending.status is Status.LOST:
            state = "unknown"
        unsent = self._unsent if state != "unknown" else {}
        unsent_text = {name: data.decode(errors="replace") for name, data in unsent.items()}
        self._put(partial(self._executions.end, state, ending.message, unsent_text))

    def report_trouble(self) -> None:
        """Note a failure to write in the session's record, since the outputs' files cannot."""
        why = "" if self._is_written else self.trouble
        if why != self._journal.record.unwritten_outputs:
            self._journal.update(unwritten_outputs=why)

    def close(self, timeout: float) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join(timeout)

    def _apply_to_widget(self, event: events.WidgetEvent) -> None:
        """A widget that misses one change would be stale from then on, so it is dropped whole."""
        size = _EVENT_BYTES + sum(len(each) for each in vars(event).values() if type(each) is str)
        if self._backlog_bytes < _MAX_BACKLOG_BYTES * 2:
            self._dropped.discard(event.widget)
            self._put(partial(self._executions.apply, event, time.time()), size)
        elif event.widget not in self._dropped:
            self._dropped.add(event.widget)
            self._put(partial(self._executions.drop_widget, event.widget, _STALLED))

    def _put(self, task: _Task, size: int = _EVENT_BYTES) -> None:
        with self._changed:
            self._backlog.append(task)
            self._backlog_bytes += size
            self._changed.notify()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._backlog or self._is_closed, None if self._is_written else 1.0
                )
                batch, size, is_last = self._backlog, self._backlog_bytes, self._is_closed
                self._backlog = deque()
            while batch:
                self._attempt(batch.popleft())
            self._is_written = self._attempt(self._executions.write)
            with self._changed:
                # After a failed write the events are still in memory, so they still count towards
                # the backlog.
                self._backlog_bytes -= size if self._is_written else 0
                if is_last:
                    return
                self._changed.wait_for(lambda: self._is_closed, _BATCH_SECONDS)

    def _attempt(self, task: _Task) -> bool:
        """Run a task. Returns whether it succeeded, and sets `trouble` if it did not."""
        try:
            task()
        except Exception as error:
            self.trouble = getattr(error, "strerror", None) or repr(error)
            if not isinstance(error, OSError):
                self._executions.add_gap(f"Some output was not kept here: {self.trouble}.")
            return False
        return True
