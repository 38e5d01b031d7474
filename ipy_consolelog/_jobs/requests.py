"""The messages between the user's process and a runner.

They travel by pipe, so that `ps` shows no secret. A kernel that was started before an upgrade
launches runners on the new code, so the names of these classes and their fields must stay.
"""

from typing import ClassVar

from .._journal.messages import Message
from .._journal.options import LogOptions


class Submission(Message):
    """What a user asks to run."""

    id: str
    name: str
    is_named: bool  # False if the name was made from the command.
    command: str | list[str]  # The command is empty if `source` is given.
    source: str | None  # A Python program, from a `%%consolelog submit` cell.
    cwd: str | None
    env: dict[str, str]  # These are added to the environment that the backend provides.
    submitted_by: str | None  # The id of the recorded session that submits the job.


class BackendOptions(Message):
    """The choices that only one backend understands. Each `options` module has a subclass."""

    module: ClassVar[str]  # The module in this package whose `main` is that backend's runner.


class Request(Message):
    """Tells a runner to start a job or, if there is no submission, to attach to one."""

    id: str
    options: BackendOptions
    log_options: LogOptions
    submission: Submission | None
    # The user wants to stop the job, so failing to reach the job is an error even if its log
    # exists.
    to_stop: bool


class LaunchReply(Message):
    """A detached process's answer: it has done its part, or `error` tells the user why not."""

    error: str | None = None
