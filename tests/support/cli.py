"""Runs the real command line."""

import subprocess
import sys

from . import child_env

CLI = [sys.executable, "-m", "ipy_consolelog"]


def cli(*arguments, **env):
    done = subprocess.run(
        [*CLI, *arguments], capture_output=True, encoding="utf-8", env=child_env(**env)
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def start_cli(*arguments):
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [*CLI, *arguments], stdout=pipe, stderr=pipe, encoding="utf-8", env=child_env()
    )


def waits_for(name):
    """Shell code that holds a job until the test creates a file."""
    return f"until [ -e {name} ]; do sleep 0.02; done"
