"""Finds the matching lines of one block. Python looks at single lines only to return them."""

import re
from itertools import accumulate

from ..errors import ConsoleLogError
from ..terminal.colors import strip_color
from .entries import Entry
from .line_parsers import ForeignText
from .part import Part

_MAX_TEXT_LENGTH = 500
_ESCAPE = re.compile(rb"\x1b\[[0-9;:?]*[A-Za-z]")
_MARKER = " log | "
_SNAPSHOT_OR_MARKER = re.compile(rb"\n(?:\xef\xbb\xbf)?.{29} (?:... ~|log \|) .*")
_HEAD_LENGTH = 36  # Of a line of ours: its time, kind and mark.
_MAY_START_IN_HEAD = re.compile(rb"[|~+]|^ |^[\d:.t-]* ?[a-z]{0,3} *$")
_FEW_LETTERS = 10


class Matcher:
    """Matches the printed lines or, with `markers`, our own lines that hold `text` in any case.

    Snapshots, times and colours are not searched. Only markers can be found without a text.
    """

    def __init__(self, text: str | None, *, markers: bool = False) -> None:
        if text is not None and not (0 < len(text) <= _MAX_TEXT_LENGTH and "\n" not in text):
            raise ConsoleLogError(f"Search for one line of 1 to {_MAX_TEXT_LENGTH} characters.")
        self._text = _lower(text or "")
        self._markers = markers
        self._needle = (_MARKER if markers else self._text).encode(errors="replace")
        self._letters = {bytes([byte]) for byte in self._needle if bytes([byte]).isalpha()}
        # Each takes the rest of its line, so that a line matches once. The empty group spares
        # `findall` from copying it.
        literal, past_head = re.escape(self._needle), _HEAD_LENGTH + len(self._needle)
        self._anywhere = self._in_our_line = re.compile(literal + rb".*()")
        # Looking behind costs as much as the search.
        if not markers and _MAY_START_IN_HEAD.search(self._needle):
            self._in_our_line = re.compile(literal + rb"(?<=.{%d}).*()" % past_head)

    def count(self, part: Part, offset: int, block: bytes) -> int:
        if part.is_replayed(offset, block):
            return len(self.matches(part, offset, block))
        hits = len(self._pattern(part).findall(self._haystack(part, block)))
        if hits and (self._markers or (not part.is_ours and _has_overdrawn_text(part, block))):
            return len(self.matches(part, offset, block))
        return hits

    def matches(self, part: Part, offset: int, block: bytes) -> list[Entry]:
        if part.is_replayed(offset, block):
            return list(filter(self._accepts, part.entries(offset, block)))
        if not (haystack := self._haystack(part, block)):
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
            found += filter(self._accepts, part.entries(offset + starts[number], line))
        return found

    def _accepts(self, entry: Entry) -> bool:
        is_wanted_kind = (entry.kind == "log") == self._markers
        return is_wanted_kind and self._text in _lower(strip_color(entry.text))

    def _pattern(self, part: Part) -> re.Pattern[bytes]:
        return self._in_our_line if part.is_ours else self._anywhere

    def _haystack(self, part: Part, block: bytes) -> bytes:
        """The same lines in plain UTF-8 and the needle's case. Empty if the needle isn't there."""
        dialect = part.dialect
        if isinstance(dialect, ForeignText) and (
            dialect.line_end != b"\n" or not (self._needle.isascii() or block.isascii())
        ):
            lines = (dialect.decode(line).replace("\n", "") for line in dialect.split(block))
            block = "\n".join(lines).encode(errors="replace")
        elif dialect.unit > 1:
            block = block.decode(dialect.encoding, "replace").encode()
        if self._markers:
            return block if self._needle in block else b""
        if not self._needle.isascii() and block.isascii():
            return b""
        if b"\x1b" in block:
            block = _ESCAPE.sub(b"", block)
        block = self._fold_case(block)
        if block.rfind(self._needle) < 0:  # On logs, this is a third faster than `in`.
            return b""
        if part.is_ours and (b"~" in block or block.rfind(_MARKER.encode()) >= 0):
            block = _SNAPSHOT_OR_MARKER.sub(b"\n", b"\n" + block)[1:]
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
