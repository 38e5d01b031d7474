"""How a file's bytes are cut into lines and read: our format, or another program's text. No I/O."""

import codecs
import re

from ..line_format import FINISHED, parse_marker
from ..terminal.colors import SGR, strip_color
from ..terminal.cursor_scan import leaves_line
from ..terminal.fold import CONTROL_BYTES, fold_line

_START = re.compile(
    r"\ufeff?\d{4}-\d\d-\d\dT[\d:.]{12}[+-]\d\d:\d\d log \| (start format=\d+[^\n]*)"
)
_OUR_LINE = re.compile(r"(\d{4}-\S{24}) (\S+) +([|~+]) ?(.*)", re.DOTALL)
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f]")
_SGR_BYTES = re.compile(SGR.pattern.encode())
_C1_CONTROL = re.compile(rb"\xc2[\x80-\x9f]")
_HEADS = {kind: re.compile(rb"\n.{29} %s \| " % kind.encode()) for kind in ("out", "err")}
_UTF16_BY_MARK = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def _guess_bytes(data: bytes) -> tuple[str, str]:
    """The text of another program's bytes, and the name of their encoding, as ftfy guesses them."""
    import ftfy

    return ftfy.guess_bytes(data)


def encoding_of(head: bytes) -> str:
    """The encoding of the line ends in a file that begins with these bytes."""
    if start_fields(head, "utf-8"):
        return "utf-8"  # Our format says so, which spares its readers the import.
    mark = head[:2]
    return _UTF16_BY_MARK[mark] if _guess_bytes(mark)[1] == "utf-16" else "utf-8"


def start_fields(head: bytes, encoding: str) -> dict[str, str] | None:
    """The fields of the `start` line that opens one of our files. None for any other file."""
    match = _START.match(head.decode(encoding, "replace"))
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

    def last_character(self, data: bytes) -> int:
        """Where it starts, whole or not."""
        cuts = range(len(data) - self.unit, max(-1, len(data) - 5), -self.unit)
        return next((at for at in cuts if not self.is_inside_character(data, at)), cuts.start)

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
        lines = b"\n" + block[:-1]
        if not (head := _HEADS[kind].match(lines)):
            return None
        if lines.startswith(head[0], lines.rfind(b"\n")):  # In a flood, all have one time.
            data = lines.replace(head[0], b"\n")
        else:
            data = _HEADS[kind].sub(b"\n", lines)
        is_alike = len(lines) - len(data) == block.count(b"\n") * (head.end() - 1)
        return (kind, data[1:].decode(errors="replace")) if is_alike and _is_plain(data) else None


class ForeignText(Dialect):
    def parse(self, line: bytes) -> tuple[str, str, str | None, str]:
        return "out", FINISHED, None, _displayable(self.decode(line).rstrip("\r"))

    def parse_plain(self, block: bytes) -> tuple[str, str] | None:
        data = block.replace(b"\r\n", b"\n")
        if self.line_end != b"\n" or not data.endswith(b"\n") or not _is_plain(data):
            return None
        text = self.decode_block(data[:-1])
        # Decoding can yield controls that the bytes did not show, such as Windows-1252's 0x9D.
        if not data.isascii() and not _is_plain(text.encode(errors="replace")):
            return None
        reset = "\x1b[0m" if "\x1b" in text else ""  # The file may leave a colour switched on.
        return "out", text + reset

    def to_ascii(self, data: bytes) -> bytes:
        """The same text in any encoding that leaves control sequences as they are."""
        return data if self.unit == 1 else data.decode(self.encoding, "replace").encode()

    def decode_block(self, data: bytes) -> str:
        if self.unit == 1 and data.isascii():  # ASCII leaves nothing to guess.
            return data.decode()
        return "\n".join(map(self.decode, self.split(data)))

    def decode(self, line: bytes) -> str:
        if self.unit > 1:
            text = line.decode(self.encoding, "replace")
        else:
            # Line by line, since many programs may share one log. The line feed keeps ftfy from
            # judging it as a whole file, where a CR means MacRoman and FF FE means UTF-16.
            text = _guess_bytes(b"\n" + line)[0][1:]
        return text.removeprefix("\ufeff")  # On any line, since files get concatenated.


def _has_control(text: str) -> bool:
    return not text.isprintable() and _CONTROL.search(text) is not None


def _is_plain(data: bytes) -> bool:
    """Whether it holds no control but line feeds, tabs and colours."""
    if b"\x1b" in data:
        data = _SGR_BYTES.sub(b"", data)
    if b"\xc2" in data and _C1_CONTROL.search(data):
        return False
    return len(data.translate(None, CONTROL_BYTES)) == len(data)


def _displayable(text: str) -> str:
    return fold_line(text, color=True) if _has_control(text) else text


def sniff_line_end(head: str, tail: str) -> str:
    """A lone CR redraws a progress bar, unless it is the only line end that the file has."""
    if "\n" in head or "\n" in tail or "\r" not in head.strip("\r"):
        return "\n"
    is_one_bar = head.startswith("\r") and not tail.endswith("\r")
    return "\n" if is_one_bar or leaves_line(head.encode()) else "\r"
