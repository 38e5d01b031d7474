"""Appends formatted lines to a log's parts, wherever their folder goes. It holds nothing back.

After an OSError, `write` can be called again with the same buffer: what reached the disk has been
removed from it.
"""

import contextlib
import errno
import os
import re
import time
from collections.abc import Mapping

from .._os.folders import Folder
from .._store import paths
from .._store.lines import FINISHED, FORMAT, format_lines, format_marker
from .options import LogOptions

_STAMP = re.compile(rb"^\d{4}-\S{24}(?= )", re.MULTILINE)
_FLAGS = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


def marker_line(keyword: str, fields: Mapping[str, object]) -> bytes:
    return format_lines(time.time(), "log", FINISHED, format_marker(keyword, fields))


def _restamped(lines: bytearray, following: bytearray) -> bytearray:
    """Give our lines the time of the line after them, so that times never run backwards."""
    stamp = _STAMP.match(following)
    return bytearray(_STAMP.sub(stamp[0], lines)) if stamp else lines


class RotatingWriter:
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
        self._preamble = bytearray()  # Our own lines, which go before any others.
        self._has_lines = False
        self._mid_line = False
        self._folder: Folder | None = None
        self.written = 0  # By this writer, and neither deleted by it nor known to have gone.
        self.has_vanished = False  # Someone else has removed lines that were written.
        self.has_deleted_parts = False

    @property
    def end(self) -> tuple[int, int] | None:
        """The part that it writes to, and its size."""
        return None if self._part is None else (self._part, self._size)

    def look(self) -> None:
        """Notice whether the log has been moved, deleted or emptied."""
        self._follow_folder()
        self._check_file()

    def write(self, data: bytearray) -> None:
        """Move `data`, which ends with a line feed, to the disk."""
        self.look()
        while data:
            if self._fd is None:
                self._open()
            if self._preamble and not self._mid_line:
                self._preamble = _restamped(self._preamble, data)
            self._move(self._preamble, len(self._preamble))
            end = data.rfind(b"\n", 0, max(0, self.options.max_bytes - self._size)) + 1
            if not end and (self._mid_line or not self._has_lines):
                end = data.find(b"\n") + 1  # A line is never split between parts.
            if end:
                self._has_lines = True
                self._move(data, end)
            else:
                self._rotate()

    def close(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None:
            with contextlib.suppress(OSError):
                os.close(fd)

    def _move(self, data: bytearray, end: int) -> None:
        assert self._fd is not None
        while end:
            try:
                with memoryview(data) as view, view[:end] as part:
                    written = os.write(self._fd, part)
            except OSError as error:
                if error.errno == errno.ESTALE:
                    self.close()
                raise
            self._mid_line = data[written - 1 : written] != b"\n"
            del data[:written]
            self._size += written
            self.written += written
            end -= written

    def _follow_folder(self) -> None:
        folder, name = os.path.split(self.path)
        if moved := self._folder and self._folder.path_now():
            self.path = os.path.join(moved, name)
        else:
            self._folder = Folder(folder)

    def _check_file(self) -> None:
        """Start afresh if someone has deleted, replaced or emptied the part that we hold."""
        if self._fd is None or self._part is None:
            return
        try:
            named = os.stat(paths.part_path(self.path, self._part))
            if os.path.samestat(named, os.fstat(self._fd)) and named.st_size >= self._size:
                return
        except OSError:
            pass
        self.close()
        self._preamble = bytearray(marker_line("gap", {"reason": "the log was deleted or emptied"}))
        self.has_vanished, self.written = True, 0

    def _open(self) -> None:
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        if self._part is None:  # A recorder that replaces another carries on in its last part.
            self._part = max(paths.existing_parts(self.path), default=0)
        self._fd = os.open(paths.part_path(self.path, self._part), _FLAGS, 0o600)
        self._size = os.fstat(self._fd).st_size
        self._has_lines = self._size > 0
        if not self._size:
            fields = {"format": FORMAT, "id": self._id, "part": self._part, **self._start_fields}
            self._preamble[:0] = marker_line("start", fields)
            self._preamble += self._drop_old_parts(self._part)
            self._mid_line = False
        elif not self._mid_line:
            os.lseek(self._fd, -1, os.SEEK_END)
            if os.read(self._fd, 1) != b"\n":
                self._preamble[:0] = b"\n"

    def _rotate(self) -> None:
        assert self._part is not None
        self.close()
        self._part += 1

    def _drop_old_parts(self, newest: int) -> bytes:
        """Make room for a new part, and return the `gap` lines that say so."""
        if not self.options.max_parts:
            return b""
        middle = [part for part in paths.existing_parts(self.path) if 0 < part < newest]
        gaps = b""
        for part in middle[: max(0, len(middle) + 2 - self.options.max_parts)]:
            before = self.has_deleted_parts, self.written
            try:
                size = os.path.getsize(path := paths.part_path(self.path, part))
                self.has_deleted_parts, self.written = True, max(0, self.written - size)
                os.unlink(path)
            except OSError:  # Windows refuses while it is being read. The next part tries again.
                self.has_deleted_parts, self.written = before
            else:
                gaps += marker_line(
                    "gap", {"reason": "an older part was deleted", "deleted_part": part}
                )
        return gaps
