"""Separates a stream's binary data from the text around it. No I/O.

Whatever is not clearly binary counts as text: a few odd bytes, lines in another encoding and
NUL-separated names all do. Binary data must pass as fast as a pipe can carry it, so it is searched
only once, and only for the end of a line of text.
"""

import re
from collections.abc import Iterator

# These are the control characters that text has no use for.
_CONTROLS = bytes([*range(0x07), *range(0x10, 0x1B), *range(0x1C, 0x20)])
# These patterns are for `_match_length`. There `~` is a byte that continues a UTF-8 character.
_PLAIN = rb"[\t\n\r\x1b -\x7e]"
_TEXT = rb"(?:[\x07-\x0f\x1b -\x7f]+|[\xc2-\xdf]~|[\xe0-\xef]~~|[\xf0-\xf4]~~~)*"
_REVERSED_TEXT = (
    rb"(?:~{0,2}[\xc2-\xf4])?"  # A read may end inside a character.
    rb"(?:[\x07-\x0f\x1b -\x7f]+|~[\xc2-\xdf]|~~[\xe0-\xef]|~~~[\xf0-\xf4])*"
)
_MIN_SAMPLE_BYTES = 256  # Fewer bytes than this are too few to tell text from binary data.
_MAX_SAMPLE_BYTES = 1024
# Binary data contains runs of printable bytes by chance, so only a long or wordy line marks the
# return of text. Random bytes match these two patterns about once in 20 GB.
_LINE_END = rb"\n(?<=%b{12})" % _PLAIN
_LINES = rb"(?s)(?=.{24}).*\n|.*[a-z]{4} [a-z0-9].*\n"
# A scrap of text this short, right beside binary data, is taken to be part of that data.
_CHANCE_BYTES = 8
_CHANCE_LINE = rb"(?s)\A(?:\n|[^\n]{1,3}\n(?=.))"


class BinaryFilter:
    """Splits one stream of bytes, read by read, into its text and its stretches of binary data."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        # Text in UTF-16 or UTF-32 can contain any byte, so all of it is taken for text.
        self._is_wide = encoding.lower().startswith(("utf-16", "utf-32"))
        self._is_in_binary = False
        self._is_mid_line = False
        self.undecided = b""

    def split(self, data: bytes, *, more_follows: bool) -> Iterator[bytes | None]:
        """Yield the text in `data`, with None wherever binary data begins.

        If `more_follows`, the last few bytes may stay in `undecided` until the next call.
        """
        data, self.undecided = self.undecided + data, b""
        if self._is_wide or not (self._is_in_binary or _has_odd_bytes(data)):
            yield from self._text(data)
            return
        done = 0
        while done < len(data):
            first_odd_byte = done if self._is_in_binary else done + _match_length(_TEXT, data, done)
            start, end = _next_text(data, first_odd_byte)
            may_continue = more_follows and end == len(data)
            if may_continue and end - first_odd_byte < _MIN_SAMPLE_BYTES:
                yield from self._text(data[done:first_odd_byte])
                self.undecided = data[first_odd_byte:]
                return
            if not self._is_binary(
                data[first_odd_byte : min(start, first_odd_byte + _MAX_SAMPLE_BYTES)]
            ):
                yield from self._text(data[done:end])
            else:
                yield from self._text(_without_chance_ending(data[done:first_odd_byte]))
                yield from self._binary()
                if may_continue and end - start < _MIN_SAMPLE_BYTES:
                    # The NUL stands for the binary data that came just before these bytes.
                    self.undecided = b"\0" + data[start:]
                else:
                    yield from self._text(_without_chance_beginning(data[start:end]))
            done = end

    def _is_binary(self, data: bytes) -> bool:
        """Judge a sample by its share of control characters, and of bytes that do not decode."""
        rest = data.translate(None, _CONTROLS)
        if len(data) < _MIN_SAMPLE_BYTES:
            return self._is_in_binary and rest != data
        if (len(data) - len(rest)) * 32 >= len(data):
            is_separated_text = (
                sum(control in data for control in _CONTROLS) <= 2
                and len(rest) >= 0.4 * len(data)
                and rest.decode(self._encoding, "replace").count("\ufffd") * 16 < len(rest)
            )
            return not is_separated_text
        undecodable = data.decode(self._encoding, "replace").count("\ufffd")
        breaks = data.count(b" ") + data.count(b"\n")
        longest_word = 64 if self._is_in_binary else 256
        return undecodable * 8 > len(data) and breaks * longest_word < len(data)

    def _text(self, data: bytes) -> Iterator[bytes]:
        if data:
            self._is_in_binary, self._is_mid_line = False, not data.endswith(b"\n")
            yield data

    def _binary(self) -> Iterator[bytes | None]:
        if self._is_mid_line:
            yield from self._text(b"\n")
        if not self._is_in_binary:
            self._is_in_binary = True
            yield None


def _has_odd_bytes(data: bytes) -> bool:
    if len(data.translate(None, _CONTROLS)) < len(data):
        return True
    return not data.isascii() and "\ufffd" in data.decode(errors="replace")


def _match_length(pattern: bytes, data: bytes, start: int = 0) -> int:
    """The length of the pattern's match at `start`, or 0 if it does not match there."""
    match = re.compile(pattern.replace(b"~", rb"[\x80-\xbf]")).match(data, start)
    return match.end() - start if match else 0


def _match_length_before(reversed_pattern: bytes, data: bytes, earliest: int, end: int) -> int:
    """The length of the match that ends at `end`, found by matching the bytes in reverse."""
    length = _match_length(
        reversed_pattern, data[max(earliest, end - _MIN_SAMPLE_BYTES) : end][::-1]
    )
    # The match is nearly always short, and then the rest of the data need not be reversed.
    is_short = length < _MIN_SAMPLE_BYTES // 2
    return length if is_short else _match_length(reversed_pattern, data[earliest:end][::-1])


def _next_text(data: bytes, after: int) -> tuple[int, int]:
    """The start and end of the next lines of text or, with none, of any text that ends the data."""
    end = after
    while line_end := re.compile(_LINE_END).search(data, end):
        start = line_end.start() - _match_length_before(_PLAIN + b"*", data, end, line_end.start())
        end = start + _match_length(_PLAIN + b"*", data, start)
        if re.match(_LINES, data[start:end]):
            break
    else:
        start = len(data)
    before = _match_length_before(_REVERSED_TEXT, data, after, start)
    return start - before, start + _match_length(_TEXT, data, start)


def _without_chance_ending(text: bytes) -> bytes:
    lines, newline, rest = text.rpartition(b"\n")
    return text if len(rest) >= _CHANCE_BYTES else lines + newline


def _without_chance_beginning(text: bytes) -> bytes:
    is_chance = len(text) < _CHANCE_BYTES and not text.endswith(b"\n")
    return b"" if is_chance else re.sub(_CHANCE_LINE, b"", text)
