"""One row of a screen, which can be overwritten in place and may keep its colours. No I/O.

A row that is only added to keeps its very text, tabs and all, and nothing is measured. Once it is
edited it is a terminal's cells: a tab is the blanks that it passed, and a wide character takes two.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

_TAB_STOP = 8
_RIGHT_HALF = ""  # The second cell of a wide character.
_SHORT_RUN = 1000
_MAX_CELL_LENGTH = 32  # A character, and the marks that combine with it.
_ALL_NARROW = re.compile("[ -\u02ff\u2500-\u259f\u2800-\u28ff]*")  # Latin, and bars.


class Row:
    """One line of a screen: its text, its styles, and when it was written."""

    __slots__ = (
        "_cells", "_edited", "_runs", "_styles", "changed", "kind", "last_frame", "length", "time"
    )  # fmt: skip

    def __init__(self, kind: str = "out", text: str = "") -> None:
        self.kind = kind
        self.time = 0.0  # When the cursor last went down from it.
        self.changed: float | None = None
        self.length = len(text)  # In characters, or once it is edited, in cells.
        # The frame that was last erased from this row down, if it may hold a finished bar.
        self.last_frame: list[str] | None = None
        self._runs = [(text, "")] if text else []
        self._cells: list[str] = []
        self._styles: list[str] = []
        self._edited = False

    def append(self, text: str, style: str) -> None:
        """Only for a row that has no cells."""
        self.length += len(text)
        if self._runs and self._runs[-1][1] == style and len(self._runs[-1][0]) < _SHORT_RUN:
            text = self._runs.pop()[0] + text
        self._runs.append((text, style))

    def end_column(self) -> int:
        """Where the cursor stands after the row's text."""
        for text, _ in self._runs:
            if not _ALL_NARROW.fullmatch(text):
                return Row()._lay_out(self._runs)
        return self.length

    def write(self, column: int, text: str, style: str) -> int:
        """Returns the column after it."""
        if not column and _ALL_NARROW.fullmatch(text) and len(text) >= self.end_column():
            self.clear()  # The usual redraw, which needs no cells.
            self.append(text, style)
            return len(text)
        return self._write_cells(column, text, style)

    def replace(self, start: int, end: int, cells: Sequence[str] = "", style: str = "") -> None:
        """If the number of cells differs, the rest of the row shifts."""
        self._reach(start)
        for edge in (start, end):
            if edge < self.length and self._cells[edge] == _RIGHT_HALF:
                self._cells[edge - 1 : edge + 1] = "  "  # Half of a character cannot stay.
        self._cells[start:end] = cells
        self._styles[start:end] = [style] * len(cells)
        self.length = len(self._cells)
        self._edited = True

    def clear(self) -> None:
        if self.length:
            self._runs, self._cells, self._styles = [], [], []
            self.length, self._edited = 0, True

    def is_blank(self) -> bool:
        if self._cells:
            return all(map(" ".__eq__, self._cells))
        return not "".join([text for text, _ in self._runs]).strip(" \t")

    def render(self) -> str:
        """The row's text. Each coloured run sets its whole style and ends with a reset."""
        if len(self._runs) == 1 and not self._runs[0][1]:  # The usual case: one uncoloured run.
            return self._runs[0][0].rstrip(" ") if self._edited else self._runs[0][0]
        joined = list(self._runs)
        if len(joined) != 1:
            runs = joined or zip(self._cells, self._styles, strict=True)
            groups = groupby(runs, itemgetter(1))
            joined = [("".join(map(itemgetter(0), group)), style) for style, group in groups]
        while self._edited and joined:  # Bars pad with spaces to cover their previous state.
            text, style = joined.pop()
            if text := text.rstrip(" "):
                joined.append((text, style))
                break
        return "".join([f"\x1b[{style}m{text}\x1b[0m" if style else text for text, style in joined])

    def _write_cells(self, column: int, text: str, style: str) -> int:
        for index, part in enumerate(text.split("\t")):
            if index:
                column += _TAB_STOP - column % _TAB_STOP
            if not part:
                continue
            is_simple = len(part) < _SHORT_RUN and _ALL_NARROW.fullmatch(part)
            marks, cells = ("", part) if is_simple else _cells_of(part)
            if marks and column:
                self._combine(column - 1, marks)
            if cells:
                self.replace(column, column + len(cells), cells, style)
                column += len(cells)
        return column

    def _reach(self, column: int) -> None:
        """See that there are cells up to this column."""
        if self._runs:
            runs, self._runs, self.length = self._runs, [], 0
            self._lay_out(runs)
        if (missing := column - self.length) > 0:
            self._cells += " " * missing
            self._styles += [""] * missing
            self.length = column

    def _lay_out(self, runs: list[tuple[str, str]]) -> int:
        column = 0
        for text, style in runs:
            column = self._write_cells(column, text, style)
        return column

    def _combine(self, column: int, marks: str) -> None:
        self._reach(column + 1)
        column -= self._cells[column] == _RIGHT_HALF
        self._cells[column] = (self._cells[column] + marks)[:_MAX_CELL_LENGTH]


def _cells_of(text: str) -> tuple[str, list[str]]:
    """The marks that combine with whatever came before, and the cells that follow."""
    cells = [""]
    for character in text:
        if own := _cells_of_character(character):
            cells += own
        else:
            last = -2 if len(cells) > 1 and cells[-1] == _RIGHT_HALF else -1
            cells[last] = (cells[last] + character)[:_MAX_CELL_LENGTH]
    return cells[0], cells[1:]


@lru_cache(maxsize=4096)  # Which also lets the cells of a long row share their strings.
def _cells_of_character(character: str) -> tuple[str, ...]:
    import unicodedata

    is_mark = unicodedata.category(character) in ("Mn", "Me", "Cf") and character != "\xad"
    if is_mark or "\u1160" <= character <= "\u11ff":  # The vowels and endings of Hangul syllables.
        return ()
    is_wide = unicodedata.east_asian_width(character) in ("W", "F")
    return (character, _RIGHT_HALF) if is_wide else (character,)
