"""One row of a screen, which can be overwritten in place and may keep its colours. No I/O."""

from __future__ import annotations

import io
import re
from functools import lru_cache
from itertools import groupby

_SGR = re.compile(r"\x1b\[([0-9;:]*)m")
_SGR_CODE = re.compile(r"[345]8;5;\d{1,3}|[345]8;2(?:;\d{1,3}){3}|[0-9:]+")
_FLAGS = ("1", "2", "3", "4", "7", "9")
_RESETS = {
    "22": ("1", "2"),
    "23": ("3",),
    "24": ("4",),
    "27": ("7",),
    "29": ("9",),
    "39": ("fg",),
    "49": ("bg",),
}
_FOREGROUND = re.compile(r"[39][0-7]|38[;:].+")
_BACKGROUND = re.compile(r"(?:4|10)[0-7]|48[;:].+")


@lru_cache(maxsize=1024)
def apply_sgr(style: str, parameters: str) -> str:
    """The style after an SGR sequence. A style is its SGR parameters, in a fixed order."""
    slots: dict[str, str] = {}
    for written in _SGR_CODE.findall(f"{style};{parameters or 0}"):
        code = written.lstrip("0")
        if not code:
            slots.clear()
        elif code in _FLAGS:
            slots[code] = code
        elif _FOREGROUND.fullmatch(code):
            slots["fg"] = code
        elif _BACKGROUND.fullmatch(code):
            slots["bg"] = code
        for slot in _RESETS.get(code, ()):
            slots.pop(slot, None)
    return ";".join(slots[slot] for slot in (*_FLAGS, "fg", "bg") if slot in slots)


class Row:
    __slots__ = ("_overwritten", "_styles", "_text", "kind", "length")

    def __init__(self, kind: str = "out") -> None:
        self.kind = kind
        self.length = 0
        self._text = io.StringIO()  # Overwrites in place, at four bytes a character.
        self._styles: list[str] | None = None
        self._overwritten = False

    @classmethod
    def parse(cls, kind: str, rendered: str) -> Row:
        """The inverse of `render`."""
        row = cls(kind)
        parts = ["", *_SGR.split(rendered)]
        for style, text in zip(parts[::2], parts[1::2], strict=True):
            row.write(row.length, text, "" if style == "0" else style)
        return row

    def write(self, column: int, text: str, style: str = "") -> None:
        if column > self.length:
            self.write(self.length, " " * (column - self.length))
        self._overwritten |= column < self.length
        if style and self._styles is None:
            self._styles = [""] * self.length
        if self._styles is not None:
            self._styles[column : column + len(text)] = [style] * len(text)
        self._text.seek(column)
        self._text.write(text)
        self.length = max(self.length, column + len(text))

    def truncate(self, column: int) -> None:
        if column < self.length:
            self._text.truncate(column)
            self.length = column
            if self._styles is not None:
                del self._styles[column:]

    def is_blank(self) -> bool:
        return not self.length or self._text.getvalue().isspace()

    def render(self) -> str:
        """The row's text. Each coloured run sets its whole style and ends with a reset."""
        text = self._text.getvalue()
        if self._overwritten:
            text = text.rstrip(" ")  # Bars pad with spaces to cover their previous state.
        if self._styles is None:
            return text
        runs = []
        start = 0
        for style, cells in groupby(self._styles[: len(text)]):
            end = start + len(list(cells))
            runs.append(f"\x1b[{style}m{text[start:end]}\x1b[0m" if style else text[start:end])
            start = end
        return "".join(runs)
