"""Reads a log or any text file, a bounded page of lines at a time.

Calls keep no state and no open file, so any thread may make them. A cursor names a place between
two entries. A log that does not exist yet reads as empty, and anything that has been deleted from
it reads as a `gap` marker.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator, Iterator

from .. import paths
from ..errors import ConsoleLogError
from ..line_format import END_MARKER
from .entries import Entry, EntryPage, gap_entry
from .part import BLOCK_BYTES, Part, Position

PAGE_BYTES = 1 << 20  # A page of lines ends with the block that takes it past this size.
_LAST_LINE_BYTES = 2048
_GAP_DELETED = "this part of the log was deleted"
_GAP_REPLACED = "the file was truncated or replaced"

PartBlock = tuple[Part, int, bytes]  # An open part, an offset in it, and the whole lines there.


class Reader:
    """Reads the parts of one log as if they were one file."""

    def __init__(self, path: str) -> None:
        """`path` is the log's first part. Nothing is opened yet."""
        self.path = path

    def exists(self) -> bool:
        return bool(self._part_numbers())

    def size(self) -> int:
        """The bytes on disk, over all parts."""
        total = 0
        for path in self.files():
            with contextlib.suppress(OSError):
                total += os.path.getsize(path)
        return total

    def files(self) -> list[str]:
        """The path of each part that exists."""
        return [paths.part_path(self.path, number) for number in self._part_numbers()]

    def chunks(self) -> Iterator[bytes]:
        """The bytes as stored, part after part. Close the iterator if you leave it early."""
        for part in self.open_parts():
            for offset in range(0, part.size, PAGE_BYTES):
                yield part.read(offset, offset + PAGE_BYTES)

    def read_after(self, cursor: str | None, limit: int, *, merge: bool = False) -> EntryPage:
        """Up to `limit` entries after `cursor`, or from the start.

        With `merge`, an entry may hold many lines and no time. That is much faster, for callers
        that want only the text.
        """
        start = Position.parse(cursor)
        entries: list[Entry] = []
        size = 0
        with contextlib.closing(walk := ForwardWalk(self, start)):
            for step in walk:
                if isinstance(step, Entry):
                    entries.append(step)
                else:
                    part, offset, block = step
                    parse = part.merged_entries if merge else part.entries
                    entries += parse(offset, block)
                    size += len(block)
                if len(entries) > limit or (size >= PAGE_BYTES and entries):
                    del entries[limit:]
                    end = entries[-1].cursor if entries else str(start)
                    return EntryPage(entries, str(start), end, start == Position(), at_end=False)
        return EntryPage(
            entries, str(start), str(walk.end), start == Position(), True, walk.unfinished
        )

    def read_before(self, cursor: str | None, limit: int) -> EntryPage:
        """Up to `limit` entries before `cursor`, or before the end."""
        numbers = self._part_numbers()
        end, at_end, unfinished = self._resolve_end(cursor, numbers)
        entries: list[Entry] = []
        start, size = end, 0
        # Read one entry more than the limit, because its cursor is where the page of lines starts.
        while start != Position() and len(entries) <= limit and size < PAGE_BYTES:
            earlier, start, length = self._read_block_before(start, numbers)
            entries[:0] = earlier
            size += length
        if (extra := len(entries) - limit) > 0:
            start, entries = Position.parse(entries[extra - 1].cursor), entries[extra:]
        return EntryPage(entries, str(start), str(end), start == Position(), at_end, unfinished)

    def blocks_before(self, end: Position) -> Generator[PartBlock]:
        """Each block before `end`, going backwards. Deleted parts are skipped, with no gap."""
        for number in reversed(self._part_numbers()):
            if number <= end.part and (part := self._open(number)):
                with part:
                    offset = part.end_of_lines()
                    if number == end.part:
                        offset = min(offset, part.stop_at(end))
                    while offset and (block := part.block_before(offset)):
                        offset -= len(block)
                        yield part, offset, block

    def start_fields(self) -> dict[str, str] | None:
        """The fields of the first `start` marker. None for a foreign or missing file."""
        with contextlib.closing(self.open_parts()) as parts:
            return next((part.start_fields for part in parts), None)

    def open_parts(self, first: int = 0) -> Generator[Part]:
        """Each part from number `first` on. A part is open until the generator moves on."""
        # All parts are listed before any is opened, so a part that has a successor is complete.
        for number in self._part_numbers():
            if number >= first and (part := self._open(number)):
                with part:
                    yield part

    def _open(self, number: int) -> Part | None:
        try:
            return Part(paths.part_path(self.path, number), number)
        except FileNotFoundError:
            return None

    def _part_numbers(self) -> list[int]:
        """The numbers of the parts on disk. Another file that has a part's name is left out."""
        first = self._open(0)
        if first:
            with first:
                if first.size and (not first.has_log_format or _is_only_part(first)):
                    return [0]
        numbers = [0] if first else []
        later = self._later_part_numbers()
        for number in reversed(later):
            if self._is_later_part(number, first):
                return numbers + [each for each in later if each <= number]
        return numbers

    def _is_later_part(self, number: int, first: Part | None) -> bool:
        """Whether the `start` marker of this file shows that it continues the first part's log."""
        try:
            part = self._open(number)
        except ConsoleLogError:
            return False
        if part is None:
            return False
        with part:
            fields = part.start_fields or {}
        first_fields = (first.start_fields if first else None) or fields
        return fields.get("part") == str(number) and fields.get("id") == first_fields.get("id")

    def _later_part_numbers(self) -> list[int]:
        """The numbers after 0 that have a file.

        A listing of a folder may miss a file that is created meanwhile, and yet have a newer one.
        A follower would skip that part as deleted, so each missing number is checked by itself.
        """
        numbers = [0]
        for listed in filter(None, paths.existing_parts(self.path)):
            while (missing := numbers[-1] + 1) < listed and self._has_file(missing):
                numbers.append(missing)
            numbers.append(listed)
        return numbers[1:]

    def _has_file(self, number: int) -> bool:
        return os.path.exists(paths.part_path(self.path, number))

    def _resolve_end(
        self, cursor: str | None, numbers: list[int]
    ) -> tuple[Position, bool, Entry | None]:
        """Where a backward read starts, and whether that is the end of the log.

        At the end of the log, the third value is its unfinished lines.
        """
        requested = None if cursor is None else Position.parse(cursor)
        if not numbers or (requested and requested.part != numbers[-1]):
            return requested or Position(), not numbers, None
        if not (part := self._open(numbers[-1])):
            return requested or Position(numbers[-1]), True, None
        with part:
            end = part.position(part.end_of_lines())
            if requested and requested != end:
                return requested, False, None
            return end, True, part.unfinished(end.offset)

    def _read_block_before(
        self, end: Position, numbers: list[int]
    ) -> tuple[list[Entry], Position, int]:
        """The entries just before `end`, the position where they start, and their size in bytes.

        At the start of a part, this steps to the end of the part before. It gives a gap if
        anything between the two is missing.
        """
        reason = _GAP_DELETED
        if (end.offset or end.line) and (part := self._open(end.part)):
            with part:
                if part.contains(end) and (block := part.block_before(stop := part.stop_at(end))):
                    offset = stop - len(block)
                    return part.entries(offset, block), part.position(offset), len(block)
            reason = _GAP_REPLACED
        for number in reversed(numbers):
            if number < end.part and (part := self._open(number)):
                with part:
                    start = part.position(part.end_of_lines())
                if number == end.part - 1 and not end.offset:
                    return [], start, 0
                return [gap_entry(reason, str(end))], start, 0
        return [gap_entry(reason, str(end))], Position(), 0


def _is_only_part(first: Part) -> bool:
    """Whether the log ended in its first part, which can be seen without listing its folder.

    A folder may hold thousands of logs, and would otherwise be listed once for each of them.
    """
    last_line = first.read(max(0, first.size - _LAST_LINE_BYTES), first.size)[:-1].rpartition(
        b"\n"
    )[2]
    has_ended = END_MARKER.match(last_line) is not None
    # A background child may go on printing after the end marker, into a new part.
    return has_ended and not os.path.exists(paths.part_path(first.path, 1))


class ForwardWalk:
    """An iterator over a log from a position on, which yields each block, or an entry for a gap.

    Once it is exhausted, `end` is where it stopped, and `unfinished` has the lines beyond that.
    """

    def __init__(self, reader: Reader, start: Position, block_bytes: int = BLOCK_BYTES) -> None:
        self.end = start
        self.unfinished: Entry | None = None
        self._block_bytes = block_bytes
        self._parts = reader.open_parts(start.part)

    def close(self) -> None:
        self._parts.close()

    def blocks(self) -> Iterator[PartBlock]:
        """Only the blocks, for a caller that has no use for gaps."""
        return (step for step in self if not isinstance(step, Entry))

    def __iter__(self) -> Iterator[Entry | PartBlock]:
        expected = self.end.part
        for part in self._parts:
            number = part.number
            if number != self.end.part:
                self.end = Position(number)
            if number != expected:
                yield gap_entry(_GAP_DELETED, str(self.end))
            elif not part.contains(self.end):
                self.end = Position(number)
                yield gap_entry(_GAP_REPLACED, str(self.end))
            offset = part.start_at(self.end)
            while block := part.block_after(offset, self._block_bytes):
                yield part, offset, block
                offset += len(block)
            if offset != self.end.offset:
                self.end = part.position(offset)
            self.unfinished = part.unfinished(offset)
            expected = number + 1
