"""Finds plain text in a block of lines, looking at single lines only where the block has it."""

from __future__ import annotations

import re
from itertools import accumulate

from .dialects import ForeignText
from .entries import Entry, strip_color
from .errors import ConsoleLogError
from .lines import SNAPSHOT
from .part import Part

_ESCAPE = re.compile(rb"\x1b\[[0-9;:?]*[A-Za-z]")
_MARK_AT = 34  # In a line of ours: after the time and the kind.
_TEXT_AT = 36
_SNAPSHOT_BYTE = SNAPSHOT.encode()


class Query:
    def __init__(self, text: str, match_case: bool | None) -> None:
        if not text or "\n" in text:
            raise ConsoleLogError("Give one line of text to search for.")
        self._match_case = text != text.lower() if match_case is None else match_case
        self._text = text if self._match_case else text.casefold()
        self._needle = self._text.encode(errors="replace")
        self._is_ascii = text.isascii()
        self._has_letters = text.lower() != text.upper()

    def is_in(self, text: str) -> bool:
        text = strip_color(text)
        return self._text in (text if self._match_case else text.casefold())

    def count(self, part: Part, offset: int, block: bytes) -> int:
        haystack = self._haystack(part, block)
        if self._needle not in haystack:
            return 0
        if not part.is_ours and any(byte in block for byte in b"\r\b\x1b"):
            return len(self.matches(part, offset, block, len(block)))  # Some text is overdrawn.
        if offset == 0 and part.number:
            haystack = haystack.partition(b"\n")[2]  # A later part's `start` line is hidden.
        return len(self._line_starts(haystack, part.is_ours))

    def matches(self, part: Part, offset: int, block: bytes, limit: int) -> list[Entry]:
        haystack = self._haystack(part, block)
        if self._needle not in haystack:
            return []
        # The haystack's offsets are not the block's, but its line numbers are.
        lengths = (len(line) + part.dialect.unit for line in part.dialect.split(block))
        starts = list(accumulate(lengths, initial=0))
        found: list[Entry] = []
        number = counted = 0
        for start in self._line_starts(haystack, part.is_ours):
            number += haystack.count(b"\n", counted, start)
            counted = start
            line = block[starts[number] : starts[number + 1]]
            entries = part.entries(offset + starts[number], line)
            found += (entry for entry in entries if self.is_in(entry.text))
            if len(found) == limit:
                break
        return found

    def _haystack(self, part: Part, block: bytes) -> bytes:
        """The block as UTF-8 with line feeds, without colours, in the needle's case."""
        dialect = part.dialect
        if isinstance(dialect, ForeignText) and (
            dialect.line_end != b"\n" or not (self._is_ascii or _is_utf8(block))
        ):
            lines = (dialect.decode(line).replace("\n", "") for line in dialect.split(block))
            block = "\n".join(lines).encode()
        if b"\x1b" in block:
            block = _ESCAPE.sub(b"", block)
        if self._match_case or not self._has_letters:
            return block
        if self._is_ascii or block.isascii():
            return block.lower()
        return block.decode(errors="replace").casefold().encode()

    def _line_starts(self, haystack: bytes, is_ours: bool) -> list[int]:
        needle, text_at = self._needle, _TEXT_AT if is_ours else 0
        starts: list[int] = []
        hit = haystack.find(needle)
        while hit >= 0:
            start = haystack.rfind(b"\n", 0, hit) + 1
            end = haystack.find(b"\n", hit) + 1 or len(haystack)
            if haystack.find(needle, start + text_at, end) >= 0 and not (
                is_ours and haystack.startswith(_SNAPSHOT_BYTE, start + _MARK_AT)
            ):
                starts.append(start)
            hit = haystack.find(needle, end)
        return starts


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
