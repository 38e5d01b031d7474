"""Starts processes beyond the reach of their starter's terminal, signals and exit."""

import contextlib
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from subprocess import PIPE, Popen
from typing import IO, Any

from . import orphans
from .detach import python

_GO_BETWEEN = (
    "import _winapi, sys; _winapi.CreateProcess(None, sys.argv[1], None, None, 1, 0, *[None] * 3)"
    if sys.platform == "win32"
    else "import posix, sys; posix.posix_spawn(sys.argv[1], sys.argv[1:], posix.environ)"
)


def spawn(command: str | bytes | Sequence[str | bytes], **options: Any) -> Popen[bytes]:
    """`Popen`, in a session of its own and with no window."""
    if sys.platform == "win32":
        options["creationflags"] = options.get("creationflags", 0) | subprocess.CREATE_NO_WINDOW
    return Popen(command, start_new_session=True, **options)


def spawn_orphan(command: list[str], **options: Any) -> Popen[bytes]:
    """Start it through a go-between, which is returned, and which leaves at once.

    It is then nobody's child, so no `os.wait` finds it, nor a kernel on Windows that ends all its
    descendants. A fork would be quicker, but on macOS much is unsafe in one, even finding a proxy.
    """
    if sys.platform != "win32":
        return spawn([*python(stdlib_only=True), "-c", _GO_BETWEEN, *command], **options)
    command = [*python(stdlib_only=True), "-c", _GO_BETWEEN, subprocess.list2cmdline(command)]
    group = subprocess.CREATE_NEW_PROCESS_GROUP
    with contextlib.suppress(PermissionError):  # Whoever started us may forbid it.
        return spawn(command, creationflags=group | subprocess.CREATE_BREAKAWAY_FROM_JOB, **options)
    return spawn(command, creationflags=group, **options)


@contextlib.contextmanager
def start(command: list[str], stdin: bytes) -> Iterator[IO[bytes]]:
    """Run a program that calls `outlast_signals`, and give its output."""
    starter = spawn_orphan(command, stdin=PIPE, stdout=PIPE, stderr=subprocess.STDOUT)
    assert starter.stdin is not None
    assert starter.stdout is not None
    try:
        with starter.stdout:
            # If it has died, its output says why.
            with contextlib.suppress(OSError), starter.stdin:
                starter.stdin.write(stdin)
            yield starter.stdout
    finally:
        starter.wait()
        orphans.hide_if_adopted(starter.pid)


def outlast_signals() -> None:
    """Those that end a job, for its last words. None is passed on to it as ignored or blocked."""
    if sys.platform != "win32":
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
