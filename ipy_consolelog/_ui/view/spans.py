"""Turns a line's colour codes into styled spans, so that the page only ever inserts text.

The command line turns a server's spans back into codes.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from ..._store.terminal.colors import attributes, styled_pieces

Style = dict[str, int | str]

# In a terminal's 256 colours, 16 to 231 mix these six levels of red, green and blue.
_CUBE_LEVELS = (0, 95, 135, 175, 215, 255)
_CODES = {"bold": "1", "dim": "2", "italic": "3", "underline": "4", "inverse": "7", "strike": "9"}
_FIRST_COLOR_CODES = {"color": 30, "background": 40}


def spans(text: str, max_chars: int) -> list[tuple[str, Style]]:
    """Return the pieces of `text` with their styles, up to `max_chars` of visible text."""
    found: list[tuple[str, Style]] = []
    for piece, codes in styled_pieces(text):
        if max_chars <= 0:
            break
        piece, style = piece[:max_chars], _style(codes)
        max_chars -= len(piece)
        if found and found[-1][1] == style:
            found[-1] = (found[-1][0] + piece, style)
        elif piece:
            found.append((piece, style))
    return found


def text_with_codes(pieces: Iterable[Sequence[Any]]) -> str:
    """The reverse of `spans`: a text that a terminal shows in the same styles."""
    text = ""
    for piece, style in pieces:
        codes = [code for name, code in _CODES.items() if style.get(name)]
        codes += (
            _color_code(style[name], first)
            for name, first in _FIRST_COLOR_CODES.items()
            if name in style
        )
        text += f"\x1b[{';'.join(codes)}m{piece}\x1b[0m" if codes else piece
    return text


def _color_code(color: int | str, first: int) -> str:
    if isinstance(color, int):
        return str(first + color if color < 8 else first + 60 + color - 8)
    # Some terminals have the 256 colours, but no others.
    if index := _palette_indexes().get(color):
        return f"{first + 8};5;{index}"
    return f"{first + 8};2;{';'.join(map(str, bytes.fromhex(color[1:])))}"


@lru_cache(maxsize=1)
def _palette_indexes() -> dict[int | str | None, int]:
    return {_color(f"38;5;{index}"): index for index in range(16, 256)}


@lru_cache(maxsize=1024)
def _style(codes: str) -> Style:
    values = {
        name: _color(code) if name in ("color", "background") else True
        for name, code in attributes(codes).items()
    }
    return {name: value for name, value in values.items() if value is not None}


def _color(code: str) -> int | str | None:
    """Return the number of one of the 16 basic colours, or "#rrggbb", or None for a bad code."""
    match [int(number or 0) for number in re.split("[;:]", code)]:
        case [basic]:  # Codes from 90 up are the bright colours, which are numbered from 8.
            return basic % 10 + (8 if basic >= 90 else 0)
        case [_, 5, index] if index < 16:
            return index
        case [_, 5, index] if index < 232:
            levels = [_CUBE_LEVELS[(index - 16) // step % 6] for step in (36, 6, 1)]
        case [_, 5, index] if index < 256:  # The last 24 of the 256 colours are greys.
            levels = [8 + 10 * (index - 232)] * 3
        case [_, 2, *_, red, green, blue] if max(red, green, blue) < 256:
            levels = [red, green, blue]
        case _:
            return None
    return f"#{bytes(levels).hex()}"
