"""Checks what a user asks to run, in the same way for every backend."""

import os
import sys
from collections.abc import Mapping, Sequence

from .._config.submitter import Submitter
from .._config.switch import RUN_VARIABLE
from .._journal.messages import replace
from .._os.conventions import UTF8_OUTPUT, join_command
from .._store import paths
from .._store.errors import ConsoleLogError
from .requests import Submission

StrPath = str | os.PathLike[str]

JOB_VARIABLE = "IPY_CONSOLELOG_JOB"
SLOT_VARIABLE = "IPY_CONSOLELOG_SLOT"


class PythonSource(str):
    """The text of a Python program, given instead of a command."""


def make_submission(
    command: str | Sequence[StrPath],
    cwd: StrPath | None,
    env: Mapping[str, StrPath] | None,
    submission_id: str | None,
    name: str | None,
) -> Submission:
    """Check the arguments of `submit` that every backend takes, and give the job an id."""
    job_id = paths.new_id() if submission_id is None else check_id(submission_id)
    checked: str | list[str] = []
    source = command if isinstance(command, PythonSource) else None
    if source is None:
        checked = _check_command(command)
        default_name = checked if isinstance(checked, str) else join_command(checked)
    elif source.strip():
        default_name = f"python: {source.strip().splitlines()[0]}"
    else:
        raise ConsoleLogError("There is no code to run. Put it below the first line of the cell.")
    folder = None if cwd is None else _text(cwd, "cwd")
    variables = _check_env(env) | {JOB_VARIABLE: job_id}
    if name is not None and not _text(name, "The name").strip():
        raise ConsoleLogError("The name is empty. Give some text, or leave it out.")
    return Submission(
        id=job_id,
        name=default_name if name is None else _text(name, "The name"),
        is_named=name is not None,
        command=checked,
        source=source,
        cwd=folder,
        env=variables,
        submitted_by=Submitter.current.log_id if Submitter.current else None,
    )


def with_inherited_context(given: Submission) -> Submission:
    """Add the folder, environment and interpreter that the job inherits from this process."""
    cwd = _working_folder(given.cwd)
    # With the fault handler on, a Python job that crashes prints its stack.
    defaults = {**UTF8_OUTPUT, "PYTHONFAULTHANDLER": "1"}
    env = {**defaults, **os.environ, "PYTHONUNBUFFERED": "1", "PWD": cwd, **given.env}
    env[RUN_VARIABLE] = given.id
    env.pop(SLOT_VARIABLE, None)  # That is the slot of the job which submits this one.
    if given.source is not None:
        # The source file is in the job's folder, but should be able to import what a cell could.
        env["PYTHONPATH"] = os.pathsep.join(filter(None, (cwd, env.get("PYTHONPATH"))))
    return replace(given, command=given.command or [sys.executable], cwd=cwd, env=env)


def _working_folder(cwd: str | None) -> str:
    try:
        folder = os.path.abspath(os.path.expanduser(cwd or os.curdir))
    except OSError:
        raise ConsoleLogError("The current folder no longer exists. Change to another.") from None
    if not os.path.isdir(folder):
        raise ConsoleLogError(
            f"There is no folder {folder!r} to run in. Create it, or name another."
        )
    return folder


def check_id(job_id: object) -> str:
    if not isinstance(job_id, str):
        raise ConsoleLogError(f"A job's id must be a string, not {type(job_id).__name__}.")
    return paths.check_id(job_id)


def _check_command(command: object) -> str | list[str]:
    if isinstance(command, os.PathLike):
        command = [command]
    if isinstance(command, str):
        if command.strip():
            return _text(command, "The command")
    elif isinstance(command, list | tuple):
        if command and command[0] != "":
            return [_text(word, "Each word of the command") for word in command]
    else:
        raise ConsoleLogError(
            f"The command must be a string or a list of strings, not {type(command).__name__}."
        )
    raise ConsoleLogError("The command is empty. Name a program to run.")


def _check_env(env: object) -> dict[str, str]:
    if env is None:
        return {}
    if not isinstance(env, Mapping):
        raise ConsoleLogError(f"env must be a dict of strings, not {type(env).__name__}.")
    for name in env:
        if not isinstance(name, str) or not name or "=" in name or "\0" in name:
            raise ConsoleLogError("Each name in env must be a string, not empty and without '='.")
    return {name: _text(value, f"env[{name!r}]") for name, value in env.items()}


def _text(value: object, what: str) -> str:
    """The value as a string. An error names its type but not the value, which may be a secret."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise ConsoleLogError(f"{what} must be a string, not {type(value).__name__}.")
    if "\0" in text:
        raise ConsoleLogError(f"{what} must not hold a null character.")
    return text
