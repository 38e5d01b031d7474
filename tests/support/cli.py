"""Runs the command line: as a process, or in this one where that would prove nothing more."""

import contextlib
import io
import subprocess
import sys

from ipy_consolelog._ui.cli import run
from ipy_consolelog._ui.cli.console import Console

from . import child_env

CLI = [sys.executable, "-m", "ipy_consolelog"]


def cli(*arguments, **env):
    done = subprocess.run(
        [*CLI, *arguments], capture_output=True, encoding="utf-8", env=child_env(**env)
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def cli_here(*arguments):
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        code = run(Console(out), list(arguments))
    return subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue())


def start_cli(*arguments):
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [*CLI, *arguments], stdout=pipe, stderr=pipe, encoding="utf-8", env=child_env()
    )


def waits_for(name):
    """Shell code that holds a job until the test creates a file."""
    return f"until [ -e {name} ]; do sleep 0.02; done"
