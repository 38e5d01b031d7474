"""Finds the lines of a block that contain a text.

For speed, a whole block (the haystack) is searched as bytes for the text (the needle). Only the
lines with a hit are then parsed, and checked again as text.
"""

import re
from itertools import accumulate

from ..errors import ConsoleLogError
from ..terminal.colors import strip_color
from .entries import Entry
from .line_parsers import ForeignTextParser
from .part import Part

_MAX_TEXT_LENGTH = 500
_ESCAPE = re.compile(rb"\x1b\[[0-9;:?]*[A-Za-z]")
_MARKER_KIND_AND_MARK = " log | "
_SNAPSHOT_OR_MARKER = re.compile(rb"\n(?:\xef\xbb\xbf)?.{29} (?:... ~|log \|) .*")
_PREFIX_LENGTH = 36  # The time, kind and mark that come before the text of a log line.
_KIND_OFFSET = 30
_RUN_LINES = 20
# A run's lines may differ in length by this much. It is less than a line's prefix, so that only one
# line end fits, and a failed match does not try many.
_LENGTH_SPREAD = 12
# This fits each needle that could match in a line's prefix, where a match must not count.
_MAY_START_IN_PREFIX = re.compile(rb"[|~+]|^ |^[\d:.t-]* ?[a-z]{0,3} *$")
_FEW_LETTERS = 10  # Up to this many, replacing each capital is faster than `bytes.lower`.


class Matcher:
    """Matches the printed lines that contain `text`, ignoring case.

    With `markers`, it matches markers instead, and a `text` of None then matches all of them.
    Snapshots, times and colour codes are not searched.
    """

    def __init__(self, text: str | None, *, markers: bool = False) -> None:
        if text is not None and not (0 < len(text) <= _MAX_TEXT_LENGTH and "\n" not in text):
            raise ConsoleLogError(f"Search for one line of 1 to {_MAX_TEXT_LENGTH} characters.")
        self._text = _lower(text or "")
        self._markers = markers
        self._needle = (_MARKER_KIND_AND_MARK if markers else self._text).encode(errors="replace")
        self._letters = {bytes([byte]) for byte in self._needle if bytes([byte]).isalpha()}
        # Each pattern takes the rest of its line, so that a line matches only once. The empty group
        # spares `findall` from copying the match.
        literal, past_prefix = re.escape(self._needle), _PREFIX_LENGTH + len(self._needle)
        self._in_foreign_line = self._in_log_line = re.compile(literal + rb".*()")
        # A lookbehind costs as much as the search itself, so it is used only where it is needed.
        if not markers and _MAY_START_IN_PREFIX.search(self._needle):
            self._in_log_line = re.compile(literal + rb"(?<=.{%d}).*()" % past_prefix)

    def count(self, part: Part, offset: int, block: bytes) -> int:
        """How many lines of the block match. Where it can, this parses no line."""
        if part.is_replayed(offset, block):
            return len(self.matches(part, offset, block))
        rest, in_runs = self._without_runs(part, block)
        hits = in_runs + len(self._pattern(part).findall(self._haystack(part, rest)))
        if hits and (self._markers or _may_have_overwritten_text(part, block)):
            return len(self.matches(part, offset, block))
        return hits

    def matches(self, part: Part, offset: int, block: bytes) -> list[Entry]:
        """The matching entries of the block that starts at `offset`."""
        if part.is_replayed(offset, block):
            return list(filter(self._accepts, part.entries(offset, block)))
        if not (haystack := self._haystack(part, block)):
            return []
        # The haystack's offsets are not the block's, but its line numbers are.
        lengths = (len(line) + part.parser.unit_size for line in part.parser.split(block))
        starts = list(accumulate(lengths, initial=0))
        found: list[Entry] = []
        line_index = counted_up_to = 0
        for hit in self._pattern(part).finditer(haystack):
            line_index += haystack.count(b"\n", counted_up_to, hit.start())
            counted_up_to = hit.start()
            line = block[starts[line_index] : starts[line_index + 1]]
            found += filter(self._accepts, part.entries(offset + starts[line_index], line))
        return found

    def _without_runs(self, part: Part, block: bytes) -> tuple[bytes, int]:
        """The block without runs of matching lines like its first, and how many lines those had.

        A text that is on every line mostly comes from one `print`, and so has one spelling and one
        column. Such lines need no lower-casing, and one match of a pattern takes many of them.
        """
        if self._markers or not part.has_log_format or part.parser.unit_size > 1:
            return block, 0
        end = block.find(b"\n")
        kind, text = block[_KIND_OFFSET:_PREFIX_LENGTH], block[_PREFIX_LENGTH : max(0, end)]
        column = text.lower().find(self._needle)
        if column < 0 or kind not in (b"out | ", b"err | ") or b"\x1b" in block:
            return block, 0
        spelling = text[column : column + len(self._needle)]
        if not block.startswith(spelling, end + 1 + _PREFIX_LENGTH + column):
            return block, 0
        # With DOTALL, a pattern skips any number of bytes in one step, without reading them.
        head = rb"\n.{%d}%s.{%d}%s" % (_KIND_OFFSET, re.escape(kind), column, re.escape(spelling))
        # The length is rounded, so that few patterns have to be compiled.
        longest = (len(text) - column - len(spelling)) // 4 * 4 + _LENGTH_SPREAD // 2
        similar_tail = rb".{%d,%d}" % (max(0, longest - _LENGTH_SPREAD), longest)
        sample = block[: 3 * _RUN_LINES * end]  # It shows whether a pattern is worth a whole pass.
        for tail in (similar_tail, rb"[^\n]*"):
            run = re.compile((head + tail) * _RUN_LINES + rb"(?=\n)", re.DOTALL)
            if len(run.sub(b"", sample)) < len(sample) // 2:
                rest, runs = run.subn(b"", block)
                # A skip may have passed the end of a short line, and so have taken two for one.
                if _count_lines(block) - _count_lines(rest) == runs * _RUN_LINES:
                    return rest, runs * _RUN_LINES
        return block, 0

    def _accepts(self, entry: Entry) -> bool:
        is_wanted_kind = (entry.kind == "log") == self._markers
        return is_wanted_kind and self._text in _lower(strip_color(entry.text))

    def _pattern(self, part: Part) -> re.Pattern[bytes]:
        return self._in_log_line if part.has_log_format else self._in_foreign_line

    def _haystack(self, part: Part, block: bytes) -> bytes:
        """The block's lines in lower-case UTF-8, without colours. Empty if there is no hit."""
        parser = part.parser
        # An ASCII needle has the same bytes in UTF-8 and in Windows-1252, and needs no decoding.
        if isinstance(parser, ForeignTextParser) and (
            parser.line_end != b"\n" or not (self._needle.isascii() or block.isascii())
        ):
            lines = (parser.decode_line(line).replace("\n", "") for line in parser.split(block))
            block = "\n".join(lines).encode(errors="replace")
        elif parser.unit_size > 1:
            block = block.decode(parser.encoding, "replace").encode()
        if self._markers:
            return block if block.rfind(self._needle) >= 0 else b""
        if not self._needle.isascii() and block.isascii():
            return b""
        if b"\x1b" in block:
            block = _ESCAPE.sub(b"", block)
        block = self._lower_block(block)
        if block.rfind(self._needle) < 0:  # On logs, this is a third faster than `in`.
            return b""
        if part.has_log_format and (
            b"~" in block or block.rfind(_MARKER_KIND_AND_MARK.encode()) >= 0
        ):
            block = _SNAPSHOT_OR_MARKER.sub(b"\n", b"\n" + block)[1:]
        return block

    def _lower_block(self, block: bytes) -> bytes:
        """The block, with at least the letters of the needle in lower case."""
        if not self._needle.isascii():
            return _lower(block.decode(errors="replace")).encode()
        if len(self._letters) > _FEW_LETTERS:
            return block.lower()
        for letter in self._letters:  # Capitals are rare, so this beats `lower` severalfold.
            block = block.replace(letter.upper(), letter)
        return block


def _count_lines(data: bytes) -> int:
    return len(data) - len(data.replace(b"\n", b""))  # This is three times as fast as `count`.


def _lower(text: str) -> str:
    return text.lower().replace("ς", "σ")  # Σ has two small forms, chosen by its place in a word.


def _may_have_overwritten_text(part: Part, block: bytes) -> bool:
    """Whether folding may remove text from this block, and with it a hit."""
    if part.has_log_format:  # The recorder has folded it already.
        return False
    if b"\b" in block or b"\x1b" in block:
        return True
    return b"\r" in block and block.count(b"\r") != block.count(b"\r" + part.parser.line_end)
