"""Finds plain text in a block of lines. Python looks at single lines only to return them."""

from __future__ import annotations

import re
from itertools import accumulate

from .dialects import ForeignText
from .entries import Entry, strip_color
from .errors import ConsoleLogError
from .part import Part

_ESCAPE = re.compile(rb"\x1b\[[0-9;:?]*[A-Za-z]")
_SNAPSHOT_LINE = re.compile(rb"\n.{33} ~ .*")
_HEAD_LENGTH = 36  # Of a line of ours: its time, kind and mark.
_MAY_START_IN_HEAD = re.compile(rb"[|~+]|^ |^[\d:.Tt-]* ?[a-z]{0,3} *$")
_FEW_LETTERS = 10


class Query:
    def __init__(self, text: str, match_case: bool | None) -> None:
        if not text or "\n" in text:
            raise ConsoleLogError("Give one line of text to search for.")
        self._match_case = text != text.lower() if match_case is None else match_case
        self._text = text if self._match_case else _lower(text)
        self._needle = self._text.encode(errors="replace")
        self._letters = {bytes([byte]) for byte in self._needle if bytes([byte]).isalpha()}
        # Each takes the rest of its line, so that a line matches once. The empty group spares
        # `findall` from copying it.
        literal, past_head = re.escape(self._needle), _HEAD_LENGTH + len(self._needle)
        self._in_foreign_line = re.compile(literal + rb".*()")
        self._in_our_line = self._in_foreign_line
        if _MAY_START_IN_HEAD.search(self._needle):  # Looking behind costs as much as the search.
            self._in_our_line = re.compile(literal + rb"(?<=.{%d}).*()" % past_head)

    def is_in(self, text: str) -> bool:
        text = strip_color(text)
        return self._text in (text if self._match_case else _lower(text))

    def count(self, part: Part, offset: int, block: bytes) -> int:
        if not (haystack := self._haystack(part, offset, block)):
            return 0
        if not part.is_ours and _has_overdrawn_text(part, block):
            return len(self.matches(part, offset, block, len(block)))
        return len(self._pattern(part).findall(haystack))

    def matches(self, part: Part, offset: int, block: bytes, limit: int) -> list[Entry]:
        if not (haystack := self._haystack(part, offset, block)):
            return []
        # The haystack's offsets are not the block's, but its line numbers are.
        lengths = (len(line) + part.dialect.unit for line in part.dialect.split(block))
        starts = list(accumulate(lengths, initial=0))
        found: list[Entry] = []
        number = counted = 0
        for hit in self._pattern(part).finditer(haystack):
            number += haystack.count(b"\n", counted, hit.start())
            counted = hit.start()
            line = block[starts[number] : starts[number + 1]]
            entries = part.entries(offset + starts[number], line)
            found += (entry for entry in entries if self.is_in(entry.text))
            if len(found) == limit:
                break
        return found

    def _pattern(self, part: Part) -> re.Pattern[bytes]:
        return self._in_our_line if part.is_ours else self._in_foreign_line

    def _haystack(self, part: Part, offset: int, block: bytes) -> bytes:
        """The same lines in plain UTF-8 and the needle's case. Empty if the needle isn't there."""
        dialect = part.dialect
        if isinstance(dialect, ForeignText) and (
            dialect.line_end != b"\n" or not (self._needle.isascii() or _is_utf8(block))
        ):
            lines = (dialect.decode(line).replace("\n", "") for line in dialect.split(block))
            block = "\n".join(lines).encode()
        elif dialect.unit > 1:
            block = block.decode(dialect.encoding, "replace").encode()
        if not self._needle.isascii() and block.isascii():
            return b""
        if b"\x1b" in block:
            block = _ESCAPE.sub(b"", block)
        if not self._match_case:
            block = self._fold_case(block)
        if self._needle not in block:
            return b""
        if part.is_ours and offset == 0 and part.number:
            block = block[block.find(b"\n") :]  # Readers don't see a later part's `start` line.
        if part.is_ours and b"~" in block:
            block = _SNAPSHOT_LINE.sub(b"\n", b"\n" + block)[1:]
        return block

    def _fold_case(self, block: bytes) -> bytes:
        if not self._needle.isascii():
            return _lower(block.decode(errors="replace")).encode()
        if len(self._letters) > _FEW_LETTERS:
            return block.lower()
        for letter in self._letters:  # Capitals are rare, so this beats `lower` severalfold.
            block = block.replace(letter.upper(), letter)
        return block


def _lower(text: str) -> str:
    return text.lower().replace("ς", "σ")  # Σ has two small forms, chosen by its place in a word.


def _has_overdrawn_text(part: Part, block: bytes) -> bool:
    if b"\b" in block or b"\x1b" in block:
        return True
    return b"\r" in block and block.count(b"\r") != block.count(b"\r" + part.dialect.line_end)


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
