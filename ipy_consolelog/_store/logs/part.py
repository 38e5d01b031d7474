"""One open file of a log, read in bounded blocks of whole lines, and the cursors into it.

A cursor is `PART-OFFSET-CHECKSUM`. The checksum covers the file's first bytes and those just before
the offset. So a reader that keeps no state can still tell that the file was truncated or replaced.
Where a file is replayed, several lines may end at one offset, and a fourth field says which.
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
# Every line that a recorder writes fits in this. A foreign file's longer lines are read in pieces.
_MAX_LINE_BYTES = MAX_PIECE_BYTES + 1024
_HEAD_BYTES = 4096
_CHECKSUM_BYTES = 128
_CURSOR = re.compile(r"([0-9]{1,9})-([0-9]{1,18})-([0-9a-f]{1,8})(?:-([0-9]{1,9}))?")
# The first bytes of gzip, xz, Zstandard and zip files.
_COMPRESSED_SIGNATURES = (b"\x1f\x8b\x08", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd", b"PK\x03\x04")


class Position(NamedTuple):
    """A parsed cursor. `str` turns it back into one, and the default is the start of a log."""

    part: int = 0
    offset: int = 0
    checksum: int = 0
    line: int = 0  # For a replayed line, its `ReplayedLine.number`. Otherwise 0.

    @classmethod
    def parse(cls, cursor: str | None) -> Position:
        """The position that a cursor names. None stands for the start of the log."""
        if cursor is None:
            return cls()
        match = _CURSOR.fullmatch(cursor) if isinstance(cursor, str) else None
        if not match:
            raise ConsoleLogError(
                f"{cursor!r:.80} is not a cursor. Pass one that reading this log gave you."
            )
        return cls(int(match[1]), int(match[2]), int(match[3], 16), int(match[4] or 0))

    def __str__(self) -> str:
        cursor = f"{self.part}-{self.offset}-{self.checksum:x}"
        return f"{cursor}-{self.line}" if self.line else cursor


class Part:
    """One file of a log, as it was when it was opened. Bytes appended later are not seen."""

    def __init__(self, path: str, number: int) -> None:
        """Raise FileNotFoundError if the file is missing, and ConsoleLogError if unreadable."""
        self.path = path
        self.number = number
        try:
            # This check comes first, since opening a named pipe would block and disturb its writer.
            if not stat.S_ISREG(os.stat(path).st_mode):
                raise ConsoleLogError(f"{path} is not a regular file. Give the path of a log.")
            self._file = open(path, "rb", buffering=0)  # noqa: SIM115  `__exit__` closes it.
        except FileNotFoundError:
            raise
        except (OSError, ValueError) as error:
            if _is_stale(error):
                raise FileNotFoundError(path) from error
            raise self._read_error(error) from None
        try:
            status = os.fstat(self._file.fileno())
            self.size = status.st_size
            self._head = self.read(0, _HEAD_BYTES)
            encoding = line_parsers.encoding_of(self._head)
            self.start_fields = line_parsers.start_fields(self._head, encoding)
            self.parser = self._choose_parser(encoding)
        except BaseException:
            self._file.close()
            raise
        self.size -= self.size % self.parser.unit_size  # The last code unit may be half written.
        self._replay = None
        if (
            isinstance(self.parser, line_parsers.ForeignTextParser)
            and b"\n" in self.parser.line_end
        ):
            version = (status.st_dev, status.st_ino, status.st_mtime_ns, self.size, self._head)
            self._replay = Replay(self.read, self.size, self.parser, version)
        # A cursor may lie between replayed lines that share an offset, where no block can be cut.
        # These bounds, each an offset and a line, drop the lines on the cursor's other side.
        self._lower_bound = (0, 0)
        self._upper_bound = (sys.maxsize, 0)

    def __enter__(self) -> Part:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def has_log_format(self) -> bool:
        """Whether a recorder wrote this file. If not, it is a foreign file."""
        return self.start_fields is not None

    def read(self, start: int, end: int) -> bytes:
        """The bytes between two offsets. There are fewer if the file has shrunk or gone."""
        try:
            self._file.seek(start)
            return self._file.read(max(0, min(end, self.size) - start))
        except OSError as error:
            if _is_stale(error):
                return b""
            raise self._read_error(error) from None

    def position(self, offset: int) -> Position:
        """The position of this offset, with its checksum."""
        before = self.read(max(0, offset - _CHECKSUM_BYTES), offset)
        head = self._head[: min(offset, _CHECKSUM_BYTES)]
        return Position(self.number, offset, crc32(before, crc32(head)))

    def position_before(self, entry: Entry, offset: int, block: bytes) -> Position:
        """The position just before an entry of the block that starts at `offset`."""
        end, unit_size = Position.parse(entry.cursor), self.parser.unit_size
        if end.line:
            return end._replace(line=end.line - 1)
        return self.position(
            offset + self._length_of_whole_lines(block, end.offset - offset - unit_size)
        )

    def contains(self, position: Position) -> bool:
        """Whether the file still has the bytes that it had when this position was made."""
        fits = position.offset <= self.size
        return fits and self.position(position.offset).checksum == position.checksum

    def start_at(self, position: Position) -> int:
        """Omit the entries before this position, and return the offset to read on from."""
        self._lower_bound = position.offset, position.line
        return position.offset

    def stop_at(self, position: Position) -> int:
        """Omit the entries after this position, and return the offset to read back from."""
        self._upper_bound = position.offset, position.line
        return position.offset + (self.parser.unit_size if position.line else 0)

    def is_replayed(self, offset: int, block: bytes) -> bool:
        """Whether a block needs a replay. Its entries then differ from the file's lines."""
        return self._replay is not None and self._replay.covers(offset, offset + len(block))

    def block_after(self, offset: int, size: int = BLOCK_BYTES) -> bytes:
        """Whole lines from `offset` on, or one piece of a huge line. Empty if there is neither."""
        parser = self.parser
        for length in (size, _MAX_LINE_BYTES):
            if (finished_end := self._replayed_end_up_to(offset + length)) is not None:
                return self.read(offset, finished_end)
            data = self.read(offset, offset + length)
            if (last := parser.rfind(data, parser.line_end)) >= 0:
                return data[: last + parser.unit_size]
            if len(data) < length:
                return b""
        # A huge line is often one bar that was redrawn many times, so cut it at a redraw.
        cut = parser.rfind(data, parser.carriage_return)
        return data[: cut if cut > 0 else parser.start_of_last_character(data)]

    def block_before(self, offset: int) -> bytes:
        """The lines that end at `offset`, or one piece of a huge line."""
        parser = self.parser
        for length in (BLOCK_BYTES, _MAX_LINE_BYTES):
            data = self.read(max(0, offset - length), offset)
            if offset <= length:
                return data
            first = parser.find(data, parser.line_end)
            if 0 <= first < len(data) - parser.unit_size:
                return data[first + parser.unit_size :]
        if len(data) < _MAX_LINE_BYTES:
            return b""  # The file has just been truncated.
        cut = parser.find(data[: -2 * parser.unit_size], parser.carriage_return)
        return data[cut if cut >= 0 else parser.start_of_first_character(data) :]

    def end_of_lines(self) -> int:
        """The offset where the finished lines end, and any unfinished ones begin."""
        if (finished_end := self._replayed_end_up_to(self.size)) is not None:
            return finished_end
        block = self.block_before(self.size)
        return self.size - len(block) + self._length_of_whole_lines(block, len(block))

    def unfinished(self, offset: int) -> Entry | None:
        """A foreign file's unfinished lines, which begin at `offset`, as one entry.

        In a recorder's file, bytes after the last line end are only a write in progress.
        """
        if self._replay and self._replay.finished_end is not None:
            text = "\n".join(self._replay.unfinished(offset))
        else:
            data = b"" if self.has_log_format else self.read(offset, self.size)
            text = self.parser.parse(data)[3] if data else ""
        return Entry("out", SNAPSHOT, None, text, str(self.position(offset))) if text else None

    def entries(self, offset: int, block: bytes) -> list[Entry]:
        """Parse the block that starts at `offset`."""
        entries: list[Entry] = []
        parsed, end = 0, offset + len(block)
        for segment in self._replay.segments(offset, end) if self._replay else ():
            plain_end = self._length_of_whole_lines(block, segment.start - offset)
            entries += self._parse_lines(offset + parsed, block[parsed:plain_end])
            for line_offset, line, text in segment.lines:
                if (
                    offset <= line_offset < end
                    and self._lower_bound < (line_offset, line) <= self._upper_bound
                ):
                    cursor = str(self.position(line_offset)._replace(line=line))
                    entries.append(Entry("out", FINISHED, None, text, cursor))
            if segment.end >= end:
                return entries
            parsed = self._length_of_whole_lines(block, segment.end - offset)
        return entries + self._parse_lines(offset + parsed, block[parsed:])

    def merged_entries(self, offset: int, block: bytes) -> list[Entry]:
        """Like `entries`, but far faster: plain lines come as one entry, without their times."""
        if not self.is_replayed(offset, block) and (plain := self.parser.parse_plain_block(block)):
            kind, text = plain
            return [Entry(kind, FINISHED, None, text, str(self.position(offset + len(block))))]
        return self.entries(offset, block)

    def _replayed_end_up_to(self, offset: int) -> int | None:
        """Where a replayed file's finished lines end, unless that is past `offset`."""
        return self._replay.finished_end_up_to(offset) if self._replay else None

    def _length_of_whole_lines(self, block: bytes, length: int) -> int:
        """How many of the block's first `length` bytes are whole lines."""
        last = self.parser.rfind(block[: max(0, length)], self.parser.line_end)
        return last + self.parser.unit_size if last >= 0 else 0

    def _parse_lines(self, offset: int, block: bytes) -> list[Entry]:
        """One entry for each line of a block that needs no replay."""
        if not block:
            return []
        parse, unit_size, number = self.parser.parse, self.parser.unit_size, self.number
        base = max(0, offset - _CHECKSUM_BYTES)
        window = self.read(base, offset) + block
        head_checksum = crc32(self._head[:_CHECKSUM_BYTES])
        *lines, piece = self.parser.split(block)
        entries = []
        end = offset
        for line in lines:
            end += len(line) + unit_size
            if end < _CHECKSUM_BYTES:
                cursor = str(self.position(end))
            else:  # This equals `self.position(end)`, but saves a read for each line.
                checksum = crc32(window[end - base - _CHECKSUM_BYTES : end - base], head_checksum)
                cursor = f"{number}-{end}-{checksum:x}"
            entries.append(Entry(*parse(line), cursor))
        if piece:
            end += len(piece)
            kind, _, time, text = parse(piece)
            is_redrawn = self.read(end, end + unit_size) == self.parser.carriage_return
            mark = SNAPSHOT if is_redrawn else CONTINUED
            entries.append(Entry(kind, mark, time, text, str(self.position(end))))
        if offset == 0 and number > 0 and self.has_log_format:
            # Omit a later part's `start` marker, since the parts are read as one log, and the
            # marker may fall between the pieces of a long line.
            return entries[1:]
        return entries

    def _choose_parser(self, encoding: str) -> line_parsers.LineParser:
        if self.start_fields is not None:
            if self.start_fields["format"] != str(FORMAT):
                raise ConsoleLogError(
                    f"{self.path} is in log format {self.start_fields['format']}, which this "
                    "version cannot read. Upgrade ipy-consolelog."
                )
            return line_parsers.LogFormatParser(encoding)
        if self._head.startswith(_COMPRESSED_SIGNATURES):
            raise ConsoleLogError(f"{self.path} is compressed. Unpack it first.")
        if "\n" in self._head.decode(encoding, "replace"):
            return line_parsers.ForeignTextParser(encoding)
        # The tail starts at a multiple of 4, so that it starts at a whole code unit.
        tail_start = max(0, self.size - BLOCK_BYTES) // 4 * 4
        head, tail = (
            self.read(start, start + BLOCK_BYTES + 4).decode(encoding, "ignore").lstrip("\ufeff")
            for start in (0, tail_start)
        )
        return line_parsers.ForeignTextParser(encoding, line_parsers.choose_line_end(head, tail))

    def _read_error(self, error: Exception) -> ConsoleLogError:
        reason = getattr(error, "strerror", None) or error
        return ConsoleLogError(
            f"Cannot read {self.path} ({reason}). Check the path and its permissions."
        )


def _is_stale(error: Exception) -> bool:
    """Whether this is NFS reporting a file that another host has just deleted or replaced."""
    return isinstance(error, OSError) and error.errno == errno.ESTALE
