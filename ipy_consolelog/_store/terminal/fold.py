"""Folds terminal output into finished lines, so that a progress bar leaves its final state.

No I/O, and no clock but the `now` that callers pass. At one instant, the result is the same
however the input is cut into chunks.

A line above the cursor is held for a moment, in case the cursor comes back up to redraw it. Once
the cursor has gone up n rows, the bottom n+1 are a live region and stay held until output moves
on. A released line is never erased or repeated: if the cursor goes back there it finds a blank
stand-in, which becomes a new line only if something is written on it.

A bar that starts again after reaching its end leaves that state as a line above the live region.
A frame may arrive in pieces, so it is compared with the one before only when it is itself erased,
or when its rows are released.
"""

import re
import sys
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..line_format import CONTINUED, FINISHED, MAX_PIECE_BYTES, format_marker
from .colors import apply_sgr
from .progress_bars import may_be_at_end, restarted_lines
from .row import Row

MAX_ROWS = 200
HOLD_SECONDS = 0.03
# Programs hide the cursor while they animate, and their second frame comes later than that.
_HIDDEN_CURSOR_HOLD_SECONDS = 0.5
MAX_REDRAWN_LENGTH = 1 << 14
_MAX_HELD_LENGTH = 1 << 20
_MAX_COLUMN_JUMP = 1000
_MAX_NEW_ROWS = 24  # A longer jump past the last row only means "to the bottom".

_TOKEN = re.compile(
    r"""(?=[\x00-\x08\x0b-\x1f\x7f-\x9f])(?:
        (?P<ups>(?:\x1b\[A)+)
      | \x1b\[(?P<parameters>[0-?]{0,96}[ -/]{0,4})(?P<command>[@-~])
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
# Controls that do as a command does, with its parameter left out.
_COMMANDS = {"\b": "D", "\x1bM": "A", "\x1bD": "B", "\x1bE": "E", "\x1b7": "s", "\x1b8": "u"}
_STANDARD = re.compile(r"(\d*)[\d;:]*")  # Any other parameters make it a different command.
_FULL_SCREEN_MODES = {"?47", "?1047", "?1049"}


@dataclass(slots=True)
class Block:
    """One or more lines of one kind. `mark` is that of the last."""

    kind: str
    time: float
    text: str
    mark: str = FINISHED
    redrawable: bool = True
    row: Row | None = None  # Plain lines come without one.

    @property
    def changed(self) -> float | None:
        """When it was last written on. None for a stand-in."""
        return self.row.changed if self.row else self.time


class Screen:
    """What one writer has printed and not yet released to the log."""

    def __init__(
        self,
        *,
        color: bool = False,
        terminal: bool = False,
        line: int = 0,
        keeps_restarted_bars: bool = True,
    ) -> None:
        """`line` is how many lines came before, unseen."""
        self._keeps_restarted_bars = keeps_restarted_bars
        # The rows erased since the last write, with the text that each had, by line number.
        self._erased: dict[int, tuple[Row, str]] = {}
        self._color = color
        self._terminal = terminal
        self._above: deque[Block] = deque()
        self._rows = [Row()]
        self._y = 0  # The cursor's place in the rows. Zero after `feed`.
        self._line = line  # Its place in all the output. Counted only as far as is needed.
        self._column: int | None = 0  # None is the end of a row that has only been added to.
        self._saved: tuple[int, int] | None = None
        self._style = ""
        self._partial_sequence = ""
        self._kind = "out"
        self._now = 0.0
        self._live_rows = 0
        self._newlines_since_up = 0
        self._cursor_hidden = False
        self.full_screen = False
        self.continues = False  # The cursor's row is the rest of a line that was cut into pieces.

    def feed(self, text: str, kind: str, now: float) -> None:
        self._kind = kind
        self.play([(text, now)])

    def play(self, chunks: Iterable[tuple[str, float]]) -> None:
        """As `feed` for each text and its time, but quicker."""
        for chunk, self._now in chunks:
            text, self._partial_sequence = self._partial_sequence + chunk, ""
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
        self._retire()

    def release(self, now: float, *, at_once: bool = False) -> list[Block]:
        """Give up the lines that will not be redrawn. With `at_once`, however young they are."""
        if (
            self._newlines_since_up >= self._live_rows > 0
            and (at_once or now - self._now >= HOLD_SECONDS)
            and all(row.is_blank() for row in self._rows)
        ):
            self._live_rows = 0
            del self._rows[1:]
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
        return _visible_lines(released)

    def finish(self) -> list[Block]:
        """Give up everything, unfinished lines too."""
        self._end_erased_frame()
        blocks = self.unfinished(everything=True)
        self.clear()
        return blocks

    def clear(self) -> None:
        self._above.clear()
        self._erased.clear()
        self._rows, self._saved = [Row()], None
        self._column = self._line = self._live_rows = 0
        self.full_screen = self.continues = self._cursor_hidden = False

    def unfinished(self, *, everything: bool = False) -> list[Block]:
        """The live region and the unfinished line, or with `everything`, all that is held."""
        if everything:
            return _visible_lines([*self._above, *self._unfinished_rows()])
        live = self._pop_lines(self._live_rows - len(self._rows))
        self._above.extend(live)
        return _visible_lines([*live, *self._unfinished_rows()])

    @property
    def is_settling(self) -> bool:
        """Whether `release` will have more to give soon, without further input."""
        if self._live_rows and len(self._above) <= self._live_rows - len(self._rows):
            return self._newlines_since_up >= self._live_rows and self._rows[0].is_blank()
        return bool(self._above)

    @property
    def is_mid_line(self) -> bool:
        return bool(self._rows[self._y].length) or self.continues

    @property
    def is_empty(self) -> bool:
        """Whether a new screen would do as well as this one."""
        state = self._partial_sequence or self._style or self.full_screen or self._live_rows
        return not (state or self._above or self.is_mid_line or self._cursor_hidden)

    def _unfinished_rows(self) -> list[Block]:
        rows = list(self._rows)
        while rows and rows[-1].is_blank() and not (self.continues and len(rows) == 1):
            rows.pop()
        return [Block(row.kind, self._now, row.render(), row=row) for row in rows]

    def _print(self, text: str) -> None:
        if self.full_screen:
            return
        start = 0
        while (end := text.find("\n", start)) >= 0:
            is_fresh = self._column == 0 and self._rows[-1].changed is None
            if is_fresh and self._y == len(self._rows) - 1 and not self._style:
                # Whole plain lines need no rows: this is what makes ordinary output fast.
                end = text.rfind("\n")
                self._retire()
                self._above.append(Block(self._kind, self._now, text[start:end]))
                if self._live_rows or self._saved or self._line < MAX_ROWS:
                    count = text.count("\n", start)
                    self._newlines_since_up += count
                    self._line += count
            else:
                self._write(text[start:end])
                self._down(1)
            self._column, start = 0, end + 1
        if start < len(text):
            self._write(text[start:])

    def _write(self, text: str) -> None:
        start = 0
        while start < len(text):
            row = self._rows[self._y]
            used = row.length if self._column is None else self._column
            if used >= MAX_PIECE_BYTES:
                self._retire()
                self._above.append(Block(row.kind, self._now, row.render(), CONTINUED, False))
                self._rows[0], self._column, self.continues = Row(row.kind), 0, True
                continue
            # Most redraws overwrite one row that is not at its end, and need no comparison.
            if self._column == 0 and row.length and (self._erased or _may_have_finished_bar(row)):
                self._note_erasure(self._y)
            if self._erased:
                self._end_erased_frame()
            if not used and not self.continues:
                row.kind = self._kind
            if self._column == 0 and (not row.length or row.is_blank()):
                row.clear()
                self._column = None
            part = text[start : start + MAX_PIECE_BYTES - used]
            if self._column is None:
                row.append(part, self._style)
            else:
                self._column = row.write(self._column, part, self._style)
            row.changed = self._now
            start += len(part)

    def _note_erasure(self, y: int) -> None:
        """Call this just before a row is erased, or overwritten from its first column."""
        row = self._rows[y]
        if self._keeps_restarted_bars and 0 < row.length <= MAX_REDRAWN_LENGTH:
            self._erased[self._line - self._y + y] = row, row.render()

    def _end_erased_frame(self) -> None:
        """Compare the frame that has just been erased with the one that was there before it."""
        if not self._erased:
            return
        erased, self._erased = self._erased, {}
        top, frame = erased[min(erased)][0], [erased[line][1] for line in sorted(erased)]
        if top.last_frame and (kept := _restarted_bars(top, frame, self._now)):
            self._retire()
            live = self._pop_lines(self._live_rows - len(self._rows))
            self._above.extend([*kept, *live])
        for row, _ in erased.values():
            row.last_frame = None
        if any(map(may_be_at_end, frame)):
            top.last_frame = frame

    def _retire(self, *, redrawable: bool = True) -> None:
        """Hand over the rows above the cursor. `redrawable` is said of the last of them."""
        if self._y:
            left, self._rows, self._y = self._rows[: self._y], self._rows[self._y :], 0
            self._above += (Block(row.kind, row.time, row.render(), row=row) for row in left)
            self._above[-1].redrawable = redrawable

    def _pop_lines(self, count: int) -> list[Block]:
        """Take back up to `count` of the lines just above the rows, one to a block."""
        lines: list[Block] = []
        while len(lines) < count and self._above and self._above[-1].redrawable:
            block = self._above[-1]
            earlier, newline, line = block.text.rpartition("\n")
            if not block.row and len(line) > MAX_REDRAWN_LENGTH:
                break
            if newline:
                block.text = earlier
            else:
                self._above.pop()
            lines.append(Block(block.kind, block.time, line, row=block.row))
        return lines[::-1]

    def _is_row_redrawable(self) -> bool:
        return not self.continues and self._rows[self._y].length <= MAX_REDRAWN_LENGTH

    def _up(self, count: int) -> None:
        if not self._is_row_redrawable():
            return
        count = min(count, self._line, MAX_ROWS - len(self._rows) + self._y)
        if (missing := count - self._y) > 0:
            lines = self._pop_lines(missing)
            stand_ins = [Row() for _ in range(missing - len(lines))]
            self._rows[:0] = stand_ins + [_row_of(line) for line in lines]
            self._y += missing
        self._y -= count
        self._line -= count
        self._live_rows = max(self._live_rows, len(self._rows) - self._y)
        self._newlines_since_up = 0

    def _down(self, count: int) -> None:
        for _ in range(count):
            row, is_redrawable = self._rows[self._y], self._is_row_redrawable()
            row.time = self._now
            if not row.length and not self.continues:
                row.kind = self._kind
            self._y += 1
            self._line += 1
            self._newlines_since_up += 1
            self.continues = False
            if self._y == len(self._rows):
                self._rows.append(Row())
                if row.changed is None:
                    row.changed = self._now  # A blank line.
            if not is_redrawable or self._y > MAX_ROWS:
                self._retire(redrawable=is_redrawable)

    def _move(self, down: int, column: int) -> None:
        below = len(self._rows) - 1 - self._y
        if down < 0:
            self._up(-down)
        else:
            self._down(down if down <= below + _MAX_NEW_ROWS else below)
        self._column = max(0, min(column, max(self._rows[self._y].length, _MAX_COLUMN_JUMP)))

    def _jump(self) -> None:
        """The log has no fixed rows to jump to, so what follows starts on a line of its own."""
        self._down(len(self._rows) - 1 - self._y)
        self._down(int(self.is_mid_line))
        self._column = self._live_rows = 0
        self._saved = None

    def _find_column(self) -> int:
        return self._rows[self._y].end_column() if self._column is None else self._column

    def _obey(self, token: re.Match[str]) -> None:
        command, parameters = token["command"], token["parameters"]
        if token["partial"]:
            self._partial_sequence = token["partial"]
        elif command in ("h", "l"):
            self._set_mode(parameters, command == "h")
        elif self.full_screen:
            pass
        elif token[0] == "\r":
            self._column = 0
        elif token["ups"]:
            self._move(-token[0].count("A"), self._find_column())
        elif command == "m":
            if self._color and _STANDARD.fullmatch(parameters):
                self._style = apply_sgr(self._style, parameters)
        elif command and (standard := _STANDARD.fullmatch(parameters)):
            self._command(command, int(standard[1] or 0))
        elif token[0] in _COMMANDS:
            self._command(_COMMANDS[token[0]], 0)

    def _set_mode(self, mode: str, on: bool) -> None:
        if mode == "?25":
            self._cursor_hidden = not on
            if not on and not self.is_mid_line:
                # A new display begins. A transient one that was erased here is not its past.
                self._end_erased_frame()
                self._rows[self._y].last_frame = None
        elif self._terminal and mode in _FULL_SCREEN_MODES:
            if on and not self.full_screen:
                gap = format_marker("gap", {"reason": "full-screen program"})
                self._retire()
                self._above.append(Block("log", self._now, gap, redrawable=False))
            self.full_screen = on

    def _command(self, command: str, number: int) -> None:
        steps = number or 1
        if command in "JK":
            self._erase(command, number)
        elif command in "@PX":
            self._edit_characters(command, min(steps, _MAX_COLUMN_JUMP))
        elif command in "LM":
            self._edit_lines(command, steps)
        elif command in "AB":
            self._move(steps if command == "B" else -steps, self._find_column())
        elif command in "EF":
            self._move(steps if command == "E" else -steps, 0)
        elif command in "CD":
            self._move(0, self._find_column() + (steps if command == "C" else -steps))
        elif command == "G":
            self._move(0, steps - 1)
        elif command == "u" and self._saved and self._line - self._saved[0] < MAX_ROWS:
            self._move(self._saved[0] - self._line, self._saved[1])
        elif command in "Hdfu":
            self._jump()
        if command == "s" or (command == "u" and not self._saved):
            self._saved = self._line, self._find_column()

    def _erase(self, command: str, number: int) -> None:
        """Clearing the screen, or all above the cursor, leaves the history as it is."""
        row = self._rows[self._y]
        if command == "J" and not number:
            for y in range(self._y + 1, len(self._rows)):
                self._note_erasure(y)
            del self._rows[self._y + 1 :]
        if (command, number) == ("K", 2) or (not number and self._column == 0):
            self._column = self._find_column()
            self._note_erasure(self._y)
            row.clear()
        elif number == 1:
            self._column = self._find_column()
            row.replace(0, self._column + 1, " " * (self._column + 1))
        elif not number and self._column is not None and row.length:
            row.replace(self._column, sys.maxsize)
        else:
            return
        row.changed = self._now

    def _edit_characters(self, command: str, count: int) -> None:
        """Insert blanks (@), delete (P) or blank out (X)."""
        row, start = self._rows[self._y], self._column
        if start is not None and row.length and self._is_row_redrawable():
            blanks = "" if command == "P" else " " * count
            row.replace(start, start if command == "@" else start + count, blanks)
            row.changed = self._now

    def _edit_lines(self, command: str, count: int) -> None:
        """Insert (L) or delete (M), from the cursor's row down."""
        if not self._is_row_redrawable():
            return
        rows = self._rows[self._y :]
        if command == "M":
            rows = rows[count:] or [Row()]
        else:
            for _ in range(min(count, _MAX_NEW_ROWS, MAX_ROWS - len(rows))):
                rows.insert(0, Row())
                rows[0].changed = self._now
        self._rows[self._y :] = rows
        self._column = 0


def _row_of(line: Block) -> Row:
    row = line.row or Row(line.kind, line.text)
    row.changed = line.changed
    return row


def _may_have_finished_bar(row: Row) -> bool:
    """Whether the row shows a bar at its end, or did so in its last frame."""
    if row.last_frame:
        return True
    return row.length <= MAX_REDRAWN_LENGTH and may_be_at_end(row.render())


def _restarted_bars(top: Row, frame: Sequence[str], time: float) -> list[Block]:
    """The final state of each bar that starts again in this frame, whose first row is `top`."""
    if not (previous := top.last_frame):
        return []
    return [
        Block(top.kind, time, previous[index].rstrip(" "), redrawable=False)
        for index in restarted_lines(previous, frame)
    ]


def _visible_lines(blocks: list[Block]) -> list[Block]:
    """Drop the stand-ins, and add the bars that restarted in a frame that was never erased."""
    lines = []
    for index, block in enumerate(blocks):
        if block.row and block.row.last_frame:
            frame = [each.text for each in blocks[index : index + len(block.row.last_frame)]]
            lines += _restarted_bars(block.row, frame, block.time)
        if block.changed is not None or block.text:
            lines.append(block)
    return lines


def _may_hold_controls(text: str) -> bool:
    data = text.encode(errors="replace")
    # C2 opens the UTF-8 form of the controls from U+0080 to U+009F.
    return len(data.translate(None, CONTROL_BYTES)) != len(data) or b"\xc2" in data


def fold_line(text: str, *, color: bool) -> str:
    """What remains of one line once its control sequences have been applied."""
    if not _may_hold_controls(text):
        return text
    screen = Screen(color=color, keeps_restarted_bars=False)
    screen.feed(text, "out", 0.0)
    return " ".join(block.text for block in screen.finish())
