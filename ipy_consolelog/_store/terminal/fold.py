"""Folds terminal output into finished lines, so that a progress bar leaves its final state.

This module does no I/O, and has no clock but the `now` that callers pass. For output that arrives
at one instant, the result is the same however it is cut into chunks. In this module, "the cursor"
is the terminal cursor.

A line above the cursor is buffered for a moment, in case the cursor comes back up to redraw it.
After that the line is released, which means that the caller gets it, to write to the log. Once the
cursor has gone up n rows, the bottom n+1 rows are the live region, which stays buffered until the
output moves past it. A released line is never erased or repeated: if the cursor goes back there, it
finds a blank placeholder row, which becomes a new line only if something is written on it.

A bar that starts again after reaching its end leaves its final state as a line above the live
region. A frame (the rows that are redrawn together) may arrive in pieces, so it is compared with
the frame before it only when it is itself erased, or when its rows are released.
"""

import re
import sys
from collections import deque
from collections.abc import Iterable, Sequence

from ..line_format import CONTINUED, FINISHED, MAX_PIECE_BYTES, format_marker
from .colors import apply_sgr
from .progress_bars import may_be_at_end, restarted_lines
from .row import ScreenRow

MAX_ROWS = 200  # The height of the screen, and so the furthest that the cursor can go up.
LINE_WAIT_SECONDS = 0.03  # How long a finished line is buffered in case it is redrawn.
# Programs hide the cursor while they animate, and their second frame comes later than that.
_HIDDEN_CURSOR_WAIT_SECONDS = 0.5
MAX_REDRAWN_LENGTH = 1 << 14  # The cursor cannot return to a longer line.
_MAX_BUFFERED_LENGTH = 1 << 20  # Beyond this many characters, lines are released without a wait.
_MAX_COLUMN_JUMP = 1000
_MAX_NEW_ROWS = 24  # A longer jump past the last row only means "to the bottom".

# One control character or escape sequence. In order, the alternatives are: repeated "cursor up";
# a CSI sequence; a string sequence, such as a window title; a sequence that is cut off by the end
# of the chunk; any other escape sequence; and a single control character.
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
# Each of these controls acts like a CSI command that has no parameter.
_COMMAND_OF_CONTROL = {
    "\b": "D",
    "\x1bM": "A",
    "\x1bD": "B",
    "\x1bE": "E",
    "\x1b7": "s",
    "\x1b8": "u",
}
# With parameters that are not numbers, such as "?25", the same letter is a different command.
_NUMERIC_PARAMETERS = re.compile(r"(\d*)[\d;:]*")
_FULL_SCREEN_MODES = {"?47", "?1047", "?1049"}


class FoldedBlock:
    """One or more consecutive lines of folded text, which share a kind and a time.

    This is no `Struct`, which would be too slow to make for every line.
    """

    __slots__ = ("kind", "mark", "redrawable", "row", "text", "time")

    def __init__(
        self,
        kind: str,
        time: float,
        text: str,
        mark: str = FINISHED,
        redrawable: bool = True,
        row: ScreenRow | None = None,
    ) -> None:
        self.kind = kind
        self.time = time
        self.text = text
        self.mark = mark  # The mark of the last line. The others are finished.
        self.redrawable = redrawable  # Whether the cursor may come back up to these lines.
        self.row = row  # The row that had the line. Plain lines never had one.

    @property
    def changed_at(self) -> float | None:
        """When the text was last written. None for a placeholder row."""
        return self.row.changed_at if self.row else self.time


class Screen:
    """The output that one writer has printed, and that has not been released to the log yet.

    Call `feed` with each chunk of output, `release` to take the finished lines, and `finish` at the
    end. From top to bottom, a screen has `_lines_above` (finished text that is still buffered) and
    then `_rows` (which can be edited, and one of which has the cursor).
    """

    def __init__(
        self,
        *,
        color: bool = False,
        terminal: bool = False,
        line: int = 0,
        keeps_restarted_bars: bool = True,
    ) -> None:
        """Make an empty screen.

        `color` keeps colour codes in the lines. `terminal` says that the writer has a real
        terminal, where a full-screen program's output is replaced by a gap. `line` is the number
        of lines that came before the first that this screen is fed.
        """
        self._keeps_restarted_bars = keeps_restarted_bars
        # The rows erased since the last write, with the text that each had, by line number.
        self._erased: dict[int, tuple[ScreenRow, str]] = {}
        self._keeps_color = color
        self._is_terminal = terminal
        self._lines_above: deque[FoldedBlock] = deque()
        self._rows = [ScreenRow()]
        self._row_index = 0  # The cursor's row in `_rows`. It is zero between calls of `feed`.
        # The cursor's line in all the output. Plain lines are counted only while that matters.
        self._line_number = line
        # None means the end of a row that has only been appended to, which spares measuring it.
        self._column: int | None = 0
        self._saved_cursor: tuple[int, int] | None = None  # A line number and a column.
        self._style = ""
        self._partial_sequence = ""  # An escape sequence that the last chunk cut off.
        self._kind = "out"
        self._now = 0.0
        self._live_rows = 0  # The height of the live region.
        self._newlines_since_up = 0
        self._cursor_hidden = False
        self.full_screen = False  # Whether a full-screen program runs. Its output is dropped.
        # Whether the cursor's row is the rest of a line that was cut into pieces.
        self._continues_long_line = False

    def feed(self, text: str, kind: str, now: float) -> None:
        """Apply a chunk of output that was written at the time `now`."""
        self._kind = kind
        self.play([(text, now)])

    def play(self, chunks: Iterable[tuple[str, float]]) -> None:
        """Apply many chunks, each with its time. This is quicker than a `feed` for each."""
        for chunk, self._now in chunks:
            text, self._partial_sequence = self._partial_sequence + chunk, ""
            if "\r" in text:
                text = text.replace("\r\n", "\n")
            position = 0
            if _may_contain_controls(text):
                for token in _TOKEN.finditer(text):
                    if token.start() > position:
                        self._print(text[position : token.start()])
                    position = token.end()
                    self._apply_control(token)
            self._print(text[position:])
        self._move_rows_to_lines_above()

    def release(self, now: float, *, at_once: bool = False) -> list[FoldedBlock]:
        """Remove and return the lines that will not be redrawn. `at_once` skips their wait."""
        if (
            self._newlines_since_up >= self._live_rows > 0
            and (at_once or now - self._now >= LINE_WAIT_SECONDS)
            and all(row.is_blank() for row in self._rows)
        ):
            # The output has moved past the live region, so that region is finished.
            self._live_rows = 0
            del self._rows[1:]
        live = self._pop_live_lines()
        wait = _HIDDEN_CURSOR_WAIT_SECONDS if self._cursor_hidden else LINE_WAIT_SECONDS
        released = []
        excess = sum(len(block.text) for block in self._lines_above) - _MAX_BUFFERED_LENGTH
        while self._lines_above:
            oldest = self._lines_above[0]
            excess -= len(oldest.text)
            if not at_once and 0 <= now - oldest.time < wait and excess < 0:
                break
            released.append(self._lines_above.popleft())
        self._lines_above.extend(live)
        return _visible_lines(released)

    def finish(self) -> list[FoldedBlock]:
        """Remove and return every line, including the unfinished ones."""
        self._end_erased_frame()
        blocks = self.unfinished(everything=True)
        self.clear()
        return blocks

    def clear(self) -> None:
        self._lines_above.clear()
        self._erased.clear()
        self._rows, self._saved_cursor = [ScreenRow()], None
        self._column = self._line_number = self._live_rows = 0
        self.full_screen = self._continues_long_line = self._cursor_hidden = False

    def unfinished(self, *, everything: bool = False) -> list[FoldedBlock]:
        """The live region and the unfinished line, or with `everything`, all buffered lines."""
        if everything:
            return _visible_lines([*self._lines_above, *self._unfinished_rows()])
        live = self._pop_live_lines()
        self._lines_above.extend(live)
        return _visible_lines([*live, *self._unfinished_rows()])

    @property
    def has_lines_due(self) -> bool:
        """Whether `release` will have more to give soon, without further input."""
        if self._live_rows and len(self._lines_above) <= self._live_rows - len(self._rows):
            return self._newlines_since_up >= self._live_rows and self._rows[0].is_blank()
        return bool(self._lines_above)

    @property
    def is_mid_line(self) -> bool:
        return bool(self._rows[self._row_index].length) or self._continues_long_line

    @property
    def is_empty(self) -> bool:
        """Whether this screen has no text and no state, so that a new one could replace it."""
        has_state = self._partial_sequence or self._style or self.full_screen or self._live_rows
        return not (has_state or self._lines_above or self.is_mid_line or self._cursor_hidden)

    def _unfinished_rows(self) -> list[FoldedBlock]:
        rows = list(self._rows)
        while rows and rows[-1].is_blank() and not (self._continues_long_line and len(rows) == 1):
            rows.pop()
        return [FoldedBlock(row.kind, self._now, row.render(), row=row) for row in rows]

    def _print(self, text: str) -> None:
        """Print text whose only control characters are line feeds and tabs."""
        if self.full_screen:
            return
        start = 0
        while (end := text.find("\n", start)) >= 0:
            is_fresh = self._column == 0 and self._rows[-1].changed_at is None
            if is_fresh and self._row_index == len(self._rows) - 1 and not self._style:
                # Whole plain lines need no rows: this is what makes ordinary output fast.
                end = text.rfind("\n")
                self._move_rows_to_lines_above()
                self._lines_above.append(FoldedBlock(self._kind, self._now, text[start:end]))
                if self._live_rows or self._saved_cursor or self._line_number < MAX_ROWS:
                    count = text.count("\n", start)
                    self._newlines_since_up += count
                    self._line_number += count
            else:
                self._write(text[start:end])
                self._move_down(1)
            self._column, start = 0, end + 1
        if start < len(text):
            self._write(text[start:])

    def _write(self, text: str) -> None:
        """Write text with no line feed at the cursor. A very long line is cut into pieces."""
        start = 0
        while start < len(text):
            row = self._rows[self._row_index]
            used = row.length if self._column is None else self._column
            if used >= MAX_PIECE_BYTES:
                self._move_rows_to_lines_above()
                self._lines_above.append(
                    FoldedBlock(row.kind, self._now, row.render(), CONTINUED, False)
                )
                self._rows[0], self._column = ScreenRow(row.kind), 0
                self._continues_long_line = True
                continue
            # Most redraws overwrite one bar that is not at its end, and need no comparison.
            if self._column == 0 and row.length and (self._erased or _may_have_finished_bar(row)):
                self._note_erasure(self._row_index)
            if self._erased:
                self._end_erased_frame()
            if not used and not self._continues_long_line:
                row.kind = self._kind
            if self._column == 0 and (not row.length or row.is_blank()):
                row.clear()
                self._column = None
            piece = text[start : start + MAX_PIECE_BYTES - used]
            if self._column is None:
                row.append(piece, self._style)
            else:
                self._column = row.write(self._column, piece, self._style)
            row.changed_at = self._now
            start += len(piece)

    def _note_erasure(self, index: int) -> None:
        """Remember a row's text just before it is erased, or overwritten from its first column."""
        row = self._rows[index]
        if self._keeps_restarted_bars and 0 < row.length <= MAX_REDRAWN_LENGTH:
            self._erased[self._line_number - self._row_index + index] = row, row.render()

    def _end_erased_frame(self) -> None:
        """Keep the final state of each bar that restarted in the frame that was just erased.

        That frame is compared with the one that was in its place before it.
        """
        if not self._erased:
            return
        erased, self._erased = self._erased, {}
        top, _ = erased[min(erased)]
        frame = [erased[line][1] for line in sorted(erased)]
        if top.last_frame and (kept := _restarted_bars(top, frame, self._now)):
            self._move_rows_to_lines_above()
            live = self._pop_live_lines()
            self._lines_above.extend([*kept, *live])
        for row, _ in erased.values():
            row.last_frame = None
        if any(map(may_be_at_end, frame)):
            top.last_frame = frame

    def _move_rows_to_lines_above(self, *, redrawable: bool = True) -> None:
        """Render the rows above the cursor as text. `redrawable` applies to the last of them."""
        if self._row_index:
            moved, self._rows = self._rows[: self._row_index], self._rows[self._row_index :]
            self._row_index = 0
            self._lines_above += (
                FoldedBlock(row.kind, row.left_at, row.render(), row=row) for row in moved
            )
            self._lines_above[-1].redrawable = redrawable

    def _pop_live_lines(self) -> list[FoldedBlock]:
        """Remove and return the lines of the live region that lie above `_rows`."""
        return self._pop_lines(self._live_rows - len(self._rows))

    def _pop_lines(self, count: int) -> list[FoldedBlock]:
        """Remove and return up to `count` lines from just above `_rows`, each by itself."""
        lines: list[FoldedBlock] = []
        while len(lines) < count and self._lines_above and self._lines_above[-1].redrawable:
            block = self._lines_above[-1]
            earlier, newline, line = block.text.rpartition("\n")
            if not block.row and len(line) > MAX_REDRAWN_LENGTH:
                break
            if newline:
                block.text = earlier
            else:
                self._lines_above.pop()
            lines.append(FoldedBlock(block.kind, block.time, line, row=block.row))
        return lines[::-1]

    def _is_row_redrawable(self) -> bool:
        return (
            not self._continues_long_line
            and self._rows[self._row_index].length <= MAX_REDRAWN_LENGTH
        )

    def _move_up(self, count: int) -> None:
        """Move the cursor up, turning buffered lines back into rows as needed."""
        if not self._is_row_redrawable():
            return
        count = min(count, self._line_number, MAX_ROWS - len(self._rows) + self._row_index)
        if (missing := count - self._row_index) > 0:
            lines = self._pop_lines(missing)
            placeholders = [ScreenRow() for _ in range(missing - len(lines))]
            self._rows[:0] = placeholders + [_row_of(line) for line in lines]
            self._row_index += missing
        self._row_index -= count
        self._line_number -= count
        self._live_rows = max(self._live_rows, len(self._rows) - self._row_index)
        self._newlines_since_up = 0

    def _move_down(self, count: int) -> None:
        for _ in range(count):
            row, is_redrawable = self._rows[self._row_index], self._is_row_redrawable()
            row.left_at = self._now
            if not row.length and not self._continues_long_line:
                row.kind = self._kind
            self._row_index += 1
            self._line_number += 1
            self._newlines_since_up += 1
            self._continues_long_line = False
            if self._row_index == len(self._rows):
                self._rows.append(ScreenRow())
                if row.changed_at is None:
                    row.changed_at = self._now  # The row is a blank line, and no placeholder.
            if not is_redrawable or self._row_index > MAX_ROWS:
                self._move_rows_to_lines_above(redrawable=is_redrawable)

    def _move(self, down: int, column: int) -> None:
        """Move the cursor `down` rows, or up if that is negative, and to `column`."""
        below = len(self._rows) - 1 - self._row_index
        if down < 0:
            self._move_up(-down)
        else:
            self._move_down(down if down <= below + _MAX_NEW_ROWS else below)
        self._column = max(
            0, min(column, max(self._rows[self._row_index].length, _MAX_COLUMN_JUMP))
        )

    def _start_new_line(self) -> None:
        """Handle a jump to an absolute position. A log has none, so a new line starts."""
        self._move_down(len(self._rows) - 1 - self._row_index)
        if self.is_mid_line:
            self._move_down(1)
        self._column = self._live_rows = 0
        self._saved_cursor = None

    def _cursor_column(self) -> int:
        return self._rows[self._row_index].end_column() if self._column is None else self._column

    def _apply_control(self, token: re.Match[str]) -> None:
        """Apply one match of `_TOKEN`. Controls that a log has no use for are dropped."""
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
            self._move(-token[0].count("A"), self._cursor_column())
        elif command == "m":
            if self._keeps_color and _NUMERIC_PARAMETERS.fullmatch(parameters):
                self._style = apply_sgr(self._style, parameters)
        elif command and (numeric := _NUMERIC_PARAMETERS.fullmatch(parameters)):
            self._apply_command(command, int(numeric[1] or 0))
        elif token[0] in _COMMAND_OF_CONTROL:
            self._apply_command(_COMMAND_OF_CONTROL[token[0]], 0)

    def _set_mode(self, mode: str, on: bool) -> None:
        """Note that the cursor is shown or hidden, or that a full-screen program starts or ends."""
        if mode == "?25":
            self._cursor_hidden = not on
            if not on and not self.is_mid_line:
                # A new animation begins, so a bar that was erased here is not its earlier frame.
                self._end_erased_frame()
                self._rows[self._row_index].last_frame = None
        elif self._is_terminal and mode in _FULL_SCREEN_MODES:
            if on and not self.full_screen:
                gap = format_marker("gap", {"reason": "full-screen program"})
                self._move_rows_to_lines_above()
                self._lines_above.append(FoldedBlock("log", self._now, gap, redrawable=False))
            self.full_screen = on

    def _apply_command(self, command: str, number: int) -> None:
        """Apply a CSI command, given its letter and its first parameter (0 if it has none)."""
        steps = number or 1
        if command in "JK":
            self._erase(command, number)
        elif command in "@PX":
            self._edit_characters(command, min(steps, _MAX_COLUMN_JUMP))
        elif command in "LM":
            self._edit_lines(command, steps)
        elif command in "AB":  # Cursor up or down.
            self._move(steps if command == "B" else -steps, self._cursor_column())
        elif command in "EF":  # Cursor to the start of a later or an earlier line.
            self._move(steps if command == "E" else -steps, 0)
        elif command in "CD":  # Cursor forward or back.
            self._move(0, self._cursor_column() + (steps if command == "C" else -steps))
        elif command == "G":  # Cursor to a column.
            self._move(0, steps - 1)
        elif command == "u" and (saved := self._reachable_saved_cursor()):  # Restore the cursor.
            line_number, column = saved
            self._move(line_number - self._line_number, column)
        elif command in "Hdfu":  # Cursor to an absolute position, or to one that is out of reach.
            self._start_new_line()
        if command == "s" or (command == "u" and not self._saved_cursor):  # Save the cursor.
            self._saved_cursor = self._line_number, self._cursor_column()

    def _reachable_saved_cursor(self) -> tuple[int, int] | None:
        saved = self._saved_cursor
        return saved if saved and self._line_number - saved[0] < MAX_ROWS else None

    def _erase(self, command: str, number: int) -> None:
        """Erase in the screen (J) or the row (K): after the cursor (0), before it (1) or all (2).

        Clearing the screen, or all that is above the cursor, leaves earlier lines as they are.
        """
        row = self._rows[self._row_index]
        if command == "J" and not number:
            for index in range(self._row_index + 1, len(self._rows)):
                self._note_erasure(index)
            del self._rows[self._row_index + 1 :]
        if (command, number) == ("K", 2) or (not number and self._column == 0):
            self._column = self._cursor_column()
            self._note_erasure(self._row_index)
            row.clear()
        elif number == 1:
            self._column = self._cursor_column()
            row.replace(0, self._column + 1, " " * (self._column + 1))
        elif not number and self._column is not None and row.length:
            row.replace(self._column, sys.maxsize)
        else:
            return
        row.changed_at = self._now

    def _edit_characters(self, command: str, count: int) -> None:
        """Insert blanks (@), delete characters (P) or blank them out (X), at the cursor."""
        row, start = self._rows[self._row_index], self._column
        if start is not None and row.length and self._is_row_redrawable():
            blanks = "" if command == "P" else " " * count
            row.replace(start, start if command == "@" else start + count, blanks)
            row.changed_at = self._now

    def _edit_lines(self, command: str, count: int) -> None:
        """Insert (L) or delete (M) lines, from the cursor's row down."""
        if not self._is_row_redrawable():
            return
        rows = self._rows[self._row_index :]
        if command == "M":
            rows = rows[count:] or [ScreenRow()]
        else:
            for _ in range(min(count, _MAX_NEW_ROWS, MAX_ROWS - len(rows))):
                rows.insert(0, ScreenRow())
                rows[0].changed_at = self._now
        self._rows[self._row_index :] = rows
        self._column = 0


def _row_of(line: FoldedBlock) -> ScreenRow:
    row = line.row or ScreenRow(line.kind, line.text)
    row.changed_at = line.changed_at
    return row


def _may_have_finished_bar(row: ScreenRow) -> bool:
    """Whether the row shows a bar at its end, or did so in its last frame."""
    if row.last_frame:
        return True
    return row.length <= MAX_REDRAWN_LENGTH and may_be_at_end(row.render())


def _restarted_bars(top: ScreenRow, frame: Sequence[str], time: float) -> list[FoldedBlock]:
    """The final state of each bar that starts again in this frame, whose first row is `top`."""
    if not (previous := top.last_frame):
        return []
    return [
        FoldedBlock(top.kind, time, previous[index].rstrip(" "), redrawable=False)
        for index in restarted_lines(previous, frame)
    ]


def _visible_lines(blocks: list[FoldedBlock]) -> list[FoldedBlock]:
    """Drop the placeholders, and add the bars that restarted in a frame that was never erased."""
    lines = []
    for index, block in enumerate(blocks):
        if block.row and block.row.last_frame:
            frame = [each.text for each in blocks[index : index + len(block.row.last_frame)]]
            lines += _restarted_bars(block.row, frame, block.time)
        if block.changed_at is not None or block.text:
            lines.append(block)
    return lines


def _may_contain_controls(text: str) -> bool:
    data = text.encode(errors="replace")
    # In UTF-8, the controls from U+0080 to U+009F begin with the byte C2.
    return len(data.translate(None, CONTROL_BYTES)) != len(data) or b"\xc2" in data


def fold_line(text: str, *, color: bool) -> str:
    """What remains of one line once its control sequences have been applied."""
    if not _may_contain_controls(text):
        return text
    screen = Screen(color=color, keeps_restarted_bars=False)
    screen.feed(text, "out", 0.0)
    return " ".join(block.text for block in screen.finish())
