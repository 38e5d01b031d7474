"""Applies carriage returns and backspaces to a stream's text, as JupyterLab does. No I/O.

This is not a terminal's folding, which `_store.terminal` has. A page knows only these two control
characters, and counts a colour code as so many characters of text.
"""

import re
from collections import deque
from collections.abc import Iterator

_CONTROL = re.compile(r"(\r|\x08+)")


def fold_stream(text: str) -> str:
    """The text that a page holds after it has received all of this."""
    if "\r" not in text and "\b" not in text:
        return text
    return "\n".join(_fold_line(line)[0] for line in text.split("\n"))


def fold_piece_of_stream(text: str, *, continues: bool) -> str:
    """Text with the same effect on a page, which may then receive more of the last line.

    If it `continues` what the page has, it may also redraw the page's unfinished line.
    """
    if "\r" not in text and "\b" not in text:
        return text
    lines = text.split("\n")
    start = ""
    if continues:
        # Up to the first carriage return, the effect depends on where the page's cursor is. That of
        # a backspace always depends on what the page's line holds.
        head, carriage_return, rest = lines[0].partition("\r")
        start, lines[0] = (lines[0], "") if "\b" in rest else (head + carriage_return, rest)
    *finished, (last, cursor) = map(_fold_line, lines)
    is_cursor_at_end = cursor == len(last)
    unfinished = last if is_cursor_at_end else f"{last}\r{last[:cursor]}"
    return start + "".join(f"{line}\n" for line, _ in finished) + unfinished


def states_of_line(line: str) -> Iterator[str]:
    """Each thing that a page has shown of this line, as it was redrawn."""
    return (shown for shown, _ in _draw(line))


def _fold_line(line: str) -> tuple[str, int]:
    """The line as it is left, and the cursor's place in it."""
    return deque(_draw(line), maxlen=1)[0]


def _draw(line: str) -> Iterator[tuple[str, int]]:
    shown, cursor = "", 0
    for piece in _CONTROL.split(line):
        if piece == "\r":
            cursor = 0
        elif piece.startswith("\b"):
            # Each backspace removes the character before the cursor, and the one under it.
            steps = min(len(piece), cursor)
            shown, cursor = shown[: cursor - steps] + shown[cursor + steps :], cursor - steps
        else:
            shown = shown[:cursor] + piece + shown[cursor + len(piece) :]
            cursor += len(piece)
        yield shown, cursor
