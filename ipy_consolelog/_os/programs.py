"""Works out which program a command runs, and explains why a command cannot be run."""

import errno
import os
import re
import shutil
import sys

from .conventions import split_command

# `_QUOTED_TEXT` matches a quoted string in which the shell expands nothing, such as "a b".
# `_SHELL_SYNTAX` matches what only a shell can run, such as the `|` of `a | b` or a leading `X=1`.
if sys.platform == "win32":
    _SHELL, _QUOTED_TEXT, _SHELL_SYNTAX = ["cmd.exe", "/c"], r'"[^"%]*"', r'[|&<>()^%\n"]'
else:
    _SHELL = ["/bin/sh", "-c"]
    _QUOTED_TEXT = r"""'[^']*'|"[^"$`]*\""""
    _SHELL_SYNTAX = r"[|&;<>()$`*?\[~#\\\n'\"]|^\s*\w+="
# Matches the file name of an interpreter, such as python3.13t, pypy3 or pythonw.exe.
_PYTHON = r"(?i)(?:python|pypy)[\d.]*[tw]?(?:\.exe)?"


def words_of(command: str | list[str]) -> list[str]:
    """A command as a list of words. A line that needs a shell becomes `["/bin/sh", "-c", line]`."""
    if isinstance(command, list):
        return command
    if re.search(_SHELL_SYNTAX, re.sub(_QUOTED_TEXT, "", command.strip())):
        return [*_SHELL, command]
    try:
        return split_command(command)
    except ValueError:
        return [*_SHELL, command]


def python_of(program: str, cwd: str, path: str | None) -> str | None:
    """The path of the Python that a program is, or that its #! line names, as torchrun's does."""
    found = find(program, cwd, path)
    if found and not is_python(found):
        found = find(_interpreter_of(found), cwd, path)
    return found if found and is_python(found) else None


def is_python(program: str) -> bool:
    return re.fullmatch(_PYTHON, os.path.basename(program)) is not None


def find(program: str, cwd: str, path: str | None) -> str | None:
    """The path of the file that `program` would run in that folder and with that PATH."""
    found = shutil.which(os.path.join(cwd, program) if os.sep in program else program, path=path)
    return found and os.path.normpath(os.path.join(cwd, found))


def _interpreter_of(script: str) -> str:
    """The program that a script's #! line names, looking past `env`. Empty if there is none."""
    try:
        with open(script, "rb") as file:
            named = re.match(rb"#! *(?:\S*/env +)?(\S+)", file.readline(1000))
    except OSError:
        return ""
    return os.fsdecode(named[1]) if named else ""


def why_cannot_run(command: str | list[str], cwd: str, error: Exception) -> str:
    """A message for the user, with the cause and a remedy, about an error in starting a command."""
    program = "the shell" if isinstance(command, str) else repr(command[0])
    reason = getattr(error, "strerror", None) or error
    remedy = "Check the command and its arguments."
    if getattr(error, "filename", None) == cwd:
        program, remedy = f"{program} in {cwd}", "Choose another working folder."
    elif isinstance(error, FileNotFoundError):
        reason, remedy = _why_not_found(command[0], cwd)
    elif getattr(error, "errno", None) == errno.ENOEXEC:
        remedy = "Give it a #! line, or name its interpreter first."
    elif isinstance(error, PermissionError):
        remedy = "Make it executable, or name its interpreter first."
    return f"Cannot run {program}: {reason}. {remedy}"


def _why_not_found(program: str, cwd: str) -> tuple[str, str]:
    """The likely reason and remedy when starting a program raised FileNotFoundError."""
    if os.path.isfile(os.path.join(cwd, program)):
        if os.sep in program:
            return "its interpreter was not found", "Check its #! line, which must not end in CRLF."
        return "command not found", f"Name its interpreter first, or write ./{program}."
    if "=" in program:
        return "command not found", "To set a variable, put `env` first."
    if " " in program:
        return "command not found", "Give the program and each argument separately."
    return "command not found", "Check its spelling and your PATH."
