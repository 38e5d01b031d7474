"""What the submitter does for a job on this machine."""

import os
import sys

from ..._journal.messages import replace
from ..._os import daemons
from ..._store.errors import ConsoleLogError
from ..requests import BackendOptions, Submission

GRACE_SECONDS = 5.0  # Between SIGTERM and SIGKILL.


class LocalOptions(BackendOptions):
    module = "local.backend"
    grace_seconds: float


def make_options() -> LocalOptions:
    return LocalOptions(grace_seconds=GRACE_SECONDS)


def complete(given: Submission) -> Submission:
    """With the folder, environment and interpreter that the job inherits from this process."""
    cwd = _working_folder(given.cwd)
    defaults = {**daemons.UTF8_OUTPUT, "PYTHONFAULTHANDLER": "1"}  # A crash prints its stack.
    env = {**defaults, **os.environ, "PYTHONUNBUFFERED": "1", "PWD": cwd, **given.env}
    if given.source is not None:
        # The code is run from the job's folder, but should import what a cell could.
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
