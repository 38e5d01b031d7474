"""Turns a program's output into a log and its record. Every recorder is built on `Journal`.

Text takes this route:

1. `feed` gives bytes to a `LineBuffer`, whose screen folds redraws such as progress bars.
2. The screen releases each line once it is finished. `add_blocks` masks and timestamps it.
3. `_send` hands a batch of such lines to the thread that writes them (`disk.LogDisk`).

A line that stays unfinished is shown in the record's `live` field, and is written to the log as a
snapshot from time to time.

Call a journal from one thread. No call waits on a failing disk, apart from `close`.
"""

import codecs
import os
import time
from collections.abc import Callable, Hashable, Iterable, Mapping

from .._os import process
from .._store.line_format import CONTINUED, FINISHED, SNAPSHOT, format_lines, format_marker
from .._store.runs.records import HEARTBEAT_SECONDS, Record, Status
from .._store.terminal.colors import strip_color
from .._store.terminal.fold import LINE_WAIT_SECONDS, FoldedBlock, Screen
from . import disk_state
from .disk import LAST_WRITE_SECONDS, LogDisk, RecordDisk
from .last_line import LastLine
from .mask import Masker
from .options import LogOptions
from .retention import part_sizes
from .writer import RotatingWriter

# `faulthandler` starts its report of a crash with this.
CRASH_HEADING = b"Fatal Python error: "
# An unfinished line gets its first snapshot after this long. The interval then triples each time.
_FIRST_SNAPSHOT_SECONDS = 1.0
_MAX_SNAPSHOT_INTERVAL = 600.0
# Lines are sent to the disk's thread this often, or at once after a text of `_SEND_LENGTH`.
_SEND_SECONDS = 0.02
_SEND_LENGTH = 1 << 15
# A record that keeps changing is saved this often.
_RECORD_SECONDS = 0.2
_MAX_BUFFERS = 256
_MAX_PREVIEW_LINES = 200
_MAX_PREVIEW_LENGTH = 4000
_FLUSH_SECONDS = 0.25
_MAX_ERROR_LENGTH = 300


class LineBuffer:
    """The lines from one stream, such as a thread's stdout, that are not yet in the log.

    While `may_be_replaced` is set, as for a display that can be updated, all of them count as
    unfinished.
    """

    def __init__(self, screen: Screen, encoding: str) -> None:
        self.screen = screen
        self.decoder = codecs.getincrementaldecoder(encoding)("replace")
        self.may_be_replaced = False
        self.snapshot: list[tuple[str, str]] = []
        self.snapshot_due: float | None = None
        self.snapshot_interval = _FIRST_SNAPSHOT_SECONDS


class Journal:
    """The writing end of one log: it folds, masks and timestamps text, and keeps the record."""

    def __init__(
        self,
        record: Record,
        options: LogOptions,
        secrets: Iterable[str] = (),
        *,
        resume: bool = False,
        start_fields: Mapping[str, object] | None = None,
        max_disk_wait: float = 0.0,
    ) -> None:
        """With `resume`, carry on the log of a recorder that was killed, after a `gap` marker.

        `max_disk_wait` is for a caller that pauses while the disk is behind: see `LogDisk`.
        """
        self.record = record
        self.masker = Masker(secrets)
        self.buffers: dict[Hashable, LineBuffer] = {}
        self.options = options
        self.is_blank = True  # This is true until the first line. A blank log has no file.
        # If this is set, it is given each buffer's finished lines, and calls `add_blocks` itself.
        self.intercept: Callable[[list[FoldedBlock], object], None] | None = None
        # The kind and text of unfinished lines that are in no buffer, such as a job's kernel's.
        self.added_unfinished_lines: list[tuple[str, str]] = []
        self._last_buffer: LineBuffer | None = None
        # If the last block written was a piece of a longer line, these are it and its source.
        self._continued_block: FoldedBlock | None = None
        self._continued_source: object = None
        self._last_time = 0.0
        self._last_line = LastLine(record.last_line)
        self._is_record_stale = False
        self._last_send = 0.0
        self._unsent_lines: list[bytes] = []
        record.name = self.mask(record.name)
        fields = {"host": record.host, "pid": record.pid, **(start_fields or {})}
        self.writer = RotatingWriter(record.path, record.id, fields, options)
        self.writer.written = record.written or 0
        self.writer.size_limit.bytes = record.size_limit
        self.disk = LogDisk(self.writer, max_disk_wait)
        self._record_disk = RecordDisk()
        self._cpu_limit = process.cpu_limit()
        if resume and record.type == "job":
            self._write_lines_left_unfinished()
        if resume:
            limit = " at its limit of processor time (ulimit -t)" if record.cpu_limit else ""
            self.note_loss(f"the recorder was restarted{limit}")
        pid = os.getpid()
        self.update(recorder_pid=pid, recorder=process.identify(pid), live=[], cpu_limit=None)

    def change_options(self, options: LogOptions) -> None:
        self.close_buffers()  # A screen keeps the colour setting that it began with.
        self.options = self.writer.options = options

    def buffer(
        self, key: Hashable, *, terminal: bool = False, encoding: str = "utf-8"
    ) -> LineBuffer:
        """The buffer with this key, which is created if it is new."""
        if key not in self.buffers:
            if len(self.buffers) >= _MAX_BUFFERS:
                self.close_buffer(next(iter(self.buffers)))
            screen = Screen(color=self.options.color, terminal=terminal)
            self.buffers[key] = LineBuffer(screen, encoding)
        return self.buffers[key]

    def feed(self, buffer_key: Hashable, kind: str, data: bytes) -> None:
        """Add a stream's next bytes to its buffer. `kind` is the kind of line, such as "out"."""
        buffer = self.buffer(buffer_key)
        if kind in ("err", "exc"):
            self._finish_lines_before_a_traceback(buffer_key, data)
        self._switch_to(buffer)
        now = time.time()
        buffer.screen.feed(buffer.decoder.decode(data), kind, now)
        self.record.last_output = now
        self._is_record_stale = True
        self._release(buffer, now)

    def flush_lines(self) -> None:
        """Write every finished line now, and wait for a healthy disk to take it."""
        self._switch_to(None)
        self._send()
        self.disk.flush(_FLUSH_SECONDS)

    def flushed_position(self) -> tuple[int, int] | None:
        """The log's last part and its size, or None unless every finished line is on disk."""
        has_lines_due = any(each.screen.has_lines_due for each in self.buffers.values())
        return (
            None
            if self._unsent_lines or has_lines_due or not self.disk.flush(0)
            else self.writer.end
        )

    def close_buffer(self, key: Hashable) -> None:
        """Write out and forget the buffer of a stream that has ended, unfinished lines too."""
        if buffer := self.buffers.pop(key, None):
            self._switch_to(buffer)
            if rest := buffer.decoder.decode(b"", final=True):
                buffer.screen.feed(rest, "out", time.time())
            (self.intercept or self.add_blocks)(buffer.screen.finish(), buffer)
            self._is_record_stale = True

    def close_buffers(self) -> None:
        self._switch_to(None)
        for key in list(self.buffers):
            self.close_buffer(key)

    def marker(self, keyword: str, **fields: object) -> None:
        """Write a marker, after every line that is finished."""
        self._switch_to(None)
        self.add_blocks([FoldedBlock("log", time.time(), format_marker(keyword, fields))], None)

    def note_loss(self, reason: str, **fields: object) -> None:
        """Mark where a fault has cost lines, in the log and in the record.

        For text that is left out on purpose, use `marker` instead.
        """
        self.marker("gap", reason=reason, **fields)
        cause = self.mask(reason).rstrip(".")
        disk_state.add_loss(self.record, f"Lines may be missing: {cause}.")
        self._is_record_stale = True

    def note_error(self, error: str | None) -> None:
        """Put the first line of the exception that ended the run in the record.

        It is masked before it is shortened, since half a secret would not be recognised.
        """
        line = error and strip_color(self.mask(error)).strip().partition("\n")[0]
        if line and len(line) > _MAX_ERROR_LENGTH:
            line = f"{line[: _MAX_ERROR_LENGTH - 1]}…"
        self.update_soon(error=line)

    def forget_last_line(self) -> None:
        """Call this as a cell starts, so that an earlier cell's line is not taken for its own."""
        self._last_line = LastLine()

    def update(self, **record_fields: object) -> None:
        """Change fields of the record, and save it."""
        vars(self.record).update(record_fields)
        self.record.message = self.mask(self.record.message)
        self._save_record(time.time())

    def update_soon(self, **record_fields: object) -> None:
        """Like `update`, for changes that may come thousands of times a second."""
        vars(self.record).update(record_fields)
        self._is_record_stale = True

    @property
    def disk_message(self) -> str:
        """A sentence for the user about a failing disk. Empty while the disk works."""
        trouble = self.disk.trouble
        return f"Its log cannot be written: {trouble}." if trouble else ""

    def report_disk_trouble(self) -> None:
        """Make `disk_message` the record's message, for a recorder that has no other."""
        if self.disk_message != self.record.message and self.record.ended is None:
            self.update(message=self.disk_message)

    def tick(self) -> float:
        """Release, send and save whatever is due. Returns how long the caller may sleep."""
        now = time.time()
        for buffer in self.buffers.values():
            self._release(buffer, now)
        since_saved = abs(now - self.record.heartbeat)
        for buffer in self.buffers.values():
            if buffer.snapshot_due is not None and now >= buffer.snapshot_due:
                self._snapshot(buffer, now)
        # Lines are sent in batches, because waking the disk's thread is the costly part.
        if abs(now - self._last_send) >= _SEND_SECONDS:
            self._send()
        self._is_record_stale |= self._note_disk_state()
        if since_saved >= (_RECORD_SECONDS if self._is_record_stale else HEARTBEAT_SECONDS):
            self._save_record(now)
        return self._seconds_until_next_tick(now)

    def _seconds_until_next_tick(self, now: float) -> float:
        buffers = self.buffers.values()
        if self._unsent_lines or any(
            each.screen.has_lines_due and not each.may_be_replaced for each in buffers
        ):
            return LINE_WAIT_SECONDS / 4
        until_save = _RECORD_SECONDS if self._is_record_stale else 1.0
        until_snapshots = [each.snapshot_due - now for each in buffers if each.snapshot_due]
        return max(0.0, min([until_save, *until_snapshots]))

    def finish(
        self,
        status: Status,
        keyword: str = "end",
        marker_fields: Mapping[str, object] | None = None,
        **record_fields: object,
    ) -> None:
        """Write the log's last marker, and the run's final status.

        If the disk is behind, the record says `is_draining`, and readers go on waiting until the
        disk has taken the last line or is overdue.
        """
        self.close_buffers()
        self._send()
        self._note_disk_state()
        remarks = {"error": self.record.error, "incomplete": " ".join(self.record.losses) or None}
        self.marker(keyword, **(marker_fields or {}), **remarks)
        self._send(never_drop=True)
        is_draining = not self.disk.flush(1.0)
        record_fields.setdefault("ended", time.time())
        self.update(status=status, cell=None, is_draining=is_draining, **record_fields)
        self._record_disk.flush(1.0)

    def close(self, timeout: float = LAST_WRITE_SECONDS) -> None:
        """Write what remains, waiting up to `timeout` seconds for a failing disk.

        After that, the disk's threads keep trying for as long as the process lives.
        """
        self.close_buffers()
        self._send()
        deadline = time.monotonic() + timeout
        while not (self.disk.flush() or self.disk.should_give_up) and time.monotonic() < deadline:
            time.sleep(min(self.tick(), _RECORD_SECONDS))
        if self._note_disk_state() or self._is_record_stale:
            self._save_record(time.time())
        self.disk.close()
        self._record_disk.close(timeout)

    def wait_for_record(self, timeout: float) -> None:
        """Wait until the record's newest state is on disk."""
        self._record_disk.flush(timeout)

    def _write_lines_left_unfinished(self) -> None:
        """Write the unfinished lines that a killed recorder left in the record."""
        record = self.record
        # If the log has grown since the record was stored, it may have these lines already.
        if record.live and sum(part_sizes(record.path).values()) == (record.written or 0):
            now = time.time()
            self.add_blocks(
                [FoldedBlock(line["kind"], now, line["text"]) for line in record.live], None
            )

    def _finish_lines_before_a_traceback(self, buffer_key: Hashable, data: bytes) -> None:
        """End any half-written line, so that it stands before the traceback in `data`.

        A crash cuts every buffer short. An ordinary exception ends only stdout's line.
        """
        if CRASH_HEADING in data:
            others = [key for key in self.buffers if key != buffer_key]
        else:
            is_traceback = buffer_key == "err" and b"Traceback (most recent call last):" in data
            others = ["out"] if is_traceback else []
        for key in others:
            if key in self.buffers and self.buffers[key].screen.is_mid_line:
                self.close_buffer(key)

    def _switch_to(self, buffer: LineBuffer | None) -> None:
        """Release the previous buffer's lines, so that the log has lines in the order they ended.

        A screen delays its finished lines for a moment, in case they are drawn over.
        """
        if self._last_buffer is not None and self._last_buffer is not buffer:
            self._release(self._last_buffer, time.time(), at_once=True)
        self._last_buffer = buffer

    def _release(self, buffer: LineBuffer, now: float, *, at_once: bool = False) -> None:
        """Append the lines that a buffer has finished, and schedule a snapshot of the rest."""
        if not buffer.may_be_replaced and (blocks := buffer.screen.release(now, at_once=at_once)):
            (self.intercept or self.add_blocks)(blocks, buffer)
            self._is_record_stale = True
            if not buffer.screen.unfinished():
                buffer.snapshot_due = None
        if buffer.snapshot_due is None and (buffer.may_be_replaced or not buffer.screen.is_empty):
            buffer.snapshot_interval = _FIRST_SNAPSHOT_SECONDS
            buffer.snapshot_due = now + _FIRST_SNAPSHOT_SECONDS

    def _snapshot(self, buffer: LineBuffer, now: float) -> None:
        """Append a copy of a buffer's unfinished lines if they changed, and schedule the next."""
        preview = self._preview(buffer)
        if not preview:
            buffer.snapshot_due = None
            return
        if preview != buffer.snapshot and self._continued_block is None:
            buffer.snapshot = preview
            self._last_time = max(self._last_time, now)
            self.is_blank = False
            self._unsent_lines += (
                format_lines(self._last_time, kind, SNAPSHOT, text) for kind, text in preview
            )
        buffer.snapshot_interval = min(buffer.snapshot_interval * 3, _MAX_SNAPSHOT_INTERVAL)
        buffer.snapshot_due = now + buffer.snapshot_interval

    def _preview(self, buffer: LineBuffer) -> list[tuple[str, str]]:
        """The kind and masked text of each of a buffer's unfinished lines."""
        lines = [
            (block.kind, _shorten(line))
            for block in buffer.screen.unfinished(everything=buffer.may_be_replaced)
            for line in self.mask(block.text).split("\n")
        ]
        return lines[-_MAX_PREVIEW_LINES:]

    def add_blocks(self, blocks: list[FoldedBlock], source: object) -> None:
        """Mask, timestamp and format these blocks, and add them to the unsent lines.

        `source` says whose they are, so that only the same source continues a long line.
        """
        for block in _merge_blocks(blocks):
            # Times never run backwards in a log, unless the clock itself has been set back.
            is_out_of_order = 0 < self._last_time - block.time < 3600
            if not is_out_of_order or self._last_time > time.time():
                self._last_time = block.time
            if self._continued_block and (self._continued_source != source or block.kind == "log"):
                # A continued block promises that the very next line continues it. Something else
                # comes next, so end that line first.
                self._unsent_lines.append(
                    format_lines(self._last_time, self._continued_block.kind, FINISHED, "")
                )
            text = self.mask(block.text)
            self._last_line.note(block.kind, text, block.time)
            self._unsent_lines.append(format_lines(self._last_time, block.kind, block.mark, text))
            self._continued_block = block if block.mark == CONTINUED else None
            self._continued_source = source
            if len(text) > _SEND_LENGTH:
                self._send()
            self.is_blank = False

    def _send(self, *, never_drop: bool = False) -> None:
        if self._unsent_lines:
            self.disk.put(b"".join(self._unsent_lines), never_drop=never_drop)
            self._unsent_lines.clear()
            self._last_send = time.time()

    def _note_disk_state(self) -> bool:
        return disk_state.copy_to_record(self.record, self.disk, self.writer)

    def _save_record(self, now: float) -> None:
        self._note_disk_state()
        if time.process_time() > self._cpu_limit - 1:  # The system gives no warning of its own.
            self.record.cpu_limit = int(self._cpu_limit)
        previews = {buffer: self._preview(buffer) for buffer in self.buffers.values()}
        # The first bar is shown as the run's progress, and a cell's says more than papermill's.
        live = [(kind, self.mask(text)) for kind, text in self.added_unfinished_lines]
        live += (line for preview in previews.values() for line in preview)
        if self.record.status is Status.FAILED:
            self.record.last_line = self._last_line.get_after_failure()
        else:
            newest = previews.get(self._last_buffer, []) if self._last_buffer else []
            self.record.last_line = self._last_line.get("\n".join(text for _, text in newest))
        self.record.live = [
            {"kind": kind, "text": text, "time": self.record.last_output}
            for kind, text in live[-_MAX_PREVIEW_LINES:]
        ]
        self.record.heartbeat = now
        self._is_record_stale = False
        self._record_disk.put(self.record)

    def mask(self, text: str) -> str:
        """The text as the log would have it."""
        return self.masker.mask(text) if self.options.mask_secrets else text


def _merge_blocks(blocks: list[FoldedBlock]) -> Iterable[FoldedBlock]:
    """Join neighbouring blocks of one kind and time, to mask and format them in one call."""
    start = 0
    for end, block in enumerate(blocks, 1):
        following = blocks[end] if end < len(blocks) else None
        if (
            not following
            or block.mark != FINISHED
            or not _have_same_kind_and_time(block, following)
        ):
            text = "\n".join(each.text for each in blocks[start:end])
            yield FoldedBlock(block.kind, block.time, text, block.mark)
            start = end


def _have_same_kind_and_time(one: FoldedBlock, other: FoldedBlock) -> bool:
    return one.kind == other.kind and one.time == other.time


def _shorten(line: str) -> str:
    """The end of a line that is too long for a preview."""
    if len(line) <= _MAX_PREVIEW_LENGTH:
        return line
    tail = line[-_MAX_PREVIEW_LENGTH:]
    # The cut may fall inside a colour code, so start at the next code if there is one.
    return "…" + tail[max(0, tail.find("\x1b")) :]
