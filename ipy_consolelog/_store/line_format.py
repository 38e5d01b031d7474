"""The format of a log's lines, version 1. No I/O.

Every line is `TIME KIND MARK TEXT`, and only a line feed ends one:

    2026-01-05T14:03:07.120+01:00 out | epoch 1
    2026-01-05T14:03:09.871+01:00 log | end status=succeeded

KIND says where the text came from. A line of kind `log` is a marker, which the recorder wrote
itself: a keyword, followed by `key=value` fields. docs/log-format.md lists kinds and markers.
"""

import json
import re
import time
from collections.abc import Iterator, Mapping

FORMAT = 1
MAX_PIECE_BYTES = 1 << 20  # A longer line is stored as several pieces.

# The values of MARK.
FINISHED = "|"  # The line is complete.
SNAPSHOT = "~"  # The line was still unfinished, such as a progress bar. A later line replaces it.
CONTINUED = "+"  # The text is a piece of a long line, and the next line carries it on.

END_MARKER = re.compile(rb"^\d{4}-\S{24} log \| (?:end|died)\b", re.MULTILINE)

_FINISHED_LINE = re.compile(rb"^\S{29} ... \| ", re.MULTILINE)
_BARE_VALUE = re.compile(r"[\w.:/@+,-]+", re.ASCII)
_PAIR = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*"|\S*)')
# JSON leaves these characters raw, but a terminal acts on them or an editor breaks lines there.
# The pattern is slow to compile, so that is left until its first use.
_UNSAFE_IN_JSON = "[\x7f-\x9f\u2028\u2029\ud800-\udfff]"


def format_time(seconds: float) -> str:
    """The local time in ISO 8601, with milliseconds and an offset. It is always 29 characters."""
    local = time.localtime(seconds)
    hours, minutes = divmod(abs(local.tm_gmtoff) // 60, 60)
    sign = "-" if local.tm_gmtoff < 0 else "+"
    clock = time.strftime("%Y-%m-%dT%H:%M:%S", local)
    return f"{clock}.{int(seconds % 1 * 1000):03d}{sign}{hours:02d}:{minutes:02d}"


def format_lines(seconds: float, kind: str, mark: str, text: str) -> bytes:
    """One log line for each line of `text`. The last gets `mark`, and the others are finished."""
    prefix = f"{format_time(seconds)} {kind:<3} ".encode()
    finished = prefix + f"{FINISHED} ".encode()
    data = text.encode(errors="replace")
    if mark == FINISHED and len(data) <= MAX_PIECE_BYTES:
        return b"".join((finished, data.replace(b"\n", b"\n" + finished), b"\n"))
    *finished_lines, last = data.split(b"\n")
    marked = [*((FINISHED, line) for line in finished_lines), (mark, last)]
    return b"".join(
        b"%s%s %s\n" % (prefix, piece_mark.encode(), piece)
        for line_mark, line in marked
        for piece_mark, piece in _cut_into_pieces(line_mark, line)
    )


def count_finished_lines(stored_lines: bytes) -> int:
    """Snapshots and the earlier pieces of a long line are no lines of their own."""
    return len(_FINISHED_LINE.findall(stored_lines))


def _cut_into_pieces(mark: str, line: bytes) -> Iterator[tuple[str, bytes]]:
    """The mark and bytes of each piece of a line. Only the last piece gets `mark`."""
    start = 0
    while len(line) - start > MAX_PIECE_BYTES:
        end = start + MAX_PIECE_BYTES
        while line[end] & 0xC0 == 0x80:  # A cut must not fall inside a UTF-8 character.
            end -= 1
        yield CONTINUED, line[start:end]
        start = end
    yield mark, line[start:]


def format_marker(keyword: str, fields: Mapping[str, object]) -> str:
    """The text of a marker. Fields that are None are left out."""
    pairs = (f"{key}={_quote(str(value))}" for key, value in fields.items() if value is not None)
    return " ".join((keyword, *pairs))


def _quote(value: str) -> str:
    if _BARE_VALUE.fullmatch(value):
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return re.sub(_UNSAFE_IN_JSON, lambda match: f"\\u{ord(match[0]):04x}", quoted)


def parse_marker(text: str) -> tuple[str, dict[str, str]]:
    """The keyword and fields in a marker's text."""
    keyword, _, rest = text.partition(" ")
    return keyword, {key: _unquote(value) for key, value in _PAIR.findall(rest)}


def _unquote(value: str) -> str:
    try:
        return str(json.loads(value)) if value.startswith('"') else value
    except ValueError:
        return value
