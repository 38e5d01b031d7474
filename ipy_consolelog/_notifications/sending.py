"""Starts the process that sends one notification. `sender` is the other end.

Apprise takes a third of a second and 43 MB to load, and a service may hang. Neither belongs in a
recorder or in the user's process. The URLs travel by pipe, so that `ps` shows none.
"""

import contextlib
import os
import subprocess
from collections.abc import Sequence

from .._journal.messages import Message, encode
from .._os.daemons import python_command
from .wording import Notification

SECONDS_PER_URL = 30.0  # The sender gives up on a service after this long.


class Dispatch(Message):
    """What a sender is given. A trial has no run, and its outcome is only printed."""

    urls: Sequence[str]
    notification: Notification
    run_id: str | None = None
    key: str = ""  # The key of the occasion.


def start_sender(dispatch: Dispatch) -> subprocess.Popen[bytes]:
    """Start a sender, which carries on if this process exits. It prints why it failed, if it did.

    The sender stays in this process's group, which a program that adopts orphans is told to ignore.
    """
    sender = subprocess.Popen(
        python_command(f"{__package__}.sender", stdlib_only=False),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL if dispatch.run_id else subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=os.sep,
    )
    assert sender.stdin is not None
    with contextlib.suppress(OSError), sender.stdin:  # If it has died, its exit code says so.
        sender.stdin.write(encode(dispatch))
    return sender


def send_trial(urls: Sequence[str]) -> str:
    """Send a trial notification, and wait for the outcome. Returns why it failed, or ""."""
    trial = Notification(
        title="ipy_consolelog can notify you",
        body="This is a trial notification from ipy_consolelog.",
        tone="info",
    )
    with start_sender(Dispatch(urls=urls, notification=trial)) as sender:
        assert sender.stdout is not None
        failure = sender.stdout.read().decode(errors="replace").strip()
    return describe_crash(sender.returncode) if sender.returncode else failure


def describe_crash(exit_code: int) -> str:
    return f"The process that sends it ended with code {exit_code}."
