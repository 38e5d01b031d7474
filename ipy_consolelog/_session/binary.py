"""Tells a stream's binary data from the text around it. No I/O.

In doubt it is text: a few odd bytes, another encoding's lines and NUL-separated names all are.
Binary data must pass at a pipe's pace, so it is only searched, once, for the end of a line.
"""

import re
from collections.abc import Iterator

_CONTROLS = bytes([*range(0x07), *range(0x10, 0x1B), *range(0x1C, 0x20)])  # Text has no use for.
_PLAIN = rb"[\t\n\r\x1b -\x7e]"
_TEXT = rb"(?:[\x07-\x0f\x1b -\x7f]+|[\xc2-\xdf]~|[\xe0-\xef]~~|[\xf0-\xf4]~~~)*"
_REVERSED_TEXT = (
    rb"(?:~{0,2}[\xc2-\xf4])?"  # A read may end inside a character.
    rb"(?:[\x07-\x0f\x1b -\x7f]+|~[\xc2-\xdf]|~~[\xe0-\xef]|~~~[\xf0-\xf4])*"
)
_JUDGED_BYTES = 256  # Fewer say too little.
_SAMPLE_BYTES = 1024
# Binary data holds plain runs by chance. Random bytes give one such as these in about 20 GB.
_LINE_END = rb"\n(?<=%b{12})" % _PLAIN
_LINES = rb"(?s)(?=.{24}).*\n|.*[a-z]{4} [a-z0-9].*\n"
_CHANCE_BYTES = 8
_CHANCE_LINE = rb"(?s)\A(?:\n|[^\n]{1,3}\n(?=.))"


class BinaryFilter:
    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._is_wide = encoding.lower().startswith(("utf-16", "utf-32"))  # Its text has any byte.
        self._is_in_binary = False
        self._is_mid_line = False
        self.held = b""

    def split(self, data: bytes, *, more_follows: bool) -> Iterator[bytes | None]:
        """The text, with None where binary data begins. A few bytes may be held for the rest."""
        data, self.held = self.held + data, b""
        if self._is_wide or not (self._is_in_binary or _has_odd_bytes(data)):
            yield from self._text(data)
            return
        done = 0
        while done < len(data):
            odd = done if self._is_in_binary else done + _length(_TEXT, data, done)
            start, end = _next_text(data, odd)
            may_go_on = more_follows and end == len(data)
            if may_go_on and end - odd < _JUDGED_BYTES:
                yield from self._text(data[done:odd])
                self.held = data[odd:]
                return
            if not self._is_binary(data[odd : min(start, odd + _SAMPLE_BYTES)]):
                yield from self._text(data[done:end])
            else:
                yield from self._text(_without_chance_ending(data[done:odd]))
                yield from self._binary()
                if may_go_on and end - start < _JUDGED_BYTES:
                    self.held = b"\0" + data[start:]  # The NUL stands for what it adjoins.
                else:
                    yield from self._text(_without_chance_beginning(data[start:end]))
            done = end

    def _is_binary(self, data: bytes) -> bool:
        rest = data.translate(None, _CONTROLS)
        if len(data) < _JUDGED_BYTES:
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


def _length(pattern: bytes, data: bytes, start: int = 0) -> int:
    """In these patterns, `~` is a byte that continues a character of UTF-8."""
    match = re.compile(pattern.replace(b"~", rb"[\x80-\xbf]")).match(data, start)
    return match.end() - start if match else 0


def _length_before(reversed_pattern: bytes, data: bytes, earliest: int, end: int) -> int:
    length = _length(reversed_pattern, data[max(earliest, end - _JUDGED_BYTES) : end][::-1])
    is_short = length < _JUDGED_BYTES // 2  # Nearly always, which spares reversing it all.
    return length if is_short else _length(reversed_pattern, data[earliest:end][::-1])


def _next_text(data: bytes, after: int) -> tuple[int, int]:
    """Where the next lines begin and end or, if there are none, the text at the very end."""
    end = after
    while line_end := re.compile(_LINE_END).search(data, end):
        start = line_end.start() - _length_before(_PLAIN + b"*", data, end, line_end.start())
        end = start + _length(_PLAIN + b"*", data, start)
        if re.match(_LINES, data[start:end]):
            break
    else:
        start = len(data)
    before = _length_before(_REVERSED_TEXT, data, after, start)
    return start - before, start + _length(_TEXT, data, start)


def _without_chance_ending(text: bytes) -> bytes:
    lines, newline, rest = text.rpartition(b"\n")
    return text if len(rest) >= _CHANCE_BYTES else lines + newline


def _without_chance_beginning(text: bytes) -> bytes:
    is_chance = len(text) < _CHANCE_BYTES and not text.endswith(b"\n")
    return b"" if is_chance else re.sub(_CHANCE_LINE, b"", text)
