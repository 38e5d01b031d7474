"""Notices that a full-screen program was killed, and so never left full-screen mode. No I/O.

Nothing is logged in that mode. A full-screen program ends each paint by moving the terminal cursor.
So whole lines with no such escape sequence after them are ordinary output again.
"""

import re

_UP_TO_LAST_CURSOR_ESCAPE = re.compile(rb".*\x1b(?:\[[0-?]*[@-ln-~]|[^\[])", re.DOTALL)
_PLAIN_SECONDS = 1.0
_PLAIN_BYTES = 1 << 20


class PlainTail:
    """What has been written in full-screen mode since the terminal cursor was last moved."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._since = 0.0

    def add(self, data: bytes, now: float) -> None:
        if escape := _UP_TO_LAST_CURSOR_ESCAPE.match(data):
            self._data.clear()
            data = data[escape.end() :]
        if not self._data:
            self._since = now
        self._data += data

    def take(self, now: float) -> bytes:
        """Remove and return the tail if it is clearly ordinary output. Otherwise return nothing."""
        is_lines = now - self._since >= _PLAIN_SECONDS and self._data.endswith(b"\n")
        if not is_lines and len(self._data) < _PLAIN_BYTES:
            return b""
        data = bytes(self._data)
        self._data.clear()
        return data
