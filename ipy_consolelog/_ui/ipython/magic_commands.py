"""Runs the command line's commands from `%consolelog` and `%%consolelog`."""

import dis
import io
import re
import shlex
import sys
from typing import TextIO

from IPython.core.error import UsageError
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from IPython.display import display

from ..._config.shell import is_kernel, running_source
from ..._os.conventions import SHELL_ESCAPE
from ..._session.capture.api import current
from ..._session.capture.unrecorded import unrecorded_stdout
from ..._store.queries.log import Log
from ..._store.queries.viewable import Viewable
from ..cli.commands import USER_ERRORS, describe_error, make_group, run_command
from ..cli.console import Console, one_line
from .expansion import expand

_SHELL_ONLY = ("enable", "disable", "doctor")
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?\[~#]|^\w+=")
# This matches a line that is no work of the user's: a blank, a comment, or setting us up.
_SETUP_LINE = re.compile(r"\s*(#.*|%?(consolelog (notify|on)|(config|load_ext|env) ).*)?")
_EPILOG = "`%consolelog on` and `off` start and stop recording. `%consolelog` shows the state."


class MagicConsole(Console):
    """The surroundings of a command that is typed as a magic, in a kernel or in a terminal."""

    program = "%consolelog"
    is_magic = True

    def __init__(self, out: TextIO, line: str, cell: str | None, in_kernel: bool) -> None:
        super().__init__(out)
        self.cell = cell
        self.has_live_view = in_kernel
        self._line = line

    def say(self, message: str) -> None:
        if self.has_live_view:  # A notebook paints stderr red, as if something had failed.
            self.write(f"{one_line(message)}\n")
        else:
            super().say(message)

    def is_recorded_in(self, log: Log) -> bool:
        return False  # What the magic prints is not recorded.

    def session_log(self) -> Log | None:
        return current()

    def job_command(self, words: tuple[str, ...]) -> str | list[str]:
        """Leave a command with pipes or globs to a shell, as `!` does. None has parsed it yet."""
        start, _ = _split(self._line)[-len(words)]
        typed = self._line[start:].strip()
        if len(words) > 1 and _SHELL_SYNTAX.search(typed):
            return typed
        return super().job_command(words)


def run(shell: InteractiveShell, line: str, cell: str | None) -> object:
    """Run a command. In a kernel, `submit` and `logs` return the job or log, to be displayed."""
    line = expand(line, shell.user_ns)
    words = [word for _, word in _split(line)]
    if cell is not None and words[:1] != ["submit"]:
        raise UsageError("Only `%%consolelog submit` takes a cell. Use one % for the others.")
    if words[:1] == ["run"]:
        raise UsageError(
            "`run` is for a shell. Here, a recorded session logs `!COMMAND`, "
            "and `%consolelog submit -- COMMAND` gives it a log of its own."
        )
    if words and words[0] in _SHELL_ONLY:
        raise UsageError(f"That is a shell command. Run `!jupyter consolelog {words[0]}`.")
    try:
        with unrecorded_stdout() as out:
            console = MagicConsole(out, line, cell, in_kernel=is_kernel(shell))
            console.request = getattr(shell, "parent_header", {}).get("header", {}).get("msg_id")
            lines = running_source(shell).splitlines()
            console.is_whole_cell = all(map(_SETUP_LINE.fullmatch, lines))
            result = run_command(make_group(epilog=_EPILOG), words, console, console.program)
    except USER_ERRORS as error:
        raise UsageError(describe_error(error)) from None
    if not isinstance(result, Viewable):
        return console.submitted if _is_assigned() else None
    _display_unless_result(shell, result)
    return result


def _is_assigned() -> bool:
    """Whether the magic's result is assigned, as in `job = %consolelog submit ...`.

    Only then is the job returned, because IPython would print a result that is not assigned. The
    answer comes from the bytecode instruction that follows the call of the magic.
    """
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_name != "run_line_magic":
        frame = frame.f_back
    if (caller := frame.f_back) is None:
        return False
    later = (each for each in dis.get_instructions(caller.f_code) if each.offset > caller.f_lasti)
    return next((each.opname for each in later), "").startswith("STORE_")


def _split(line: str) -> list[tuple[int, str]]:
    """Split a line into words as a POSIX shell does, and give the offset of each in the line."""
    source = io.StringIO(line)
    lexer = shlex.shlex(source, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", SHELL_ESCAPE
    words: list[tuple[int, str]] = []
    try:
        while True:
            offset = source.tell()
            if line[offset:].lstrip().startswith("#") or (word := lexer.get_token()) is None:
                return words
            words.append((offset, word))
    except ValueError as error:
        raise UsageError(f"{error}. Check the quotes on this line.") from None


def _display_unless_result(shell: InteractiveShell, view: Viewable) -> None:
    """Display a job or log when the cell ends, unless IPython has shown it as the cell's result.

    IPython shows only a cell's last expression, and a job must not start without being seen.
    """

    def after_cell(outcome: ExecutionResult | None) -> None:
        shell.events.unregister("post_run_cell", after_cell)
        if outcome is None or outcome.result is not view:
            display(view)

    shell.events.register("post_run_cell", after_cell)
