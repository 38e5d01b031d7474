"""Starts detached processes: those that their starter's terminal, signals and exit don't reach."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from subprocess import PIPE, Popen
from typing import IO, Any

from . import orphans

# This `-c` program starts the command in its arguments and exits at once, leaving it an orphan.
_LAUNCHER = (
    "import _winapi, sys; _winapi.CreateProcess(None, sys.argv[1], None, None, 1, 0, *[None] * 3)"
    if sys.platform == "win32"
    else "import posix, sys; posix.posix_spawn(sys.argv[1], sys.argv[1:], posix.environ)"
)
# This is the `-c` program that runs a module's `main()`. It removes the working folder from
# `sys.path` and puts this package's folder last, so that neither can shadow another module.
# Imports make almost no garbage, so looking for some would only slow the start.
_RUN_MAIN = (
    "import gc, sys; sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]; "
    "gc.disable(); from {} import main; gc.freeze(); gc.enable(); sys.exit(main())"
)


def spawn(command: str | bytes | Sequence[str | bytes], **options: Any) -> Popen[bytes]:
    """Like `Popen`, but in a new POSIX session, or on Windows with no console window."""
    if sys.platform == "win32":
        options["creationflags"] = options.get("creationflags", 0) | subprocess.CREATE_NO_WINDOW
    return Popen(command, start_new_session=True, **options)


def spawn_orphan(command: list[str], **options: Any) -> Popen[bytes]:
    """Start a command through a launcher that exits at once, and return the launcher.

    The command is then nobody's child. So no `os.wait` in the user's program finds it, and it
    survives a kernel on Windows, which ends all its descendants. A fork would be quicker, but on
    macOS many calls are unsafe after one, even looking up a proxy.
    """
    if sys.platform != "win32":
        return spawn([*python(stdlib_only=True), "-c", _LAUNCHER, *command], **options)
    command = [*python(stdlib_only=True), "-c", _LAUNCHER, subprocess.list2cmdline(command)]
    group = subprocess.CREATE_NEW_PROCESS_GROUP
    # A Windows job object that contains this process may forbid breaking away from it.
    with contextlib.suppress(PermissionError):
        return spawn(command, creationflags=group | subprocess.CREATE_BREAKAWAY_FROM_JOB, **options)
    return spawn(command, creationflags=group, **options)


@contextlib.contextmanager
def start(command: list[str], stdin: bytes) -> Iterator[IO[bytes]]:
    """Start a detached program, send it `stdin`, and yield its stdout and stderr as one stream.

    The program must call `survive_termination_signals`.
    """
    launcher = spawn_orphan(command, stdin=PIPE, stdout=PIPE, stderr=subprocess.STDOUT)
    assert launcher.stdin is not None
    assert launcher.stdout is not None
    try:
        with launcher.stdout:
            # If the program has died already, the write fails, and the program's output says why.
            with contextlib.suppress(OSError), launcher.stdin:
                launcher.stdin.write(stdin)
            yield launcher.stdout
    finally:
        launcher.wait()
        orphans.hide_if_adopted(launcher.pid)


def survive_termination_signals() -> None:
    """Survive the signals that end a job, so that this process can record the job's last output.

    The signals get empty handlers and are unblocked, because the job would inherit any signal that
    was ignored or blocked.
    """
    if sys.platform != "win32":
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())


def python_command(module: str, *, stdlib_only: bool) -> list[str]:
    """The command that runs a module's `main()`. Arguments added to it arrive in `sys.argv[1:]`."""
    packages = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    return [*python(stdlib_only=stdlib_only), "-c", _RUN_MAIN.format(module), packages]


def python(*, stdlib_only: bool) -> list[str]:
    """The command that starts this Python. With `stdlib_only`, it ignores installed packages."""
    if not stdlib_only:
        return [sys.executable]
    # Isolated mode would ignore PYTHONHOME, without which a relocated Python cannot start.
    return [sys.executable, "-sS" if "PYTHONHOME" in os.environ else "-IS"]
