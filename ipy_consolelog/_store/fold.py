"""Folds terminal output into finished lines, so that a progress bar leaves its final state.

No I/O, and no clock but the `now` that callers pass. At one instant, the result is the same
however the input is cut into chunks.

A line above the cursor is held for a moment, in case the cursor comes back up to redraw it. Once
the cursor has gone up n rows, the bottom n+1 are a live region and stay held until output moves
on. A released line is out of the cursor's reach, so it is never erased or repeated.
"""

import re
from collections import deque
from dataclasses import dataclass

from .colors import apply_sgr
from .lines import CONTINUED, FINISHED, MAX_PIECE_BYTES, format_marker
from .row import Row

HOLD_SECONDS = 0.03
# Programs hide the cursor while they animate, and their second frame comes later than that.
_HIDDEN_CURSOR_HOLD_SECONDS = 0.5
_MAX_ROWS = 200
_MAX_REDRAWN_LENGTH = 1 << 14
_MAX_HELD_LENGTH = 1 << 20
_MAX_COLUMN_JUMP = 1000

_TOKEN = re.compile(
    r"""(?=[\x00-\x08\x0b-\x1f\x7f-\x9f])(?:
        \x1b\[(?P<parameters>[0-?]{0,96})[ -/]{0,4}(?P<command>[@-~])
      | \x1b[\]PX^_][^\x07\x1b\r\n]{0,4096}(?:\x07|\x1b\\)
      | (?P<partial>\x1b(?:
            \[[0-?]{0,96}[ -/]{0,4} | [\]PX^_][^\x07\x1b\r\n]{0,4096}\x1b? | [ -/]{0,2}
        )\Z)
      | \x1b[ -/]{0,2}[0-~]
      | .
    )""",
    re.VERBOSE | re.DOTALL,
)
CONTROL_BYTES = bytes([*range(0x09), *range(0x0B, 0x20), 0x7F])
_FULL_SCREEN_MODES = {"?47", "?1047", "?1049"}


@dataclass(slots=True)
class Block:
    """One or more lines of one kind. `mark` is that of the last."""

    kind: str
    time: float
    text: str
    mark: str = FINISHED
    redrawable: bool = True


class Screen:
    """What one writer has printed and not yet released to the log."""

    def __init__(self, *, color: bool = False, terminal: bool = False) -> None:
        self._color = color
        self._terminal = terminal
        self._above: deque[Block] = deque()
        self._rows = deque([Row()])  # The cursor's row, then those below it.
        self._column = 0
        self._style = ""
        self._partial_sequence = ""
        self._kind = "out"
        self._now = 0.0
        self._live_rows = 0
        self._rows_beyond_reach = 0
        self._newlines_since_up = 0
        self._cursor_hidden = False
        self.full_screen = False
        self.continues = False  # The cursor's row is the rest of a line that was cut into pieces.

    def feed(self, text: str, kind: str, now: float) -> None:
        self._kind, self._now = kind, now
        text, self._partial_sequence = self._partial_sequence + text, ""
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        position = 0
        if _may_hold_controls(text):
            for token in _TOKEN.finditer(text):
                if token.start() > position:
                    self._print(text[position : token.start()])
                position = token.end()
                self._obey(token)
        self._print(text[position:])

    def release(self, now: float, *, at_once: bool = False) -> list[Block]:
        """Give up the lines that will not be redrawn. With `at_once`, however young they are."""
        if (
            self._newlines_since_up >= self._live_rows > 0
            and (at_once or now - self._now >= HOLD_SECONDS)
            and all(row.is_blank() for row in self._rows)
        ):
            self._live_rows = 0
            self._drop_rows_below()
        live = self._pop_lines(self._live_rows - len(self._rows))
        hold = _HIDDEN_CURSOR_HOLD_SECONDS if self._cursor_hidden else HOLD_SECONDS
        released = []
        excess = sum(len(block.text) for block in self._above) - _MAX_HELD_LENGTH
        while self._above:
            oldest = self._above[0]
            excess -= len(oldest.text)
            if not at_once and 0 <= now - oldest.time < hold and excess < 0:
                break
            released.append(self._above.popleft())
        self._above.extend(live)
        return released

    def finish(self) -> list[Block]:
        """Give up everything, unfinished lines too."""
        blocks = [*self._above, *self._unfinished_rows()]
        self.clear()
        return blocks

    def clear(self) -> None:
        self._above.clear()
        self._rows = deque([Row()])
        self._column = self._live_rows = 0
        self.full_screen = self.continues = self._cursor_hidden = False

    def unfinished(self, *, everything: bool = False) -> list[Block]:
        """The live region and the unfinished line, or with `everything`, all that is held."""
        if everything:
            return [*self._above, *self._unfinished_rows()]
        live = self._pop_lines(self._live_rows - len(self._rows))
        self._above.extend(live)
        return [*live, *self._unfinished_rows()]

    @property
    def is_settling(self) -> bool:
        """Whether `release` will have more to give soon, without further input."""
        if self._live_rows and len(self._above) <= self._live_rows - len(self._rows):
            return self._newlines_since_up >= self._live_rows and self._rows[0].is_blank()
        return bool(self._above)

    @property
    def is_mid_line(self) -> bool:
        return bool(self._rows[0].length) or self.continues

    @property
    def is_empty(self) -> bool:
        """Whether a new screen would do as well as this one."""
        state = self._partial_sequence or self._style or self.full_screen or self._live_rows
        return not (state or self._above or self.is_mid_line or self._cursor_hidden)

    def _unfinished_rows(self) -> list[Block]:
        rows = list(self._rows)
        while rows and rows[-1].is_blank() and not (self.continues and len(rows) == 1):
            rows.pop()
        return [Block(row.kind, self._now, row.render()) for row in rows]

    def _print(self, text: str) -> None:
        if self.full_screen:
            return
        start = 0
        while (end := text.find("\n", start)) >= 0:
            self._write(text[start:end])
            self._newline()
            start = end + 1
            last = text.rfind("\n", start)
            if last >= 0 and not self._style and len(self._rows) == 1 and not self._rows[0].length:
                # Whole plain lines need no rows: this is what makes ordinary output fast.
                self._above.append(Block(self._kind, self._now, text[start:last]))
                if self._live_rows:
                    self._newlines_since_up += text.count("\n", start, last + 1)
                start = last + 1
        self._write(text[start:])

    def _write(self, text: str) -> None:
        start = 0
        while start < len(text):
            if self._column >= MAX_PIECE_BYTES:
                piece = Block(self._rows[0].kind, self._now, self._rows[0].render(), CONTINUED)
                piece.redrawable = False
                self._above.append(piece)
                self._rows[0], self._column, self.continues = Row(piece.kind), 0, True
            row = self._rows[0]
            if not self._column and not self.continues:
                row.kind = self._kind
            part = text[start : start + MAX_PIECE_BYTES - self._column]
            row.write(self._column, part, self._style)
            self._column += len(part)
            self._rows_beyond_reach = 0
            start += len(part)

    def _newline(self) -> None:
        row = self._rows.popleft()
        kind = row.kind if row.length or self.continues else self._kind
        self._above.append(Block(kind, self._now, row.render(), FINISHED, not self.continues))
        if not self._rows:
            self._rows.append(Row())
        self._column = self._rows_beyond_reach = 0
        self._newlines_since_up += 1
        self.continues = False

    def _pop_lines(self, count: int) -> list[Block]:
        """Take back up to `count` of the lines just above the cursor, one to a block."""
        lines: list[Block] = []
        while len(lines) < count and self._above and self._above[-1].redrawable:
            block = self._above[-1]
            earlier, newline, line = block.text.rpartition("\n")
            if len(line) > _MAX_REDRAWN_LENGTH:
                break
            if newline:
                block.text = earlier
            else:
                self._above.pop()
            lines.append(Block(block.kind, block.time, line))
        return lines[::-1]

    def _up(self, count: int) -> None:
        if self.continues or self._rows[0].length > _MAX_REDRAWN_LENGTH:
            return
        lines = self._pop_lines(min(count, _MAX_ROWS - len(self._rows)))
        self._rows.extendleft(Row.parse(line.kind, line.text) for line in reversed(lines))
        self._rows_beyond_reach += count - len(lines)
        height = min(len(self._rows) + self._rows_beyond_reach, _MAX_ROWS)
        self._live_rows = max(self._live_rows, height)
        self._newlines_since_up = 0

    def _down(self, count: int) -> None:
        column = self._column
        for _ in range(min(count, len(self._rows) - 1)):
            self._newline()
        self._move_to(column)

    def _move_to(self, column: int) -> None:
        self._column = max(0, min(column, max(self._rows[0].length, _MAX_COLUMN_JUMP)))

    def _drop_rows_below(self) -> None:
        self._rows = deque([self._rows[0]])

    def _obey(self, token: re.Match[str]) -> None:
        command, parameters = token["command"], token["parameters"]
        if token["partial"]:
            self._partial_sequence = token["partial"]
        elif command in ("h", "l"):
            self._set_mode(parameters, command == "h")
        elif self.full_screen:
            pass
        elif command == "m":
            if self._color and not parameters.startswith(("<", "=", ">", "?")):
                self._style = apply_sgr(self._style, parameters)
        elif command:
            self._move_or_erase(command, int(parameters) if parameters.isdigit() else 0)
        elif token[0] == "\r":
            self._column = 0
        elif token[0] == "\b":
            self._move_to(self._column - 1)

    def _set_mode(self, mode: str, on: bool) -> None:
        if mode == "?25":
            self._cursor_hidden = not on
        elif self._terminal and mode in _FULL_SCREEN_MODES:
            if on and not self.full_screen:
                gap = format_marker("gap", {"reason": "full-screen program"})
                self._above.append(Block("log", self._now, gap, redrawable=False))
            self.full_screen = on

    def _move_or_erase(self, command: str, number: int) -> None:
        row, steps = self._rows[0], number or 1
        if command in "AF":
            self._up(steps)
            self._move_to(self._column if command == "A" else 0)
        elif command in "BE":
            self._down(steps)
            self._move_to(self._column if command == "B" else 0)
        elif command in "CD":
            self._move_to(self._column + (steps if command == "C" else -steps))
        elif command == "G":
            self._move_to(steps - 1)
        elif command == "K" and number == 1:
            row.write(0, " " * min(self._column + 1, row.length))
        elif command == "K":
            row.truncate(0 if number else self._column)
        elif command == "J" and not number:
            row.truncate(self._column)
            self._drop_rows_below()
        elif command in "Hf":
            # The log has no fixed rows to jump to, so what follows starts on a line of its own.
            self._down(_MAX_ROWS)
            if self.is_mid_line:
                self._newline()
            self._column = self._live_rows = 0


def _may_hold_controls(text: str) -> bool:
    data = text.encode(errors="replace")
    # C2 opens the UTF-8 form of the controls from U+0080 to U+009F.
    return len(data.translate(None, CONTROL_BYTES)) != len(data) or b"\xc2" in data


def fold_line(text: str, *, color: bool) -> str:
    """What remains of one line once its control sequences have been applied."""
    if not _may_hold_controls(text):
        return text
    screen = Screen(color=color)
    screen.feed(text, "out", 0.0)
    return "".join(block.text for block in screen.finish())
