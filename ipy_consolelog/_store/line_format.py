"""Log format 1: every line is `TIME KIND MARK TEXT`, and only a line feed ends one. No I/O."""

import json
import re
import time
from collections.abc import Iterator, Mapping

FORMAT = 1
MAX_PIECE_BYTES = 1 << 20

FINISHED = "|"
SNAPSHOT = "~"
CONTINUED = "+"
END_MARKER = re.compile(rb"^\d{4}-\S{24} log \| (?:end|died)\b", re.MULTILINE)

_BARE_VALUE = re.compile(r"[\w.:/@+,-]+", re.ASCII)
_PAIR = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*"|\S*)')
# JSON leaves these raw, but a terminal acts on them or an editor breaks the line there.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def format_time(seconds: float) -> str:
    """Local time to the millisecond with its offset, always 29 characters."""
    local = time.localtime(seconds)
    hours, minutes = divmod(abs(local.tm_gmtoff) // 60, 60)
    sign = "-" if local.tm_gmtoff < 0 else "+"
    clock = time.strftime("%Y-%m-%dT%H:%M:%S", local)
    return f"{clock}.{int(seconds % 1 * 1000):03d}{sign}{hours:02d}:{minutes:02d}"


def format_lines(seconds: float, kind: str, mark: str, text: str) -> bytes:
    """One log line for each line of `text`. `mark` is that of the last; the others are finished."""
    head = f"{format_time(seconds)} {kind:<3} ".encode()
    finished = head + f"{FINISHED} ".encode()
    data = text.encode(errors="replace")
    if mark == FINISHED and len(data) <= MAX_PIECE_BYTES:
        return b"".join((finished, data.replace(b"\n", b"\n" + finished), b"\n"))
    *whole, last = data.split(b"\n")
    marked = [*((FINISHED, line) for line in whole), (mark, last)]
    return b"".join(
        b"%s%s %s\n" % (head, piece_mark.encode(), piece)
        for line_mark, line in marked
        for piece_mark, piece in _pieces(line_mark, line)
    )


def _pieces(mark: str, line: bytes) -> Iterator[tuple[str, bytes]]:
    start = 0
    while len(line) - start > MAX_PIECE_BYTES:
        end = start + MAX_PIECE_BYTES
        while line[end] & 0xC0 == 0x80:  # Never cut inside a character.
            end -= 1
        yield CONTINUED, line[start:end]
        start = end
    yield mark, line[start:]


def format_marker(keyword: str, fields: Mapping[str, object]) -> str:
    """The text of a `log` line. Fields that are None are left out."""
    pairs = (f"{key}={_quote(str(value))}" for key, value in fields.items() if value is not None)
    return " ".join((keyword, *pairs))


def _quote(value: str) -> str:
    if _BARE_VALUE.fullmatch(value):
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def parse_marker(text: str) -> tuple[str, dict[str, str]]:
    """The keyword and fields of a `log` line's text."""
    keyword, _, rest = text.partition(" ")
    return keyword, {key: _unquote(value) for key, value in _PAIR.findall(rest)}


def _unquote(value: str) -> str:
    try:
        return str(json.loads(value)) if value.startswith('"') else value
    except ValueError:
        return value
