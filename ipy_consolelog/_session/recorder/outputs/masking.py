"""Masks outputs. No I/O."""

from __future__ import annotations

import re
from collections.abc import Callable

from ...._journal.mask import Masker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PLAIN_KEYS = ("text/plain", "evalue", "traceback")
_BINARY = re.compile(r"image/(?!svg)|audio/|video/|application/pdf")
_CONTEXT_CHARS = 2000


def mask_content(value: Any, masker: Masker, mask: Callable[[str], str] | None = None) -> Any:
    """Plain text is masked as the log is, and anything else only by the values of secrets."""
    if isinstance(value, str):
        return (mask or masker.mask_values)(value)
    if isinstance(value, list):
        return [mask_content(each, masker, mask) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: each
        if _BINARY.match(key)
        else mask_content(each, masker, masker.mask if key in _PLAIN_KEYS else mask)
        for key, each in value.items()
    }


class StreamMasker:
    """A secret may come in two messages, so each is masked with the line that it continues."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._line = ""

    def mask(self, text: str, masker: Masker) -> tuple[int, str]:
        """How many characters to take back, and the text to add."""
        before, raw = masker.mask(self._line), self._line + text
        masked = masker.mask(raw)
        self._line = raw[max(raw.rfind("\n"), raw.rfind("\r")) + 1 :][-_CONTEXT_CHARS:]
        same = len(before)
        while not masked.startswith(before[:same]):
            same -= 1
        return len(before) - same, masked[same:]
