"""Earlier releases of the package, taken from git."""

import subprocess
import sys
from pathlib import Path

import pytest

RELEASED_COMMITS = ("74f2990", "000dc72")  # The oldest first.


def unpack_release(commit, folder):
    """Put that release in a folder, for a child's PYTHONPATH, or skip the test."""
    archive = ["git", "archive", commit, "ipy_consolelog"]
    made = subprocess.run(archive, cwd=Path(__file__).parents[2], capture_output=True)
    if made.returncode or sys.version_info < (3, 11):
        pytest.skip("needs Python 3.11, and a clone with its history")
    subprocess.run(["tar", "-x"], input=made.stdout, cwd=folder, check=True)
    return folder
