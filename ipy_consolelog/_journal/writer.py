"""Appends formatted lines to a log's parts, and follows the log if its folder is renamed.

Nothing is buffered here. After an OSError, `write` can be called again with the same buffer, since
the bytes that reached the disk have been removed from it.
"""

import contextlib
import errno
import os
import re
import time
from collections.abc import Callable, Mapping

from .._os.files import TrackedFolder
from .._store import paths
from .._store.line_format import FINISHED, FORMAT, format_lines, format_marker
from . import retention
from .options import LogOptions

# Matches the timestamp that starts each line of a log, such as 2025-01-31T09:30:00.123+01:00.
_TIMESTAMP = re.compile(rb"^\d{4}-\S{24}(?= )", re.MULTILINE)
_OPEN_FLAGS = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def marker_line(keyword: str, fields: Mapping[str, object]) -> bytes:
    """One marker, such as `start` or `gap`, as a line of a log with the current time."""
    return format_lines(time.time(), "log", FINISHED, format_marker(keyword, fields))


def _with_timestamp_of(lines: bytearray, following: bytearray) -> bytearray:
    """Give markers the timestamp of the line that follows, so that times never run backwards."""
    timestamp = _TIMESTAMP.match(following)
    return bytearray(_TIMESTAMP.sub(timestamp[0], lines)) if timestamp else lines


class RotatingWriter:
    """Writes one log as a series of parts, and deletes those that `retention` gives up."""

    def __init__(
        self, path: str, log_id: str, start_fields: Mapping[str, object], options: LogOptions
    ) -> None:
        self.path = path
        self._id = log_id
        self._start_fields = start_fields
        self.options = options
        self._fd: int | None = None
        self._part: int | None = None
        self._size = 0
        self._preamble = bytearray()  # These markers are written before any other line.
        # These markers for deleted parts join the preamble once no line is half written.
        self._deletion_gaps = bytearray()
        self._has_lines = False
        self._mid_line = False
        self._folder: TrackedFolder | None = None
        # This counts the bytes written, less those that this writer has deleted or found missing.
        self.written = 0
        self.has_vanished = False  # Someone else has removed lines that were written.
        # These say why parts were deleted, if any were.
        self.deletion_reasons: tuple[str, ...] = ()
        self.size_limit = retention.SizeLimit()
        # This is the size of all parts. It is too high if someone else has deleted one.
        self._log_bytes = 0

    @property
    def end(self) -> tuple[int, int] | None:
        """The number and size of the part that is being written."""
        return None if self._part is None else (self._part, self._size)

    def check_location(self) -> None:
        """Notice whether the log has been moved, deleted or emptied."""
        self._follow_folder()
        self._check_file()

    def write(self, data: bytearray) -> None:
        """Write `data`, which must end with a line feed, removing from it what has been written."""
        self.check_location()
        while data or (self._deletion_gaps and not self._mid_line):
            try:
                self._write_some(data)
            except OSError as error:
                if error.errno not in _DISK_FULL or not self._make_space_on_a_full_disk():
                    raise

    def close(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None:
            with contextlib.suppress(OSError):
                os.close(fd)

    def _write_some(self, data: bytearray) -> None:
        """Write as much as the current part takes, or else move on to the next part."""
        if self._fd is None:
            self._open()
        if self._deletion_gaps and not self._mid_line:
            self._preamble += self._deletion_gaps
            self._deletion_gaps.clear()
        if self._preamble and not self._mid_line:
            self._preamble = _with_timestamp_of(self._preamble, data)
        self._write_prefix(self._preamble, len(self._preamble))
        if not data:
            return
        end = data.rfind(b"\n", 0, max(0, self._part_bytes - self._size)) + 1
        if self._mid_line or not (end or self._has_lines):
            end = data.find(b"\n") + 1  # A line is never split between parts.
        if end:
            self._has_lines = True
            self._write_prefix(data, end)
        else:
            self._rotate()

    @property
    def _part_bytes(self) -> int:
        if self.options.max_parts == "auto":
            return min(self.options.max_bytes, self.size_limit.part_bytes)
        return self.options.max_bytes

    def _write_prefix(self, data: bytearray, end: int) -> None:
        """Write the first `end` bytes of `data` to the current part, and remove them."""
        assert self._fd is not None
        while end:
            try:
                with memoryview(data) as view, view[:end] as part:
                    written = os.write(self._fd, part)
            except OSError as error:
                # A stale NFS handle never recovers, so the next attempt must open the file again.
                if error.errno == errno.ESTALE:
                    self.close()
                raise
            self._mid_line = data[written - 1 : written] != b"\n"
            del data[:written]
            self._size += written
            self._log_bytes += written
            self.written += written
            end -= written

    def _follow_folder(self) -> None:
        folder, name = os.path.split(self.path)
        if moved := self._folder and self._folder.path_now():
            self.path = os.path.join(moved, name)
        else:
            self._folder = TrackedFolder(folder)

    def _check_file(self) -> None:
        """Start afresh if someone has deleted, replaced or emptied the part that is open."""
        if self._fd is None or self._part is None:
            return
        try:
            at_path = os.stat(paths.part_path(self.path, self._part))
            if os.path.samestat(at_path, os.fstat(self._fd)) and at_path.st_size >= self._size:
                return
        except OSError:
            pass
        self.close()
        self._preamble = bytearray(marker_line("gap", {"reason": "the log was deleted or emptied"}))
        self.has_vanished, self.written = True, 0
        self._log_bytes = sum(retention.part_sizes(self.path).values())

    def _open(self) -> None:
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        if self._part is None:  # A recorder that replaces another carries on in its last part.
            sizes = retention.part_sizes(self.path)
            self._part, self._log_bytes = max(sizes, default=0), sum(sizes.values())
        self.size_limit.measure(os.path.dirname(self.path), self._log_bytes)
        self._fd = os.open(paths.part_path(self.path, self._part), _OPEN_FLAGS, 0o600)
        self._size = os.fstat(self._fd).st_size
        self._has_lines = self._size > 0
        if not self._size:
            fields = {"format": FORMAT, "id": self._id, "part": self._part, **self._start_fields}
            self._preamble[:0] = marker_line("start", fields)
            self._make_space_for_a_new_part()
            self._mid_line = False
        elif not self._mid_line:
            os.lseek(self._fd, -1, os.SEEK_END)
            if os.read(self._fd, 1) != b"\n":
                self._preamble[:0] = b"\n"

    def _rotate(self) -> None:
        assert self._part is not None
        self.close()
        self._part += 1

    def _make_space_for_a_new_part(self) -> None:
        max_parts, limit = self.options.max_parts, self.size_limit
        if max_parts == "auto":
            if limit.is_passed_by(self._log_bytes):
                self._delete_parts(limit.reason, lambda _: limit.is_passed_by(self._log_bytes))
        elif max_parts:
            # The first part and the new one count towards `max_parts` too.
            self._delete_parts(retention.MAX_PARTS_REASON, lambda middle: middle + 2 > max_parts)

    def _make_space_on_a_full_disk(self) -> bool:
        """Give up one part if the log is large enough. True if that is worth another try."""
        threshold = retention.MAX_LOG_BYTES_ON_A_FULL_DISK
        if self.options.max_parts != "auto" or self._log_bytes <= threshold:
            return False
        gaps_before = len(self._deletion_gaps)
        self._delete_parts(
            retention.FULL_DISK_REASON,
            lambda _: self._log_bytes > threshold and len(self._deletion_gaps) == gaps_before,
        )
        return len(self._deletion_gaps) > gaps_before

    def _delete_parts(self, reason: str, is_too_large: Callable[[int], bool]) -> None:
        """Delete the oldest middle parts while `is_too_large`, given how many of them are left."""
        sizes = retention.part_sizes(self.path)
        self._log_bytes = sum(sizes.values())
        middle = [part for part in sizes if 0 < part < (self._part or 0)]
        for index, part in enumerate(middle):
            if not is_too_large(len(middle) - index):
                return
            self._delete_part(part, sizes[part], reason)

    def _delete_part(self, part: int, size: int, reason: str) -> None:
        # The counts change first, so that no reader takes the missing part for damage.
        before = self.deletion_reasons, self.written
        self.deletion_reasons = tuple(dict.fromkeys((*self.deletion_reasons, reason)))
        self.written = max(0, self.written - size)
        try:
            os.unlink(paths.part_path(self.path, part))
        # Windows refuses while the part is being read. The next rotation tries again.
        except OSError:
            self.deletion_reasons, self.written = before
            return
        self._log_bytes -= size
        why = "" if reason == retention.MAX_PARTS_REASON else f", {reason}"
        fields = {"reason": f"an older part was deleted{why}", "deleted_part": part}
        self._deletion_gaps += marker_line("gap", fields)
