"""One open file of a log, read in bounded blocks of whole lines, and the cursors into it.

A cursor is `PART-OFFSET-STAMP`. The stamp sums the file's first bytes and those just before the
offset, so that a cursor knows, with no state kept, when its file was truncated or replaced.
Where a file is replayed, many lines may end at one offset, so a fourth field says which.
"""

from __future__ import annotations

import errno
import os
import re
import stat
import sys
from typing import NamedTuple
from zlib import crc32

from ..errors import ConsoleLogError
from ..line_format import CONTINUED, FINISHED, FORMAT, MAX_PIECE_BYTES, SNAPSHOT
from . import line_parsers
from .entries import Entry
from .replay import Replay

BLOCK_BYTES = 1 << 16
_LONGEST_LINE = MAX_PIECE_BYTES + 1024  # Any line of ours fits. Longer foreign ones come in pieces.
_HEAD_BYTES = 4096
_STAMP_BYTES = 128
_CURSOR = re.compile(r"([0-9]{1,9})-([0-9]{1,18})-([0-9a-f]{1,8})(?:-([0-9]{1,9}))?")
_COMPRESSED = (b"\x1f\x8b\x08", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd", b"PK\x03\x04")


class Position(NamedTuple):
    part: int = 0
    offset: int = 0
    stamp: int = 0
    line: int = 0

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
        return cls(int(match[1]), int(match[2]), int(match[3], 16), int(match[4] or 0))

    def __str__(self) -> str:
        return f"{self.part}-{self.offset}-{self.stamp:x}" + (f"-{self.line}" if self.line else "")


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
            found = os.fstat(self._file.fileno())
            self.size = found.st_size
            self._head = self.read(0, _HEAD_BYTES)
            encoding = line_parsers.encoding_of(self._head)
            self.start_fields = line_parsers.start_fields(self._head, encoding)
            self.dialect = self._sniff(encoding)
        except BaseException:
            self._file.close()
            raise
        self.size -= self.size % self.dialect.unit
        self._replay = None
        if isinstance(self.dialect, line_parsers.ForeignText) and b"\n" in self.dialect.line_end:
            version = (found.st_dev, found.st_ino, found.st_mtime_ns, self.size, self._head)
            self._replay = Replay(self.read, self.size, self.dialect, version)
        # Blocks are cut between offsets, so these keep a reading to its own side of a cursor.
        self._after, self._until = (0, 0), (sys.maxsize, 0)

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
        fits = position.offset <= self.size
        return fits and self.position(position.offset).stamp == position.stamp

    def start_at(self, position: Position) -> int:
        """Give no entry before this position. Returns the offset to read on from."""
        self._after = position.offset, position.line
        return position.offset

    def stop_at(self, position: Position) -> int:
        """Give no entry after this position. Returns the offset to read back from."""
        self._until = position.offset, position.line
        return position.offset + (self.dialect.unit if position.line else 0)

    def is_replayed(self, offset: int, block: bytes) -> bool:
        """If so, its entries are not its lines one for one, and are slower to find."""
        return self._replay is not None and self._replay.covers(offset, offset + len(block))

    def block_after(self, offset: int, size: int = BLOCK_BYTES) -> bytes:
        """Whole lines from `offset` on, or one piece of a huge line. Empty if there is neither."""
        dialect = self.dialect
        for length in (size, _LONGEST_LINE):
            if (settled := self._settled(offset + length)) is not None:
                return self.read(offset, settled)
            data = self.read(offset, offset + length)
            if (last := dialect.rfind(data, dialect.line_end)) >= 0:
                return data[: last + dialect.unit]
            if len(data) < length:
                return b""
        cut = dialect.rfind(data, "\r".encode(dialect.encoding))
        return data[: cut if cut > 0 else dialect.last_character(data)]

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
        """Where the unfinished lines start, or with none, the size."""
        if (settled := self._settled(self.size)) is not None:
            return settled
        block = self.block_before(self.size)
        return self.size - len(block) + self._whole_lines(block, len(block))

    def unfinished(self, offset: int) -> Entry | None:
        """A foreign file's last lines, from `offset`. In ours, that is just a write under way."""
        if self._replay and self._replay.settled is not None:
            text = "\n".join(self._replay.unfinished(offset))
        else:
            data = b"" if self.is_ours else self.read(offset, self.size)
            text = self.dialect.parse(data)[3] if data else ""
        return Entry("out", SNAPSHOT, None, text, str(self.position(offset))) if text else None

    def entries(self, offset: int, block: bytes) -> list[Entry]:
        """Parse the block that starts at `offset`."""
        entries: list[Entry] = []
        done, end = 0, offset + len(block)
        for segment in self._replay.segments(offset, end) if self._replay else ():
            whole = self._whole_lines(block, segment.start - offset)
            entries += self._lines(offset + done, block[done:whole])
            for at, line, text in segment.lines:
                if offset <= at < end and self._after < (at, line) <= self._until:
                    cursor = str(self.position(at)._replace(line=line))
                    entries.append(Entry("out", FINISHED, None, text, cursor))
            if segment.end >= end:
                return entries
            done = self._whole_lines(block, segment.end - offset)
        return entries + self._lines(offset + done, block[done:])

    def merged(self, offset: int, block: bytes) -> list[Entry]:
        """As `entries`, but far faster: plain lines come as one entry, without their times."""
        if not self.is_replayed(offset, block) and (plain := self.dialect.parse_plain(block)):
            kind, text = plain
            return [Entry(kind, FINISHED, None, text, str(self.position(offset + len(block))))]
        return self.entries(offset, block)

    def _settled(self, reach: int) -> int | None:
        """Where a replayed file's finished lines end, if that is within reach."""
        return self._replay.settled_by(reach) if self._replay else None

    def _whole_lines(self, block: bytes, length: int) -> int:
        """How many of the block's first `length` bytes are whole lines."""
        last = self.dialect.rfind(block[: max(0, length)], self.dialect.line_end)
        return last + self.dialect.unit if last >= 0 else 0

    def _lines(self, offset: int, block: bytes) -> list[Entry]:
        if not block:
            return []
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

    def _sniff(self, encoding: str) -> line_parsers.Dialect:
        if self.start_fields is not None:
            if self.start_fields["format"] != str(FORMAT):
                raise ConsoleLogError(
                    f"{self.path} is in log format {self.start_fields['format']}, which this "
                    "version cannot read. Upgrade ipy-consolelog."
                )
            return line_parsers.OurFormat(encoding)
        if self._head.startswith(_COMPRESSED):
            raise ConsoleLogError(f"{self.path} is compressed. Unpack it first.")
        if "\n" in self._head.decode(encoding, "replace"):
            return line_parsers.ForeignText(encoding)
        head, tail = (
            self.read(start, start + BLOCK_BYTES + 4).decode(encoding, "ignore").lstrip("\ufeff")
            for start in (0, max(0, self.size - BLOCK_BYTES) // 4 * 4)
        )
        return line_parsers.ForeignText(encoding, line_parsers.sniff_line_end(head, tail))

    def _unreadable(self, error: Exception) -> ConsoleLogError:
        reason = getattr(error, "strerror", None) or error
        return ConsoleLogError(
            f"Cannot read {self.path} ({reason}). Check the path and its access."
        )


def _is_stale(error: Exception) -> bool:
    """How NFS reports a file that another host has just deleted or replaced."""
    return isinstance(error, OSError) and error.errno == errno.ESTALE
