"""Notices when a full-screen program has been killed, and so never said that it had left. No I/O.

Such a program ends each paint by placing the cursor. Whole lines with no cursor movement after
them are ordinary output again.
"""

import re

_UP_TO_LAST_MOVEMENT = re.compile(rb".*\x1b(?:\[[0-?]*[@-ln-~]|[^\[])", re.DOTALL)
_PLAIN_SECONDS = 1.0
_PLAIN_BYTES = 1 << 20


class PlainTail:
    """What has been written, in full screen, since the cursor was last moved."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._since = 0.0

    def add(self, data: bytes, now: float) -> None:
        if movement := _UP_TO_LAST_MOVEMENT.match(data):
            self._data.clear()
            data = data[movement.end() :]
        if not self._data:
            self._since = now
        self._data += data

    def take(self, now: float) -> bytes:
        """The tail, once it is clearly ordinary output."""
        is_lines = now - self._since >= _PLAIN_SECONDS and self._data.endswith(b"\n")
        if not is_lines and len(self._data) < _PLAIN_BYTES:
            return b""
        data = bytes(self._data)
        self._data.clear()
        return data
