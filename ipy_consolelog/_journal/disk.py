"""The threads that write logs and records, so that a full or stalled disk blocks nothing else."""

import contextlib
import os
import threading
import time
from collections.abc import Callable

from .._store.line_format import count_finished_lines
from .._store.runs import records
from .writer import RotatingWriter, marker_line

_MAX_BACKLOG_BYTES = 16 << 20
# With a full backlog, wait this long for the present write before dropping lines.
_SLOW_WRITE_SECONDS = 0.5
# A write that takes longer than this is reported as a disk that is not responding.
_STALL_SECONDS = 5.0
_RETRY_SECONDS = 0.5
# A log may be deleted or moved while nothing is written to it, so check for that this often.
_LOCATION_CHECK_SECONDS = 1.0
# The tests set this variable, which every process inherits, so as not to wait a whole minute.
DISK_WAIT_VARIABLE = "_IPY_CONSOLELOG_DISK_WAIT"
# How long a job waits for a failing disk, and how long a run's last lines are offered to it.
DISK_WAIT_SECONDS = float(os.environ.get(DISK_WAIT_VARIABLE) or 60)
# Once a session has ended, its readers wait only this long for a disk that refuses writes.
_REFUSAL_SECONDS = 5.0
# Once any run has ended, its readers wait this long for a disk that does not respond.
LAST_WRITE_SECONDS = 120.0
_BATCH_BYTES = 1 << 20


class LogDisk:
    """A bounded backlog of lines, and the thread that passes them to a log's writer.

    Lines that don't fit are dropped, and a `gap` marker counts them. A caller that can leave its
    input unread, as a job's recorder can, gives a `max_wait` in seconds and pauses while
    `should_pause`. Nothing is dropped until that caller has waited for so long.
    """

    def __init__(self, writer: RotatingWriter, max_wait: float = 0.0) -> None:
        self._writer = writer
        self._max_wait = max_wait
        # The backlog has been full since this time, with no write completed.
        self._full_since: float | None = None
        self._changed = threading.Condition()
        self._backlog = bytearray()
        self._writing_since: float | None = None
        self._error: str | None = None
        self.drop_reason: str | None = None  # Why lines were first dropped.
        self._gap_reason: str | None = None
        self._lost_lines = 0
        self._closed = False
        threading.Thread(target=self._run, daemon=True).start()

    def put(self, lines: bytes, *, never_drop: bool = False) -> None:
        """Queue lines. With `never_drop`, as for a run's last marker, they may pass the bound."""
        with self._changed:
            if not self._max_wait:
                self._wait_while_healthy(lambda: not self._is_full())
            if self._is_full() and self._has_waited_enough() and not never_drop:
                self._lost_lines += count_finished_lines(lines)
                self.drop_reason = self.drop_reason or self._error or "the disk was not responding"
                return
            self._queue_gap_marker()
            self._backlog += lines
            self._changed.notify_all()

    def should_pause(self, extra_backlogs: int = 0) -> bool:
        """Whether the caller should leave its input unread.

        `extra_backlogs` raises the bound by that many times its usual size.
        """
        with self._changed:
            is_over = len(self._backlog) > _MAX_BACKLOG_BYTES * (1 + extra_backlogs)
            return is_over and not self._has_waited_enough()

    def flush(self, max_write_seconds: float = _SLOW_WRITE_SECONDS) -> bool:
        """Wait until everything is written, and return whether it was.

        The wait ends early if the disk refuses a write, or one takes over `max_write_seconds`.
        """
        with self._changed:
            self._wait_while_healthy(self._is_idle, max_write_seconds)
            return self._is_idle()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    @property
    def trouble(self) -> str | None:
        """Why lines are not reaching the disk, if they are not."""
        since = self._writing_since
        if since is not None and time.monotonic() - since > _STALL_SECONDS:
            return self._error or "the disk is not responding"
        return self._error

    @property
    def is_overdue(self) -> bool:
        """Whether the readers of a run that has ended should stop waiting for its last lines."""
        refusal_seconds = DISK_WAIT_SECONDS if self._max_wait else _REFUSAL_SECONDS
        return self._seconds_in_this_write() > (
            refusal_seconds if self._error else LAST_WRITE_SECONDS
        )

    @property
    def should_give_up(self) -> bool:
        """Whether the recorder of a run that has ended should give up its last lines."""
        return self.is_overdue and self._seconds_in_this_write() > max(
            self._max_wait, DISK_WAIT_SECONDS
        )

    def _is_full(self) -> bool:
        return len(self._backlog) > _MAX_BACKLOG_BYTES

    def _has_waited_enough(self) -> bool:
        """Whether the backlog has been full for `max_wait`.

        The first call with a full backlog starts the clock, and the next write resets it.
        """
        self._full_since = self._full_since or time.monotonic()
        return time.monotonic() - self._full_since >= self._max_wait

    def _seconds_in_this_write(self) -> float:
        since = self._writing_since
        return 0.0 if since is None else time.monotonic() - since

    def _is_idle(self) -> bool:
        return not self._backlog and self._writing_since is None

    def _wait_while_healthy(
        self, done: Callable[[], bool], max_write_seconds: float = _SLOW_WRITE_SECONDS
    ) -> None:
        while not done() and not self._error:
            waited = self._seconds_in_this_write()
            if waited >= max_write_seconds:
                return
            self._changed.wait(max_write_seconds - waited)

    def _queue_gap_marker(self) -> None:
        # If the disk failed but no line was lost, a session's log still marks the delay.
        if self._lost_lines or (self._gap_reason and not self._max_wait):
            reason = self._gap_reason or self._error or "the disk was not responding"
            self._backlog += marker_line("gap", {"reason": reason, "lost_lines": self._lost_lines})
        self._lost_lines, self._gap_reason = 0, None

    def _run(self) -> None:
        self._writer.check_location()
        while (batch := self._next_batch()) is not None:
            if not batch:
                self._writer.check_location()
                continue
            started = time.monotonic()
            failure = self._write(batch)
            if time.monotonic() - started > _STALL_SECONDS:
                failure = failure or "the disk was not responding"
            with self._changed:
                self._error = self._writing_since = self._full_since = None
                self._gap_reason = failure or self._gap_reason
                self._queue_gap_marker()
                self._changed.notify_all()
        self._writer.close()

    def _next_batch(self) -> bytearray | None:
        """The next whole lines to write. Empty if there are none yet, and None once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._backlog or self._closed, _LOCATION_CHECK_SECONDS)
            end = self._backlog.find(b"\n", _BATCH_BYTES) + 1 or len(self._backlog)
            batch = self._backlog[:end]
            del self._backlog[:end]
            self._writing_since = time.monotonic() if batch else None
            return None if self._closed and not batch else batch

    def _write(self, batch: bytearray) -> str | None:
        """Keep trying until the batch is on disk. Returns what went wrong on the way."""
        while True:
            try:
                self._writer.write(batch)
                return self._error
            except OSError as error:
                with self._changed:
                    self._error = error.strerror or str(error)
                    self._changed.notify_all()
                time.sleep(_RETRY_SECONDS)


class RecordDisk:
    """The thread that saves the newest state of a record. An unwritable folder stops nothing."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._newest: records.Record | None = None
        self._stored: records.Record | None = None
        self._failing_since: float | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def put(self, record: records.Record) -> None:
        with self._changed:
            self._newest = record.replace(backend=dict(record.backend))
            self._changed.notify_all()

    def flush(self, timeout: float) -> None:
        """Wait until the newest state is saved, unless the disk is refusing writes."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_stored() or self._failing_since, timeout)

    def close(self, timeout: float) -> None:
        """End the thread, after a moment's wait if the disk has only just begun to refuse."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join(timeout)

    def _is_done(self) -> bool:
        failing_for = time.monotonic() - (self._failing_since or time.monotonic())
        return self._closed and (self._is_stored() or failing_for > _REFUSAL_SECONDS)

    def _is_stored(self) -> bool:
        return self._stored is self._newest

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: not self._is_stored() or self._closed)
                record = self._newest
                if record is None or self._is_done():
                    return
            is_saved = _save(record)
            with self._changed:
                if is_saved:
                    self._stored, self._failing_since = record, None
                else:
                    self._failing_since = self._failing_since or time.monotonic()
                self._changed.notify_all()
            if not is_saved:
                time.sleep(_RETRY_SECONDS)


def _save(record: records.Record) -> bool:
    """Save atomically, or else in place, which may still work on a full disk. True on success."""
    for save in (records.save, records.save_in_place):
        with contextlib.suppress(OSError):
            save(record)
            return True
    return False
