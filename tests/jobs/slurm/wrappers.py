"""Puts a script in front of one of Slurm's commands, to see its use or to alter its answer."""

import os
import shlex
import shutil
from pathlib import Path


def wrap(program, shell_code, monkeypatch):
    """In `shell_code`, `$real` is the program itself, and `$here` the test's folder."""
    folder = Path("wrappers").resolve()
    folder.mkdir(exist_ok=True)
    places = f"real={shlex.quote(shutil.which(program))} here={shlex.quote(os.getcwd())}"
    (folder / program).write_text(f"#!/bin/sh\n{places}\n{shell_code}\n")
    (folder / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
