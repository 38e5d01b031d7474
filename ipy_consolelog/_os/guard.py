"""Starts a process under a guard: a one-line shell loop that restarts it if it is killed.

A thread in the user's process could not: it would need the GIL, and would make a single-threaded
program unsafe to fork. Windows has no guard.
"""

from __future__ import annotations

import os
import subprocess
import sys
from typing import Any

from . import orphans

# The loop gives up after a hundred kills, or three failures of the process's own.
_RESTART_LOOP = (
    'n=0; until "$@" $again; do n=$((n + ($? > 128 ? 1 : 40))); '
    "[ $n -lt 100 ] || exit; again=again; done"
)
_IGNORE_SIGNALS = "trap '' HUP INT TERM"
# In the background, so that it is not the program's child and `os.wait` never sees it.
_GUARD = f"{_IGNORE_SIGNALS}; exec 3<&0; (again=; {_RESTART_LOOP}) <&3 3<&- &"
# A line on stdin dismisses it. The end of stdin means that the process that started it has died.
_STANDBY = f"{_IGNORE_SIGNALS}; read _ && exit; again=again; {_RESTART_LOOP}"
_CAT = "exec 3<&0; cat <&3 &"


def start(command: list[str], env: dict[str, str], stdin: int, stdout: int, *others: int) -> None:
    """`others` are descriptors that keep their numbers. A restart adds the argument "again"."""
    options: dict[str, Any] = {"env": env, "stdin": stdin, "stdout": stdout}
    if sys.platform == "win32":
        from .daemons import spawn_orphan

        spawn_orphan(command, stderr=subprocess.DEVNULL, cwd=os.sep, **options).wait()
    else:
        _run_shell(_GUARD, *command, pass_fds=others, **options)


class Standby:
    """A guard for this process, which is running already. If it dies, `command` takes its place."""

    def __init__(self, command: list[str], env: dict[str, str], *kept_fds: int) -> None:
        self._shell = _start_shell(
            _STANDBY,
            *command,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=kept_fds,
        )
        self.pid = self._shell.pid

    def dismiss(self) -> None:
        """Call it before a normal exit, so that nothing takes this process's place."""
        self._shell.communicate(b"\n")


def leave_cat(source: int, sink: int) -> None:
    """Keep a pipe or pty flowing, with nothing of ours left to do it."""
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
    with orphans.passed_over(), _start_shell(script, *arguments, **options) as shell:
        shell.wait()
    orphans.hide_if_adopted(shell.pid)
