"""The other end of `launch`: a request comes as one line on stdin, and the reply goes to stdout."""

import contextlib
import os
import sys
from collections.abc import Callable
from typing import TypeVar

from ..._journal.messages import Message, decode, encode
from ..._os import daemons
from ..._store.errors import ConsoleLogError
from ..._store.runs import liveness
from ..requests import LaunchReply

_M = TypeVar("_M", bound=Message)


def serve(expected: type[_M], work: Callable[[_M], None]) -> None:
    """Read the request and pass it to `work`, which calls `reply` once the requester may go on."""
    daemons.survive_termination_signals()
    liveness.become_recorder()
    try:
        work(decode(sys.stdin.buffer.readline(), expected))
    except ConsoleLogError as error:
        reply(LaunchReply(error=str(error)))


def reply(message: LaunchReply) -> None:
    """Answer the requester, then close its pipes and leave its working folder."""
    with contextlib.suppress(OSError):
        os.write(1, b"\n%s\n" % encode(message))
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    os.close(null)
    os.chdir(os.path.abspath(os.sep))


def check_requester() -> None:
    """Raise if the requester has gone, as after Ctrl-C, since nobody would learn the job's id."""
    try:
        os.write(1, b"\n")
    except OSError:
        raise ConsoleLogError("The submission was interrupted.") from None
