"""Turns colour codes into styled spans, so that a page only ever inserts text. No I/O."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

Style = dict[str, int | str]

_COLOR_CODE = re.compile(r"\x1b\[([0-9;:]*)m")
_SETS = {1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "inverse", 9: "strike"}
_CLEARS = {
    22: ("bold", "dim"),
    23: ("italic",),
    24: ("underline",),
    27: ("inverse",),
    29: ("strike",),
    39: ("color",),
    49: ("background",),
}
_PALETTE = {
    first + index: (key, bright + index)
    for key, first, bright in [
        ("color", 30, 0),
        ("color", 90, 8),
        ("background", 40, 0),
        ("background", 100, 8),
    ]
    for index in range(8)
}
_EXTENDED = {38: "color", 48: "background", 58: None}  # The last is the underline's colour.
_CUBE_LEVELS = (0, 95, 135, 175, 215, 255)


def spans(text: str, max_chars: int) -> list[tuple[str, Style]]:
    """The pieces of `text` with their styles, up to `max_chars` of visible text."""
    found: list[tuple[str, Style]] = []
    for piece, style in _pieces(text):
        if max_chars <= 0:
            break
        piece = piece[:max_chars]
        max_chars -= len(piece)
        if found and found[-1][1] == style:
            found[-1] = (found[-1][0] + piece, style)
        elif piece:
            found.append((piece, style))
    return found


def _pieces(text: str) -> Iterator[tuple[str, Style]]:
    style: Style = {}
    done = 0
    for code in _COLOR_CODE.finditer(text):
        yield text[done : code.start()], style
        style = _apply(tuple(style.items()), code[1][:200])
        done = code.end()
    yield text[done:], style


@lru_cache(maxsize=1024)
def _apply(before: tuple[tuple[str, int | str], ...], parameters: str) -> Style:
    style = dict(before)
    groups = ([int(part or 0) for part in group.split(":")] for group in parameters.split(";"))
    for code, *arguments in groups:
        if code == 0:
            style.clear()
        elif code == 4 and arguments == [0]:
            style.pop("underline", None)
        elif code in _SETS:
            style[_SETS[code]] = True
        elif code in _PALETTE:
            style.update([_PALETTE[code]])
        elif code in _EXTENDED:
            color = _extended_color(arguments or _take_color_arguments(groups))
            if color is not None and (key := _EXTENDED[code]):
                style[key] = color
        for name in _CLEARS.get(code, ()):
            style.pop(name, None)
    return style


def _take_color_arguments(groups: Iterator[list[int]]) -> list[int]:
    mode = next(groups, [0])[0]
    return [mode, *(next(groups, [0])[0] for _ in range({5: 1, 2: 3}.get(mode, 0)))]


def _extended_color(arguments: list[int]) -> int | str | None:
    match arguments:
        case [5, index] if index < 16:
            return index
        case [5, index] if index < 232:
            levels = [_CUBE_LEVELS[(index - 16) // step % 6] for step in (36, 6, 1)]
        case [5, index] if index < 256:
            levels = [8 + 10 * (index - 232)] * 3
        case [2, *_, red, green, blue] if max(red, green, blue) < 256:
            levels = [red, green, blue]
        case _:
            return None
    return f"#{bytes(levels).hex()}"
