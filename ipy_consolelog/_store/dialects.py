"""How a file's bytes are cut into lines and read: our format, or another program's text. No I/O."""

from __future__ import annotations

import codecs
import re

from .entries import strip_color
from .fold import fold_line
from .lines import FINISHED, parse_marker

_START = re.compile(
    r"\ufeff?\d{4}-\d\d-\d\dT[\d:.]{12}[+-]\d\d:\d\d log \| (start format=\d+[^\n]*)"
)
_OUR_LINE = re.compile(r"(\d{4}-\S{24}) (\S+) +([|~+]) ?(.*)", re.DOTALL)
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f]")
_CONTROL_BYTES = bytes([*range(0x09), *range(0x0B, 0x20), 0x7F])
_COLOR = re.compile(rb"\x1b\[[0-9;:]*m")
_C1_CONTROL = re.compile(rb"\xc2[\x80-\x9f]")
_HEADS = {kind: re.compile(rb"\n.{29} %s \| " % kind.encode()) for kind in ("out", "err")}
_BYTE_ORDER_MARKS = {  # The longer ones first: UTF-32's begins with UTF-16's.
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def start_fields(head: bytes) -> dict[str, str] | None:
    """The fields of the `start` line that opens one of our files. None for any other file."""
    match = _START.match(head.decode(sniff_encoding(head), "replace"))
    return parse_marker(match[1])[1] if match else None


class Dialect:
    """Offsets given to and by these methods fall between the encoding's code units."""

    def __init__(self, encoding: str = "utf-8", line_end: str = "\n") -> None:
        self.encoding = encoding
        self.line_end = line_end.encode(encoding)
        self.unit = len(self.line_end)

    def parse(self, line: bytes) -> tuple[str, str, str | None, str]:
        """The kind, mark, time and text of a line without its line end."""
        raise NotImplementedError

    def parse_plain(self, block: bytes) -> tuple[str, str] | None:
        """The kind and text of a whole block at once, if its lines are all plain and alike."""
        raise NotImplementedError

    def find(self, data: bytes, unit: bytes, start: int = 0) -> int:
        found = data.find(unit, start)
        while found > 0 and found % self.unit:
            found = data.find(unit, found + 1)
        return found

    def rfind(self, data: bytes, unit: bytes) -> int:
        found = data.rfind(unit)
        while found > 0 and found % self.unit:
            found = data.rfind(unit, 0, found + self.unit - 1)
        return found

    def split(self, data: bytes) -> list[bytes]:
        if self.unit == 1:
            return data.split(self.line_end)
        lines, start = [], 0
        while (end := self.find(data, self.line_end, start)) >= 0:
            lines.append(data[start:end])
            start = end + self.unit
        return [*lines, data[start:]]

    def is_inside_character(self, data: bytes, offset: int) -> bool:
        if self.unit == 2:
            return data[offset + (self.encoding == "utf-16-le")] & 0xFC == 0xDC
        return self.unit == 1 and data[offset] & 0xC0 == 0x80


class OurFormat(Dialect):
    """In UTF-8, unless an editor has saved it otherwise."""

    def parse(self, line: bytes) -> tuple[str, str, str | None, str]:
        whole = line.decode(self.encoding, "replace").removeprefix("\ufeff")
        if match := _OUR_LINE.match(whole):
            time, kind, mark, text = match.groups()
            # Our writer has folded it already, so only an edited file needs that again.
            return kind, mark, time, _displayable(text) if _has_control(strip_color(text)) else text
        return "out", FINISHED, None, _displayable(whole)  # Torn by a full disk, or edited.

    def parse_plain(self, block: bytes) -> tuple[str, str] | None:
        kind = block[30:33].decode(errors="replace")
        if kind not in _HEADS or not block.endswith(b"\n"):
            return None
        data, heads = _HEADS[kind].subn(b"\n", b"\n" + block[:-1])
        text = data[1:].decode(errors="replace")
        return (kind, text) if heads == block.count(b"\n") and _is_plain(data) else None


class ForeignText(Dialect):
    def parse(self, line: bytes) -> tuple[str, str, str | None, str]:
        return "out", FINISHED, None, _displayable(self.decode(line).rstrip("\r"))

    def parse_plain(self, block: bytes) -> tuple[str, str] | None:
        data = block.replace(b"\r\n", b"\n")
        if self.line_end != b"\n" or not data.endswith(b"\n") or not _is_plain(data):
            return None
        try:
            text = data[:-1].decode()
        except UnicodeDecodeError:
            return None
        reset = "\x1b[0m" if "\x1b" in text else ""  # The file may leave a colour switched on.
        return None if "\ufeff" in text else ("out", text + reset)

    def decode(self, line: bytes) -> str:
        try:
            text = line.decode(self.encoding)
        except UnicodeDecodeError:
            legacy = self.unit == 1 and _is_legacy_text(line)
            text = line.decode("cp1252" if legacy else self.encoding, "replace")
        return text.removeprefix("\ufeff")  # On any line, since files get concatenated.


def _has_control(text: str) -> bool:
    return not text.isprintable() and _CONTROL.search(text) is not None


def _is_plain(data: bytes) -> bool:
    """Whether it holds no control but line feeds, tabs and colours."""
    if b"\x1b" in data:
        data = _COLOR.sub(b"", data)
    return len(data.translate(None, _CONTROL_BYTES)) == len(data) and not _C1_CONTROL.search(data)


def _displayable(text: str) -> str:
    return fold_line(text, color=True) if _has_control(text) else text


def _is_legacy_text(line: bytes) -> bool:
    """Tell Latin-1 from damaged UTF-8, line by line, since many programs may share one log."""
    # 0xFF is far more often binary noise than the letter that it stands for in Latin-1.
    return b"\xff" not in line and line.decode(errors="ignore").isascii()


def sniff_encoding(head: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    if b"\0" in head:
        # Without a mark, UTF-16 shows in zero bytes that keep to one side of each pair.
        even, odd = head[::2], head[1::2]
        for encoding, low, high in (("utf-16-le", even, odd), ("utf-16-be", odd, even)):
            zeros = high.count(0)
            line_ends = list(zip(low, high, strict=False)).count((10, 0))
            if zeros > 2 * low.count(0) and (
                4 * zeros > len(high) or 2 * line_ends > head.count(10)
            ):
                return encoding
    return "utf-8"


def sniff_line_end(head: str, tail: str) -> str:
    """A lone CR redraws a progress bar, unless it is the only line end that the file has."""
    if "\n" in head or "\n" in tail or "\r" not in head.strip("\r"):
        return "\n"
    is_one_bar = head.startswith("\r") and not tail.endswith("\r")
    return "\n" if is_one_bar else "\r"
