"""Finds the Python exception that ended another program, in the last of its output. No I/O."""

import re

_TAIL_BYTES = 1 << 14
# The last frame, the exception, and no more than a long message or a launcher's few lines after it.
_ENDING = re.compile(
    r'^  File ".*\n(?:    .*\n)*(?P<error>[A-Za-z_][\w.<>]*(?::.*)?)\n(?!(?:.*\n)*  File ")'
    r"(?:.*\n){0,10}.*\Z",
    re.MULTILINE,
)


class LastError:
    def __init__(self) -> None:
        self._tails: dict[str, bytes] = {}

    def feed(self, stream: str, data: bytes) -> None:
        self._tails[stream] = (self._tails.get(stream, b"") + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]

    def find(self) -> str | None:
        for stream in ("err", "out"):  # Some backends have only one.
            text = self._tails.get(stream, b"").decode(errors="replace").replace("\r\n", "\n")
            if match := _ENDING.search(text):
                return match["error"]
        return None
