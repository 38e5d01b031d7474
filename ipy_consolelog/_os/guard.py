"""The guard: a one-line shell loop that restarts a recorder when that is killed.

A thread in the user's process could not do this: it would need the GIL, and would make a
single-threaded program unsafe to fork. Windows has no guard.
"""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from typing import Any

from . import orphans

# Run the command ("$@") until it exits with 0, adding the argument "again" after the first time. A
# death by a signal (a status over 128) costs 1 point and any other failure 40, and the loop gives
# up at 100 points: after a hundred kills, or three failures.
_RESTART_LOOP = (
    'n=0; until "$@" $again; do n=$((n + ($? > 128 ? 1 : 40))); '
    "[ $n -lt 100 ] || exit; again=again; done"
)
_IGNORE_SIGNALS = "trap '' HUP INT TERM"
# The loop runs in the background, so that it is not the program's child and `os.wait` never sees
# it. `sh` gives a background command /dev/null as stdin, so the real one goes by descriptor 3.
_GUARD = f"{_IGNORE_SIGNALS}; exec 3<&0; (again=; {_RESTART_LOOP}) <&3 3<&- &"
# A standby guard waits on its stdin. A line dismisses it. The end of stdin means that the process
# that started it has died, and the loop begins.
_STANDBY = f"{_IGNORE_SIGNALS}; read _ && exit; again=again; {_RESTART_LOOP}"
_CAT = "exec 3<&0; cat <&3 &"


def start(command: list[str], env: dict[str, str], stdin: int, stdout: int, *others: int) -> None:
    """Start a command under a guard. A restart adds the argument "again" to the command.

    `others` are further descriptors for the command to inherit, under the same numbers.
    """
    options: dict[str, Any] = {"env": env, "stdin": stdin, "stdout": stdout}
    if sys.platform == "win32":
        from .daemons import spawn_orphan

        spawn_orphan(command, stderr=subprocess.DEVNULL, cwd=os.sep, **options).wait()
    else:
        _run_shell(_GUARD, *command, pass_fds=others, **options)


class StandbyGuard:
    """A guard for this process, which is running already. If it dies, `command` is started."""

    def __init__(self, pid: int, stdin: int) -> None:
        """`stdin` is the writing end of the guard's standard input."""
        self.pid, self.stdin = pid, stdin
        self._shell: subprocess.Popen[bytes] | None = None

    @classmethod
    def start(cls, command: list[str], env: dict[str, str], *kept_fds: int) -> StandbyGuard:
        shell = _start_shell(
            _STANDBY,
            *command,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=kept_fds,
        )
        assert shell.stdin is not None
        guard = cls(shell.pid, shell.stdin.fileno())
        guard._shell = shell
        return guard

    @classmethod
    def find_after_exec(cls, pid: int, stdin: int) -> StandbyGuard | None:
        """The guard that this process started before an `exec`. None if it has been killed."""
        assert sys.platform != "win32"
        with contextlib.suppress(ChildProcessError):
            if os.waitpid(pid, os.WNOHANG) == (0, 0):
                return cls(pid, stdin)
        return None

    def dismiss(self) -> None:
        """End the guard. Call this before a normal exit, so that the command is not started."""
        if self._shell:
            self._shell.communicate(b"\n")
        else:
            with contextlib.suppress(OSError):  # The guard has been killed.
                os.write(self.stdin, b"\n")
                os.waitpid(self.pid, 0)


def pid_of_own_guard() -> int | None:
    """In a process that a standby guard has started, that guard's pid. None once it is killed."""
    assert sys.platform != "win32"
    return os.getppid() if os.getppid() == os.getsid(0) else None


def start_cat(source: int, sink: int) -> None:
    """Leave a `cat` copying from `source` to `sink`, so that output flows with no recorder."""
    if os.isatty(source):
        from .ptys import set_packet_mode

        set_packet_mode(source, on=False)
    os.set_blocking(source, True)
    _run_shell(_CAT, stdin=source, stdout=sink)


def _start_shell(script: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    command = ["/bin/sh", "-c", script, "consolelog-guard", *arguments]
    options |= {"stderr": subprocess.DEVNULL, "cwd": "/", "start_new_session": True}
    return subprocess.Popen(command, **options)


def _run_shell(script: str, *arguments: str, **options: Any) -> None:
    """Run a script that leaves a process in the background, which the program must not adopt."""
    with orphans.adoption_suspended(), _start_shell(script, *arguments, **options) as shell:
        shell.wait()
    orphans.hide_if_adopted(shell.pid)
