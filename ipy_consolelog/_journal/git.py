"""Asks git about a folder. Git may be missing or slow, which is no error, so use a `GitQuery`."""

import os
import threading
import time
from collections.abc import Callable

# This is the timeout of one git command.
GIT_SECONDS = 60.0
# A run waits this long for git, since a very short one would otherwise end before git answers.
GRACE_SECONDS = 0.2
POLL_SECONDS = 0.02
# Within a git hook, these variables would make git answer for the hook's repository.
_OVERRIDES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")


class GitQuery:
    """A call that runs on a thread. `answer` is its result, and None until it has returned."""

    def __init__(self, ask: Callable[[], str | None]) -> None:
        self.answer: str | None = None
        self._asked = time.monotonic()
        self._thread = threading.Thread(target=self._run, args=(ask,), daemon=True)
        self._thread.start()

    def has_answered(self, within: float = 0) -> bool:
        """Whether the call has returned. Waits until `within` seconds after the query was made."""
        self._thread.join(max(0, self._asked + within - time.monotonic()))
        return not self._thread.is_alive()

    def _run(self, ask: Callable[[], str | None]) -> None:
        self.answer = ask()


def work_tree_of(folder: str) -> str | None:
    """The root of the git work tree that contains the folder, or None.

    This doesn't run git, so a folder outside any repository costs no process. Also, on a Mac
    without git, running it opens a dialog that offers to install it.
    """
    folder = os.path.realpath(folder)
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def head_commit(folder: str) -> str | None:
    """The hash of the commit that is checked out in the folder, or None."""
    if work_tree_of(folder) is None:
        return None
    code, output = _git(folder, "rev-parse", "--verify", "--quiet", "HEAD")
    return output if code == 0 and output.isalnum() else None


def ignores(path: str) -> bool:
    """Whether git ignores this file. `--no-index` saves git from reading its index."""
    folder, name = os.path.split(path)
    return _git(folder, "check-ignore", "--quiet", "--no-index", name)[0] == 0


def _git(folder: str, *arguments: str) -> tuple[int | None, str]:
    """Run git, and return its exit code and stdout. The code is None if git is missing or hangs."""
    import subprocess

    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env={name: value for name, value in os.environ.items() if name not in _OVERRIDES},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None, ""
    return done.returncode, done.stdout.decode(errors="replace").strip()
