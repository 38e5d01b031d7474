"""Turns what writers print into a log and its status record. Every recorder is built on this.

Call it from one thread. No call waits on a failing disk, apart from `close`.
"""

import codecs
import os
import time
from collections.abc import Hashable, Iterable, Mapping

from .._os import process
from .._store.line_format import CONTINUED, FINISHED, SNAPSHOT, format_lines, format_marker
from .._store.runs.records import HEARTBEAT_SECONDS, Record, Status
from .._store.terminal.colors import strip_color
from .._store.terminal.fold import HOLD_SECONDS, Block, Screen
from .disk import LAST_WRITE_SECONDS, LogDisk, RecordDisk
from .mask import Masker
from .options import LogOptions
from .retention import part_sizes
from .writer import RotatingWriter

CRASH_HEADING = b"Fatal Python error: "
_FIRST_SNAPSHOT_SECONDS = 1.0
_RAREST_SNAPSHOT_SECONDS = 600.0
_SEND_SECONDS = 0.02
_SEND_LENGTH = 1 << 15
_RECORD_SECONDS = 0.2
_MAX_SOURCES = 256
_MAX_PREVIEW_LINES = 200
_MAX_PREVIEW_LENGTH = 4000
_SETTLE_SECONDS = 0.25
_MAX_LOSSES = 5
_MAX_ERROR_LENGTH = 300


class Source:
    """One writer's unreleased lines. While it is `held`, all of them count as unfinished."""

    def __init__(self, screen: Screen, encoding: str) -> None:
        self.screen = screen
        self.decoder = codecs.getincrementaldecoder(encoding)("replace")
        self.held = False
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
        """With `resume`, carry on from a recorder that was lost, after a `gap` line.

        `max_disk_wait` is for a caller that pauses while the disk is behind: see `LogDisk`.
        """
        self.record = record
        self.masker = Masker(secrets)
        self.sources: dict[Hashable, Source] = {}
        self.options = options
        self.is_blank = True  # No line so far, and so no file.
        self._latest: Source | None = None
        self._continued: Block | None = None
        self._continuing: Source | None = None
        self._last_time = 0.0
        self._unstored = False
        self._sent = 0.0
        self._lines: list[bytes] = []
        record.name = self._mask(record.name)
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
        self.close_sources()  # A screen keeps the colour setting that it began with.
        self.options = self.writer.options = options

    def source(self, key: Hashable, *, terminal: bool = False, encoding: str = "utf-8") -> Source:
        if key not in self.sources:
            if len(self.sources) >= _MAX_SOURCES:
                self.close_source(next(iter(self.sources)))
            screen = Screen(color=self.options.color, terminal=terminal)
            self.sources[key] = Source(screen, encoding)
        return self.sources[key]

    def feed(self, source_key: Hashable, kind: str, data: bytes) -> None:
        source = self.source(source_key)
        if kind in ("err", "exc"):
            self._finish_lines_before_a_stack(source_key, data)
        self._switch_to(source)
        now = time.time()
        source.screen.feed(source.decoder.decode(data), kind, now)
        self.record.last_output = now
        self._unstored = True
        self._release(source, now)

    def settle(self) -> None:
        """Write every finished line now, and wait for a healthy disk to take it."""
        self._switch_to(None)
        self._send()
        self.disk.flush(_SETTLE_SECONDS)

    def resting_place(self) -> tuple[int, int] | None:
        """The log's last part and its size, if every finished line has reached it."""
        is_settling = any(each.screen.is_settling for each in self.sources.values())
        return None if self._lines or is_settling or not self.disk.flush(0) else self.writer.end

    def close_source(self, key: Hashable) -> None:
        """The writer has ended, so its unfinished lines are written whole."""
        if source := self.sources.pop(key, None):
            self._switch_to(source)
            if rest := source.decoder.decode(b"", final=True):
                source.screen.feed(rest, "out", time.time())
            self._write(source.screen.finish(), source)
            self._unstored = True

    def close_sources(self) -> None:
        self._switch_to(None)
        for key in list(self.sources):
            self.close_source(key)

    def marker(self, keyword: str, **fields: object) -> None:
        self._switch_to(None)
        self._write([Block("log", time.time(), format_marker(keyword, fields))], None)

    def note_loss(self, reason: str, **fields: object) -> None:
        """Mark where a fault has cost lines. What we leave out on purpose gets only a `marker`."""
        self.marker("gap", reason=reason, **fields)
        self._add_loss(f"Lines may be missing: {self._mask(reason).rstrip('.')}.")
        self._unstored = True

    def note_error(self, error: str | None) -> None:
        """Masked before it is cut, since half a secret would not be recognised."""
        line = error and strip_color(self._mask(error)).strip().partition("\n")[0]
        self.update_soon(error=line and line[:_MAX_ERROR_LENGTH])

    def update(self, **record_fields: object) -> None:
        vars(self.record).update(record_fields)
        self.record.message = self._mask(self.record.message)
        self._store(time.time())

    def update_soon(self, **record_fields: object) -> None:
        """Like `update`, for changes that may come thousands of times a second."""
        vars(self.record).update(record_fields)
        self._unstored = True

    @property
    def disk_message(self) -> str:
        trouble = self.disk.trouble
        return f"Its log cannot be written: {trouble}." if trouble else ""

    def report_disk_trouble(self) -> None:
        """Keep the record's message up to date, for a recorder that has nothing else to say."""
        if self.disk_message != self.record.message and self.record.ended is None:
            self.update(message=self.disk_message)

    def tick(self) -> float:
        """Do what time has made due. Returns how long the caller may sleep."""
        now = time.time()
        for source in self.sources.values():
            self._release(source, now)
        since_stored = abs(now - self.record.heartbeat)
        for source in self.sources.values():
            if source.snapshot_due is not None and now >= source.snapshot_due:
                self._snapshot(source, now)
        if abs(now - self._sent) >= _SEND_SECONDS:  # Waking the disk's thread is the costly part.
            self._send()
        self._unstored |= self._note_disk_state()
        if since_stored >= (_RECORD_SECONDS if self._unstored else HEARTBEAT_SECONDS):
            self._store(now)
        sources = self.sources.values()
        if self._lines or any(each.screen.is_settling and not each.held for each in sources):
            return HOLD_SECONDS / 4
        waiting = [each.snapshot_due - now for each in self.sources.values() if each.snapshot_due]
        return max(0.0, min(_RECORD_SECONDS if self._unstored else 1.0, *waiting, 1.0))

    def finish(
        self,
        status: Status,
        keyword: str = "end",
        marker_fields: Mapping[str, object] | None = None,
        **record_fields: object,
    ) -> None:
        """Write the last line. Readers go on waiting until the disk has taken it, or never will."""
        self.close_sources()
        self._send()
        self._note_disk_state()
        remarks = {"error": self.record.error, "incomplete": " ".join(self.record.losses) or None}
        self.marker(keyword, **(marker_fields or {}), **remarks)
        self._send(vital=True)
        is_draining = not self.disk.flush(1.0)
        record_fields.setdefault("ended", time.time())
        self.update(status=status, cell=None, is_draining=is_draining, **record_fields)
        self._record_disk.flush(1.0)

    def close(self, patience: float = LAST_WRITE_SECONDS) -> None:
        """Wait that long for a failing disk. Its threads go on until they have written all."""
        self.close_sources()
        self._send()
        deadline = time.monotonic() + patience
        while not (self.disk.flush() or self.disk.is_hopeless) and time.monotonic() < deadline:
            time.sleep(min(self.tick(), _RECORD_SECONDS))
        if self._note_disk_state() or self._unstored:
            self._store(time.time())
        self.disk.close()
        self._record_disk.close(patience)

    def wait_for_record(self, timeout: float) -> None:
        self._record_disk.flush(timeout)

    def _write_lines_left_unfinished(self) -> None:
        """The record still has the unfinished lines of a recorder that was killed."""
        record = self.record
        # If the log has grown since the record was stored, it may have these lines already.
        if record.live and sum(part_sizes(record.path).values()) == (record.written or 0):
            now = time.time()
            self._write([Block(line["kind"], now, line["text"]) for line in record.live], None)

    def _finish_lines_before_a_stack(self, source_key: Hashable, data: bytes) -> None:
        """Last words stand before the stack. A crash cuts every writer short, an error only one."""
        if CRASH_HEADING in data:
            others = [key for key in self.sources if key != source_key]
        else:
            is_traceback = source_key == "err" and b"Traceback (most recent call last):" in data
            others = ["out"] if is_traceback else []
        for key in others:
            if key in self.sources and self.sources[key].screen.is_mid_line:
                self.close_source(key)

    def _switch_to(self, source: Source | None) -> None:
        """Keep lines in the order they were finished, although each source holds some back."""
        if self._latest is not None and self._latest is not source:
            self._release(self._latest, time.time(), at_once=True)
        self._latest = source

    def _release(self, source: Source, now: float, *, at_once: bool = False) -> None:
        if not source.held and (blocks := source.screen.release(now, at_once=at_once)):
            self._write(blocks, source)
            self._unstored = True
            if not source.screen.unfinished():
                source.snapshot_due = None
        if source.snapshot_due is None and (source.held or not source.screen.is_empty):
            source.snapshot_interval = _FIRST_SNAPSHOT_SECONDS
            source.snapshot_due = now + _FIRST_SNAPSHOT_SECONDS

    def _snapshot(self, source: Source, now: float) -> None:
        preview = self._preview(source)
        if not preview:
            source.snapshot_due = None
            return
        if preview != source.snapshot and self._continued is None:
            source.snapshot = preview
            self._last_time = max(self._last_time, now)
            self.is_blank = False
            self._lines += (
                format_lines(self._last_time, kind, SNAPSHOT, text) for kind, text in preview
            )
        source.snapshot_interval = min(source.snapshot_interval * 3, _RAREST_SNAPSHOT_SECONDS)
        source.snapshot_due = now + source.snapshot_interval

    def _preview(self, source: Source) -> list[tuple[str, str]]:
        lines = [
            (block.kind, _shorten(line))
            for block in source.screen.unfinished(everything=source.held)
            for line in self._mask(block.text).split("\n")
        ]
        return lines[-_MAX_PREVIEW_LINES:]

    def _write(self, blocks: list[Block], source: Source | None) -> None:
        for block in _merged(blocks):
            # Times never run backwards in a log, unless the clock itself has been set back.
            if not 0 < self._last_time - block.time < 3600 or self._last_time > time.time():
                self._last_time = block.time
            if self._continued and (self._continuing is not source or block.kind == "log"):
                # A piece promises that the very next line continues it.
                self._lines.append(
                    format_lines(self._last_time, self._continued.kind, FINISHED, "")
                )
            text = self._mask(block.text)
            self._lines.append(format_lines(self._last_time, block.kind, block.mark, text))
            self._continued = block if block.mark == CONTINUED else None
            self._continuing = source
            if len(text) > _SEND_LENGTH:
                self._send()
            self.is_blank = False

    def _send(self, *, vital: bool = False) -> None:
        if self._lines:
            self.disk.put(b"".join(self._lines), vital=vital)
            self._lines.clear()
            self._sent = time.time()

    def _note_disk_state(self) -> bool:
        """Bring the record up to date with the disk. True if there is news."""
        record, disk, writer = self.record, self.disk, self.writer
        before = _disk_state(record)
        is_behind = (record.is_draining or record.unwritten) and not disk.flush(0)
        trouble = disk.trouble or (is_behind and "the disk is not responding")
        record.is_draining = record.is_draining and bool(is_behind) and not disk.is_overdue
        if (path := writer.path) != record.path:
            _note_move(record, path)
        record.written, record.unwritten = writer.written, ""
        record.size_limit = writer.size_limit.bytes
        if trouble:
            folder = os.path.dirname(path)
            record.unwritten = f"Its last lines have not been written to {folder}: {trouble}."
        if disk.dropped_for:
            self._add_loss(f"Some lines could not be written: {disk.dropped_for}.")
        if writer.has_vanished:
            self._add_loss("The log was deleted or emptied while it was being written.")
        for reason in writer.deletion_reasons:
            self._add_loss(f"Older parts were deleted, {reason}.")
        return _disk_state(record) != before

    def _add_loss(self, sentence: str) -> None:
        if sentence not in self.record.losses and len(self.record.losses) < _MAX_LOSSES:
            self.record.losses = [*self.record.losses, sentence]

    def _store(self, now: float) -> None:
        self._note_disk_state()
        if time.process_time() > self._cpu_limit - 1:  # The system gives no warning of its own.
            self.record.cpu_limit = int(self._cpu_limit)
        live = [line for source in self.sources.values() for line in self._preview(source)]
        self.record.live = [
            {"kind": kind, "text": text, "time": self.record.last_output}
            for kind, text in live[-_MAX_PREVIEW_LINES:]
        ]
        self.record.heartbeat = now
        self._unstored = False
        self._record_disk.put(self.record)

    def _mask(self, text: str) -> str:
        return self.masker.mask(text) if self.options.mask_secrets else text


def _disk_state(record: Record) -> tuple[object, ...]:
    return record.path, record.written, record.unwritten, record.is_draining, record.losses


def _note_move(record: Record, path: str) -> None:
    """A notebook that lay beside its log has gone wherever their folder has."""
    home, notebook = os.path.split(record.name)
    if record.runner == "kernel" and home == os.path.dirname(record.path):
        record.name = os.path.join(os.path.dirname(path), notebook)
    record.path = path


def _merged(blocks: list[Block]) -> Iterable[Block]:
    """Join neighbours that share a head, since masking and formatting cost by the call."""
    start = 0
    for end, block in enumerate(blocks, 1):
        following = blocks[end] if end < len(blocks) else None
        if not following or block.mark != FINISHED or not _share_head(block, following):
            text = "\n".join(each.text for each in blocks[start:end])
            yield Block(block.kind, block.time, text, block.mark)
            start = end


def _share_head(one: Block, other: Block) -> bool:
    return one.kind == other.kind and one.time == other.time


def _shorten(line: str) -> str:
    if len(line) <= _MAX_PREVIEW_LENGTH:
        return line
    tail = line[-_MAX_PREVIEW_LENGTH:]
    return "…" + tail[max(0, tail.find("\x1b")) :]  # The cut may fall inside a colour code.
