"""One row of a screen, which can be overwritten in place and may keep its colours. No I/O.

A row has two forms. While text is only appended, the row is a list of spans (text with one style),
which keeps the exact text, tabs included, and measures no widths. Once it is edited in place, the
row becomes a terminal's character cells: a tab turns into blanks, and a wide character takes two.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

_TAB_STOP = 8
_RIGHT_HALF = ""  # This fills the second cell of a wide character.
_SHORT_TEXT_LENGTH = 1000
_MAX_CELL_LENGTH = 32  # A cell holds a character and the marks that combine with it.
# Latin letters, and the glyphs of progress bars and spinners, all take exactly one cell.
_ALL_NARROW = re.compile("[ -\u02ff\u2500-\u259f\u2800-\u28ff]*")


class ScreenRow:
    """One row of a screen: its text, its styles, and when it was written."""

    __slots__ = (
        "_cells", "_edited", "_spans", "_styles",
        "changed_at", "kind", "last_frame", "left_at", "length",
    )  # fmt: skip

    def __init__(self, kind: str = "out", text: str = "") -> None:
        self.kind = kind
        self.left_at = 0.0  # When the terminal cursor last moved down from this row.
        self.changed_at: float | None = None  # None until something is written on this row.
        self.length = len(text)  # Counted in characters for spans, and otherwise in cells.
        # The frame that was last erased from this row downwards, if it may hold a finished bar.
        self.last_frame: list[str] | None = None
        self._spans = [(text, "")] if text else []
        self._cells: list[str] = []
        self._styles: list[str] = []
        self._edited = False

    def append(self, text: str, style: str) -> None:
        """Add text at the end. The row must not have been turned into cells."""
        self.length += len(text)
        if (
            self._spans
            and self._spans[-1][1] == style
            and len(self._spans[-1][0]) < _SHORT_TEXT_LENGTH
        ):
            text = self._spans.pop()[0] + text
        self._spans.append((text, style))

    def end_column(self) -> int:
        """The terminal cursor's column just after the row's text."""
        for text, _ in self._spans:
            if not _ALL_NARROW.fullmatch(text):
                return ScreenRow()._write_spans_as_cells(self._spans)
        return self.length

    def write(self, column: int, text: str, style: str) -> int:
        """Overwrite the row from `column` on, and return the column after the text."""
        if not column and _ALL_NARROW.fullmatch(text) and len(text) >= self.end_column():
            self.clear()  # The usual redraw covers the whole row, so it needs no cells.
            self.append(text, style)
            return len(text)
        return self._write_cells(column, text, style)

    def replace(self, start: int, end: int, cells: Sequence[str] = "", style: str = "") -> None:
        """Replace the cells from `start` to `end`. The rest of the row shifts to fit."""
        self._make_cells_up_to(start)
        for edge in (start, end):
            if edge < self.length and self._cells[edge] == _RIGHT_HALF:
                self._cells[edge - 1 : edge + 1] = "  "  # Half of a wide character cannot stay.
        self._cells[start:end] = cells
        self._styles[start:end] = [style] * len(cells)
        self.length = len(self._cells)
        self._edited = True

    def clear(self) -> None:
        if self.length:
            self._spans, self._cells, self._styles = [], [], []
            self.length, self._edited = 0, True

    def is_blank(self) -> bool:
        if self._cells:
            return all(map(" ".__eq__, self._cells))
        return not "".join([text for text, _ in self._spans]).strip(" \t")

    def render(self) -> str:
        """The row's text. Each coloured span sets its whole style and ends with a reset."""
        if len(self._spans) == 1 and not self._spans[0][1]:  # Most rows are one plain span.
            return self._spans[0][0].rstrip(" ") if self._edited else self._spans[0][0]
        joined = list(self._spans)
        if len(joined) != 1:
            spans = joined or zip(self._cells, self._styles, strict=True)
            groups = groupby(spans, itemgetter(1))
            joined = [("".join(map(itemgetter(0), group)), style) for style, group in groups]
        while self._edited and joined:  # Bars pad with spaces to cover their previous state.
            text, style = joined.pop()
            if text := text.rstrip(" "):
                joined.append((text, style))
                break
        return "".join([f"\x1b[{style}m{text}\x1b[0m" if style else text for text, style in joined])

    def _write_cells(self, column: int, text: str, style: str) -> int:
        """Write text into cells from `column` on, and return the column after the text."""
        for index, between_tabs in enumerate(text.split("\t")):
            if index:
                column += _TAB_STOP - column % _TAB_STOP
            if not between_tabs:
                continue
            is_simple = len(between_tabs) < _SHORT_TEXT_LENGTH and _ALL_NARROW.fullmatch(
                between_tabs
            )
            marks, cells = ("", between_tabs) if is_simple else _cells_of(between_tabs)
            if marks and column:
                self._add_combining_marks(column - 1, marks)
            if cells:
                self.replace(column, column + len(cells), cells, style)
                column += len(cells)
        return column

    def _make_cells_up_to(self, column: int) -> None:
        """Turn the row into cells, and pad it with blanks up to this column."""
        if self._spans:
            spans, self._spans, self.length = self._spans, [], 0
            self._write_spans_as_cells(spans)
        if (missing := column - self.length) > 0:
            self._cells += " " * missing
            self._styles += [""] * missing
            self.length = column

    def _write_spans_as_cells(self, spans: list[tuple[str, str]]) -> int:
        column = 0
        for text, style in spans:
            column = self._write_cells(column, text, style)
        return column

    def _add_combining_marks(self, column: int, marks: str) -> None:
        self._make_cells_up_to(column + 1)
        if self._cells[column] == _RIGHT_HALF:
            column -= 1
        self._cells[column] = (self._cells[column] + marks)[:_MAX_CELL_LENGTH]


def _cells_of(text: str) -> tuple[str, list[str]]:
    """The combining marks at the start of this text, and the cells that the rest takes."""
    cells = [""]
    for character in text:
        if character_cells := _cells_of_character(character):
            cells += character_cells
        else:
            last = -2 if len(cells) > 1 and cells[-1] == _RIGHT_HALF else -1
            cells[last] = (cells[last] + character)[:_MAX_CELL_LENGTH]
    return cells[0], cells[1:]


@lru_cache(maxsize=4096)  # The cache also lets the cells of a long row share their strings.
def _cells_of_character(character: str) -> tuple[str, ...]:
    """The cells that a character takes: none if it combines, two if it is wide, else one."""
    import unicodedata

    is_mark = unicodedata.category(character) in ("Mn", "Me", "Cf") and character != "\xad"
    is_hangul_vowel_or_ending = "\u1160" <= character <= "\u11ff"
    if is_mark or is_hangul_vowel_or_ending:
        return ()
    is_wide = unicodedata.east_asian_width(character) in ("W", "F")
    return (character, _RIGHT_HALF) if is_wide else (character,)
