"""Cuts a file's bytes into lines, and parses each as a log line or as plain text. No I/O.

A file is read a block at a time from any offset, so lines are cut before they are decoded. That
needs only the bytes of the line end, which are the same in every encoding but UTF-16. A code unit
is two bytes in UTF-16, and otherwise one.
"""

import codecs
import re

from ..line_format import FINISHED, parse_marker
from ..terminal.colors import SGR, strip_color
from ..terminal.cursor_scan import leaves_line
from ..terminal.fold import CONTROL_BYTES, fold_line

_START_MARKER = re.compile(
    r"\ufeff?\d{4}-\d\d-\d\dT[\d:.]{12}[+-]\d\d:\d\d log \| (start format=\d+[^\n]*)"
)
_LOG_LINE = re.compile(r"(\d{4}-\S{24}) (\S+) +([|~+]) ?(.*)", re.DOTALL)
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f]")
_SGR_BYTES = re.compile(SGR.pattern.encode())
_C1_CONTROL = re.compile(rb"\xc2[\x80-\x9f]")
# For each kind of printed line: the line feed before a finished line, and its time, kind and mark.
_PREFIXES = {kind: re.compile(rb"\n.{29} %s \| " % kind.encode()) for kind in ("out", "err")}
_UTF16_BY_MARK = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def _guess_bytes(data: bytes) -> tuple[str, str]:
    """The text of another program's bytes, and the name of their encoding, as ftfy guesses them."""
    import ftfy

    return ftfy.guess_bytes(data)


def encoding_of(head: bytes) -> str:
    """The encoding of the line ends in a file that begins with these bytes."""
    if start_fields(head, "utf-8"):
        return "utf-8"  # A recorder wrote this file, so its readers need not import ftfy.
    mark = head[:2]
    return _UTF16_BY_MARK[mark] if _guess_bytes(mark)[1] == "utf-16" else "utf-8"


def start_fields(head: bytes, encoding: str) -> dict[str, str] | None:
    """The fields of the `start` marker that opens a recorder's file. None for a foreign file."""
    match = _START_MARKER.match(head.decode(encoding, "replace"))
    return parse_marker(match[1])[1] if match else None


def choose_line_end(head: str, tail: str) -> str:
    """The line end of a foreign file, given the text at its start and at its end.

    A lone carriage return redraws a progress bar, unless it is the only line end that the file has.
    """
    if "\n" in head or "\n" in tail or "\r" not in head.strip("\r"):
        return "\n"
    is_one_bar = head.startswith("\r") and not tail.endswith("\r")
    return "\n" if is_one_bar or leaves_line(head.encode()) else "\r"


class LineParser:
    """Finds the lines in a file's bytes. A subclass says what each line means.

    All data and offsets that these methods take and return begin at a whole code unit.
    """

    def __init__(self, encoding: str = "utf-8", line_end: str = "\n") -> None:
        self.encoding = encoding
        self.line_end = line_end.encode(encoding)
        self.carriage_return = "\r".encode(encoding)
        self.unit_size = len(self.line_end)  # The bytes in one code unit.

    def parse(self, line: bytes) -> tuple[str, str, str | None, str]:
        """The kind, mark, time and text of one line, which is given without its line end."""
        raise NotImplementedError

    def parse_plain_block(self, block: bytes) -> tuple[str, str] | None:
        """The kind and text of a whole block at once, which is far faster than line by line.

        None unless all of its lines are finished, have one kind, and need no folding.
        """
        raise NotImplementedError

    def find(self, data: bytes, unit: bytes, start: int = 0) -> int:
        """Like `bytes.find` for one code unit, but skips a match that straddles two units."""
        found = data.find(unit, start)
        while found > 0 and found % self.unit_size:
            found = data.find(unit, found + 1)
        return found

    def rfind(self, data: bytes, unit: bytes) -> int:
        """Like `bytes.rfind` for one code unit, but skips a match that straddles two units."""
        found = data.rfind(unit)
        while found > 0 and found % self.unit_size:
            found = data.rfind(unit, 0, found + self.unit_size - 1)
        return found

    def split(self, data: bytes) -> list[bytes]:
        """The lines without their line ends. The last item is what follows the last line end."""
        if self.unit_size == 1:
            return data.split(self.line_end)
        lines, start = [], 0
        while (end := self.find(data, self.line_end, start)) >= 0:
            lines.append(data[start:end])
            start = end + self.unit_size
        return [*lines, data[start:]]

    def start_of_first_character(self, data: bytes) -> int:
        """The offset of the first character that begins in this data."""
        offsets = range(0, 4, self.unit_size)
        return next((each for each in offsets if not self._is_inside_character(data, each)), 0)

    def start_of_last_character(self, data: bytes) -> int:
        """The offset of the last character that begins in this data, even if it is cut off."""
        last_unit = len(data) - self.unit_size
        offsets = range(last_unit, max(-1, len(data) - 5), -self.unit_size)
        starts = (each for each in offsets if not self._is_inside_character(data, each))
        return next(starts, last_unit)

    def _is_inside_character(self, data: bytes, offset: int) -> bool:
        """Whether the code unit there is a UTF-8 continuation byte or a UTF-16 low surrogate."""
        if self.unit_size == 1:
            return data[offset] & 0xC0 == 0x80
        high_byte = data[offset + 1] if self.encoding == "utf-16-le" else data[offset]
        return high_byte & 0xFC == 0xDC


class LogFormatParser(LineParser):
    """Parses a file that a recorder wrote. It is UTF-8, unless an editor has saved it as UTF-16."""

    def parse(self, line: bytes) -> tuple[str, str, str | None, str]:
        decoded = line.decode(self.encoding, "replace").removeprefix("\ufeff")
        if match := _LOG_LINE.match(decoded):
            time, kind, mark, text = match.groups()
            # The recorder has folded the text already, so only an edited file needs that again.
            return kind, mark, time, _folded(text) if _has_control(strip_color(text)) else text
        return "out", FINISHED, None, _folded(decoded)  # A full disk or an edit damaged this line.

    def parse_plain_block(self, block: bytes) -> tuple[str, str] | None:
        kind = block[30:33].decode(errors="replace")  # The kind follows the time and a space.
        if kind not in _PREFIXES or not block.endswith(b"\n"):
            return None
        lines = b"\n" + block[:-1]
        if not (prefix := _PREFIXES[kind].match(lines)):
            return None
        # In a flood of output the first and last lines have one time, and `replace` is faster.
        if lines.startswith(prefix[0], lines.rfind(b"\n")):
            data = lines.replace(prefix[0], b"\n")
        else:
            data = _PREFIXES[kind].sub(b"\n", lines)
        is_every_prefix_removed = len(lines) - len(data) == block.count(b"\n") * (prefix.end() - 1)
        if not (is_every_prefix_removed and _is_plain(data)):
            return None
        return kind, data[1:].decode(errors="replace")


class ForeignTextParser(LineParser):
    """Parses a file that another program wrote. Every line has the kind `out`, and no time."""

    def parse(self, line: bytes) -> tuple[str, str, str | None, str]:
        return "out", FINISHED, None, _folded(self.decode_line(line).rstrip("\r"))

    def parse_plain_block(self, block: bytes) -> tuple[str, str] | None:
        data = block.replace(b"\r\n", b"\n")
        if self.line_end != b"\n" or not data.endswith(b"\n") or not _is_plain(data):
            return None
        text = self.decode_block(data[:-1])
        # Decoding can yield controls that the bytes did not show, such as Windows-1252's 0x9D.
        if not data.isascii() and not _is_plain(text.encode(errors="replace")):
            return None
        reset = "\x1b[0m" if "\x1b" in text else ""  # The file may leave a colour switched on.
        return "out", text + reset

    def with_ascii_controls(self, data: bytes) -> bytes:
        """The same text, in some encoding whose control sequences are ASCII bytes."""
        return data if self.unit_size == 1 else data.decode(self.encoding, "replace").encode()

    def decode_block(self, data: bytes) -> str:
        """The text of several lines, in a file whose lines end with a line feed."""
        if self.unit_size == 1 and data.isascii():  # ASCII leaves nothing to guess.
            return data.decode()
        return "\n".join(map(self.decode_line, self.split(data)))

    def decode_line(self, line: bytes) -> str:
        """The text of one line. Each is decoded alone, since many programs may share one file."""
        if self.unit_size == 1:
            # The line feed keeps ftfy from judging the line as a whole file, in which a carriage
            # return means MacRoman and FF FE means UTF-16.
            text = _guess_bytes(b"\n" + line)[0][1:]
        else:
            # ftfy has named the file's encoding already. It would raise on half of a surrogate
            # pair, with which a file can end while it is being written.
            text = line.decode(self.encoding, "replace")
        # Any line may begin with a byte order mark, since files get concatenated.
        return text.removeprefix("\ufeff")


def _has_control(text: str) -> bool:
    return not text.isprintable() and _CONTROL.search(text) is not None


def _is_plain(data: bytes) -> bool:
    """Whether this UTF-8 has no controls other than line feeds, tabs and colour codes."""
    if b"\x1b" in data:
        data = _SGR_BYTES.sub(b"", data)
    if b"\xc2" in data and _C1_CONTROL.search(data):
        return False
    return len(data.translate(None, CONTROL_BYTES)) == len(data)


def _folded(text: str) -> str:
    return fold_line(text, color=True) if _has_control(text) else text
