"""What a command runs on this system, and why it cannot be run."""

import errno
import os
import re
import shutil
import sys

from .conventions import split_command

if sys.platform == "win32":
    _SHELL, _QUOTED_TEXT, _SHELL_SYNTAX = ["cmd.exe", "/c"], r'"[^"%]*"', r'[|&<>()^%\n"]'
else:
    _SHELL = ["/bin/sh", "-c"]
    _QUOTED_TEXT = r"""'[^']*'|"[^"$`]*\""""
    _SHELL_SYNTAX = r"[|&;<>()$`*?\[~#\\\n'\"]|^\s*\w+="
_PYTHON = r"(?i)(?:python|pypy)[\d.]*[tw]?(?:\.exe)?"


def words_of(command: str | list[str]) -> list[str]:
    """A command line that needs a shell stays whole, after that shell's name."""
    if isinstance(command, list):
        return command
    if re.search(_SHELL_SYNTAX, re.sub(_QUOTED_TEXT, "", command.strip())):
        return [*_SHELL, command]
    try:
        return split_command(command)
    except ValueError:
        return [*_SHELL, command]


def python_of(program: str, cwd: str, path: str | None) -> str | None:
    """The Python that a program is, or that its #! line names, as torchrun's does."""
    found = find(program, cwd, path)
    if found and not is_python(found):
        found = find(_interpreter_of(found), cwd, path)
    return found if found and is_python(found) else None


def is_python(program: str) -> bool:
    return re.fullmatch(_PYTHON, os.path.basename(program)) is not None


def find(program: str, cwd: str, path: str | None) -> str | None:
    found = shutil.which(os.path.join(cwd, program) if os.sep in program else program, path=path)
    return found and os.path.normpath(os.path.join(cwd, found))


def _interpreter_of(script: str) -> str:
    try:
        with open(script, "rb") as file:
            named = re.match(rb"#! *(?:\S*/env +)?(\S+)", file.readline(1000))
    except OSError:
        return ""
    return os.fsdecode(named[1]) if named else ""


def why_cannot_run(command: str | list[str], cwd: str, error: Exception) -> str:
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
    if os.path.isfile(os.path.join(cwd, program)):
        if os.sep in program:
            return "its interpreter was not found", "Check its #! line, which must not end in CRLF."
        return "command not found", f"Name its interpreter first, or write ./{program}."
    if "=" in program:
        return "command not found", "To set a variable, put `env` first."
    if " " in program:
        return "command not found", "Give the program and each argument separately."
    return "command not found", "Check its spelling and your PATH."
