"""Masks each kind of output. No I/O."""

from __future__ import annotations

import re

from ...._journal.mask_data import DataMasker
from ...._store.outputs import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...._store.outputs.building import Json

_BINARY_MIME_TYPE = re.compile(r"image/(?!svg)|audio/|video/|application/pdf")
_CONTEXT_CHARS = 2000
_HTML_MODELS = ("HTMLModel", "HTMLMathModel")
_TEXT_BETWEEN_TAGS = re.compile(r"(?:^|(?<=>))[^<]+")
# The standard widgets show the values of these keys as text.
_TEXT_KEYS = ("value", "description", "placeholder", "tooltip", "titles", "_options_labels")


def mask_content(content: Json, masker: DataMasker) -> Json:
    """Mask a display, result or error. In rich types, only the values of secrets are masked."""
    return {key: _mask_value(value, key, masker) for key, value in content.items()}


def mask_widget_value(model_name: str, key: str, value: Any, masker: DataMasker) -> Any:
    """Mask what a widget shows as text like a plain-text output, and the rest like a rich one."""
    if model_name in _HTML_MODELS and key == "value" and isinstance(value, str):
        html = masker.mask_values(value)
        return _TEXT_BETWEEN_TAGS.sub(lambda text: masker.mask_text(text[0]), html)
    return _mask_value(value, "text/plain" if key in _TEXT_KEYS else key, masker)


def _mask_value(value: Any, key: str, masker: DataMasker) -> Any:
    if key == layout.BYTES_KEY or _BINARY_MIME_TYPE.match(key):
        return value
    if isinstance(value, dict):
        return {name: _mask_value(each, name, masker) for name, each in value.items()}
    if isinstance(value, list):
        return [_mask_value(each, key, masker) for each in value]
    if not isinstance(value, str):
        return value
    if key == "traceback":
        return masker.mask_traceback(value)
    if key in ("text/plain", "evalue"):
        return masker.mask_text(value)
    return masker.mask_values(value, key)


class StreamMasker:
    """Masks the messages of one stream, each together with the line that it continues.

    A secret may be split between two messages.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._line = ""
        self._masked_line = ""

    def mask(self, text: str, masker: DataMasker) -> tuple[int, str]:
        """Returns how many characters to erase from the stored text, and the text to add."""
        before, raw = self._masked_line, self._line + text
        masked = masker.mask_text(raw)
        self._line, self._masked_line = _last_line(raw), _last_line(masked)
        if len(self._line) > _CONTEXT_CHARS:
            self._line = self._line[-_CONTEXT_CHARS:]
            self._masked_line = masker.mask_text(self._line)
        same = len(before)
        while not masked.startswith(before[:same]):
            same -= 1
        return len(before) - same, masked[same:]


def _last_line(text: str) -> str:
    return text[max(text.rfind("\n"), text.rfind("\r")) + 1 :]
