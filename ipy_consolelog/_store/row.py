"""One row of a screen, which can be overwritten in place and may keep its colours. No I/O."""

from __future__ import annotations

import io
from itertools import groupby

from .colors import styled_pieces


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
        for text, style in styled_pieces(rendered):
            row.write(row.length, text, style)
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
