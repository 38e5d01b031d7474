"""Starts a job's processes beyond the reach of their starter's terminal, signals and exit."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from subprocess import PIPE, Popen
from typing import IO, Any

from . import orphans

# Python on Windows would write to a pipe in the system's code page.
UTF8_OUTPUT = {"PYTHONIOENCODING": "utf-8"} if sys.platform == "win32" else {}


def spawn(command: str | list[str], **options: Any) -> Popen[bytes]:
    """`Popen`, in a session of its own and with no window."""
    if sys.platform == "win32":
        options["creationflags"] = options.get("creationflags", 0) | subprocess.CREATE_NO_WINDOW
    return Popen(command, start_new_session=True, **options)


@contextlib.contextmanager
def start(command: list[str], stdin: bytes) -> Iterator[IO[bytes]]:
    """Run a program that calls `leave_starter`, and give its output."""
    starter = _break_away(command, stdin=PIPE, stdout=PIPE, stderr=subprocess.STDOUT)
    assert starter.stdin is not None
    assert starter.stdout is not None
    try:
        with starter.stdout:
            # If it has died, its output says why.
            with contextlib.suppress(OSError), starter.stdin:
                starter.stdin.write(stdin)
            yield starter.stdout
    finally:
        if sys.platform == "win32":  # With no fork, the first process is the daemon itself.
            threading.Thread(target=starter.wait, daemon=True).start()
        else:
            starter.wait()
            orphans.hide_if_adopted(starter.pid)


def _break_away(command: list[str], **options: Any) -> Popen[bytes]:
    if sys.platform == "win32":
        group = options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
        with contextlib.suppress(PermissionError):  # Whoever started us may forbid it.
            flags = group | subprocess.CREATE_BREAKAWAY_FROM_JOB
            return spawn(command, **options | {"creationflags": flags})
    return spawn(command, **options)


def leave_starter() -> None:
    """Go on in a second process, so that the starter reaps the first and is nobody's parent."""
    if sys.platform != "win32":
        if os.fork():
            os._exit(0)
        # Outlast the signals that end a job, for its last words, and pass none on as ignored.
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
