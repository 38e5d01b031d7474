"""Starts a detached process, sends it one message and waits for its reply.

`runner.serving` is the other end.
"""

import contextlib
import sys
from collections.abc import Iterable
from typing import TypeVar

from .._journal.messages import Message, decode, encode
from .._os import daemons
from .._os.daemons import python_command
from .._os.interruptions import reraise_if_from_handler
from .._store import paths
from .._store.errors import ConsoleLogError
from .requests import BackendOptions, LaunchReply, Request, Submission

_R = TypeVar("_R", bound=LaunchReply)


class ProcessCrashed(ConsoleLogError):
    """The detached process ended without sending a reply."""


def start_runner(
    job_id: str,
    options: BackendOptions,
    submission: Submission | None = None,
    *,
    to_stop: bool = False,
) -> None:
    """Have a new runner start the submission or, without one, attach to an existing job."""
    # Runners, which also use this module, seldom need this import.
    from .._config.job_settings import job_log_options

    request = Request(
        id=job_id,
        options=options,
        log_options=job_log_options(is_new=submission is not None),
        submission=submission,
        to_stop=to_stop,
    )
    launch(options.module, request, LaunchReply)


def launch(module: str, request: Message, expected: type[_R]) -> _R:
    """Run the `main` of a module in this package, and return its reply or raise its error."""
    # This call makes a relative state folder absolute, since runners change to the root folder.
    paths.state_home()
    command = python_command(f"{__package__}.{module}", stdlib_only=False)
    try:
        with daemons.start(command, encode(request) + b"\n") as output:
            reply = _read_reply(output)
    except OSError as error:
        reraise_if_from_handler(error)
        raise ConsoleLogError(
            f"Cannot start a recorder with {sys.executable}: {error.strerror or error}."
        ) from None
    if reply.error is not None:
        raise ConsoleLogError(reply.error)
    assert isinstance(reply, expected)
    return reply


def _read_reply(output: Iterable[bytes]) -> LaunchReply:
    """Return the first line that is a reply. Other lines are kept only to explain a crash.

    The pipe may never reach its end, because a fork by another thread can copy the writing side.
    """
    last_line = "it was killed"
    for line in output:
        with contextlib.suppress(ValueError):
            return decode(line, LaunchReply)
        last_line = line.decode(errors="replace").strip() or last_line
    raise ProcessCrashed(f"The job's recorder failed to start: {last_line}.")
