"""One open file of a log, read in bounded blocks of whole lines, and the cursors into it.

A cursor is `PART-OFFSET-STAMP`. The stamp sums the file's first bytes and those just before the
offset, so that a cursor knows, with no state kept, when its file was truncated or replaced.
"""

from __future__ import annotations

import errno
import os
import re
import stat
from typing import NamedTuple
from zlib import crc32

from . import dialects
from .entries import Entry
from .errors import ConsoleLogError
from .lines import CONTINUED, FINISHED, FORMAT, MAX_PIECE_BYTES, SNAPSHOT

BLOCK_BYTES = 1 << 16
_LONGEST_LINE = MAX_PIECE_BYTES + 1024  # Any line of ours fits. Longer foreign ones come in pieces.
_HEAD_BYTES = 4096
_STAMP_BYTES = 128
_CURSOR = re.compile(r"([0-9]{1,9})-([0-9]{1,18})-([0-9a-f]{1,8})")
_COMPRESSED = (b"\x1f\x8b\x08", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd", b"PK\x03\x04")


class Position(NamedTuple):
    part: int = 0
    offset: int = 0
    stamp: int = 0

    @classmethod
    def parse(cls, cursor: str | None) -> Position:
        """None is the start."""
        if cursor is None:
            return cls()
        match = _CURSOR.fullmatch(cursor) if isinstance(cursor, str) else None
        if not match:
            raise ConsoleLogError(
                f"{cursor!r:.80} is not a cursor. Pass one that reading this log gave you."
            )
        return cls(int(match[1]), int(match[2]), int(match[3], 16))

    def __str__(self) -> str:
        return f"{self.part}-{self.offset}-{self.stamp:x}"


class Part:
    """The file as it was when opened: what is appended later belongs to the next reading."""

    def __init__(self, path: str, number: int) -> None:
        """Raise FileNotFoundError if it is missing, and ConsoleLogError if it is unreadable."""
        self.path = path
        self.number = number
        try:
            # Asked first, since opening a named pipe would block, and disturb its writer.
            if not stat.S_ISREG(os.stat(path).st_mode):
                raise ConsoleLogError(f"{path} is not a regular file. Give the path of a log.")
            self._file = open(path, "rb", buffering=0)  # noqa: SIM115  Closed by __exit__.
        except FileNotFoundError:
            raise
        except (OSError, ValueError) as error:
            if _is_stale(error):
                raise FileNotFoundError(path) from error
            raise self._unreadable(error) from None
        try:
            self.size = os.fstat(self._file.fileno()).st_size
            self._head = self.read(0, _HEAD_BYTES)
            encoding = dialects.encoding_of(self._head)
            self.start_fields = dialects.start_fields(self._head, encoding)
            self.dialect = self._sniff(encoding)
        except BaseException:
            self._file.close()
            raise
        self.size -= self.size % self.dialect.unit

    def __enter__(self) -> Part:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def is_ours(self) -> bool:
        return self.start_fields is not None

    def read(self, start: int, end: int) -> bytes:
        try:
            self._file.seek(start)
            return self._file.read(max(0, min(end, self.size) - start))
        except OSError as error:
            if _is_stale(error):
                return b""
            raise self._unreadable(error) from None

    def position(self, offset: int) -> Position:
        before = self.read(max(0, offset - _STAMP_BYTES), offset)
        head = self._head[: min(offset, _STAMP_BYTES)]
        return Position(self.number, offset, crc32(before, crc32(head)))

    def holds(self, position: Position) -> bool:
        # A file's first few bytes may have been too few to show that it is UTF-16.
        fits = position.offset <= self.size and not position.offset % self.dialect.unit
        return fits and self.position(position.offset) == position

    def block_after(self, offset: int, size: int = BLOCK_BYTES) -> bytes:
        """Whole lines from `offset` on, or one piece of a huge line. Empty if there is neither."""
        dialect = self.dialect
        for length in (size, _LONGEST_LINE):
            data = self.read(offset, offset + length)
            if (last := dialect.rfind(data, dialect.line_end)) >= 0:
                return data[: last + dialect.unit]
            if len(data) < length:
                return b""
        cut = dialect.rfind(data, "\r".encode(dialect.encoding))
        if cut <= 0:
            cuts = range(len(data) - dialect.unit, len(data) - 5, -dialect.unit)
            cut = next((at for at in cuts if not dialect.is_inside_character(data, at)), cuts[0])
        return data[:cut]

    def block_before(self, offset: int) -> bytes:
        """The lines that end at `offset`, or one piece of a huge line."""
        dialect = self.dialect
        for length in (BLOCK_BYTES, _LONGEST_LINE):
            data = self.read(max(0, offset - length), offset)
            if offset <= length:
                return data
            first = dialect.find(data, dialect.line_end)
            if 0 <= first < len(data) - dialect.unit:
                return data[first + dialect.unit :]
        if len(data) < _LONGEST_LINE:
            return b""  # Truncated just now.
        cut = dialect.find(data[: -2 * dialect.unit], "\r".encode(dialect.encoding))
        if cut < 0:
            cuts = range(0, 4, dialect.unit)
            cut = next((at for at in cuts if not dialect.is_inside_character(data, at)), 0)
        return data[cut:]

    def end_of_lines(self) -> int:
        """Where the last line starts if it has no line end yet, else the size."""
        block = self.block_before(self.size)
        last = self.dialect.rfind(block, self.dialect.line_end)
        return self.size - len(block) + (last + self.dialect.unit if last >= 0 else 0)

    def unfinished(self, offset: int) -> Entry | None:
        """A foreign file's last line, from `offset`. In ours, that is just a write under way."""
        if self.is_ours or not (data := self.read(offset, self.size)):
            return None
        kind, _, time, text = self.dialect.parse(data)
        return Entry(kind, SNAPSHOT, time, text, str(self.position(offset))) if text else None

    def entries(self, offset: int, block: bytes) -> list[Entry]:
        """Parse the block that starts at `offset`."""
        parse, unit, number = self.dialect.parse, self.dialect.unit, self.number
        base = max(0, offset - _STAMP_BYTES)
        window = self.read(base, offset) + block
        head_sum = crc32(self._head[:_STAMP_BYTES])
        *lines, piece = self.dialect.split(block)
        entries = []
        end = offset
        for line in lines:
            end += len(line) + unit
            if end < _STAMP_BYTES:
                cursor = str(self.position(end))
            else:  # The same, without a read for each line.
                stamp = crc32(window[end - base - _STAMP_BYTES : end - base], head_sum)
                cursor = f"{number}-{end}-{stamp:x}"
            entries.append(Entry(*parse(line), cursor))
        if piece:
            end += len(piece)
            kind, _, time, text = parse(piece)
            redrawn = self.read(end, end + unit) == "\r".encode(self.dialect.encoding)
            mark = SNAPSHOT if redrawn else CONTINUED
            entries.append(Entry(kind, mark, time, text, str(self.position(end))))
        # The parts read as one log, and this line may fall between the pieces of another.
        return entries[1:] if offset == 0 and number and self.is_ours else entries

    def merged(self, offset: int, block: bytes) -> list[Entry]:
        """As `entries`, but far faster: plain lines come as one entry, without their times."""
        if plain := self.dialect.parse_plain(block):
            kind, text = plain
            return [Entry(kind, FINISHED, None, text, str(self.position(offset + len(block))))]
        return self.entries(offset, block)

    def _sniff(self, encoding: str) -> dialects.Dialect:
        if self.start_fields is not None:
            if self.start_fields["format"] != str(FORMAT):
                raise ConsoleLogError(
                    f"{self.path} is in log format {self.start_fields['format']}, which this "
                    "version cannot read. Upgrade ipy-consolelog."
                )
            return dialects.OurFormat(encoding)
        if self._head.startswith(_COMPRESSED):
            raise ConsoleLogError(f"{self.path} is compressed. Unpack it first.")
        if "\n" in self._head.decode(encoding, "replace"):
            return dialects.ForeignText(encoding)
        head, tail = (
            self.read(start, start + BLOCK_BYTES + 4).decode(encoding, "ignore").lstrip("\ufeff")
            for start in (0, max(0, self.size - BLOCK_BYTES) // 4 * 4)
        )
        return dialects.ForeignText(encoding, dialects.sniff_line_end(head, tail))

    def _unreadable(self, error: Exception) -> ConsoleLogError:
        reason = getattr(error, "strerror", None) or error
        return ConsoleLogError(
            f"Cannot read {self.path} ({reason}). Check the path and its access."
        )


def _is_stale(error: Exception) -> bool:
    """How NFS reports a file that another host has just deleted or replaced."""
    return isinstance(error, OSError) and error.errno == errno.ESTALE
