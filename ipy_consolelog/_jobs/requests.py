"""What a submitter and a runner say to each other, by pipe, so that `ps` shows no secret."""

from typing import ClassVar

from .._journal.messages import Message
from .._journal.options import LogOptions


class Submission(Message):
    """What a user asks to run."""

    id: str
    name: str
    is_named: bool  # Otherwise its name is made from its command.
    command: str | list[str]  # Empty where there is `source`.
    source: str | None
    cwd: str | None
    env: dict[str, str]  # Added to the environment that the backend provides.
    submitted_by: str | None  # The id of the recorded session that asks.


class BackendOptions(Message):
    """Each backend's `options` module has a subclass."""

    module: ClassVar[str]  # The one in this package whose `main` runs that backend.


class Request(Message):
    """Start a job or, with no submission, attach to one."""

    id: str
    options: BackendOptions
    log_options: LogOptions
    submission: Submission | None
    to_stop: bool  # The job is wanted in order to stop it, so its log alone will not do.


class LaunchReply(Message):
    error: str | None = None


TASKS = "tasks"
