"""How `wait` asks for a notebook to be saved: it leaves an empty file, which a server removes.

The state folder carries the request because a command knows no server's address or token. The
server that has the notebook's kernel answers in the notebook's `SavingState`.
"""

import contextlib
import os
import time

from .. import paths
from . import layout

# An older request is from a command that has ended. This allows for a file server's clock.
_LIFETIME_SECONDS = 120.0


def add(notebook: str, kernel: str) -> None:
    paths.make_private_folder(_folder())
    with open(_file_of(notebook, kernel), "wb"):
        pass


def are_any_waiting() -> bool:
    """This also deletes the requests that no server has taken."""
    with contextlib.suppress(OSError), os.scandir(_folder()) as entries:
        for entry in entries:
            if time.time() - entry.stat().st_mtime < _LIFETIME_SECONDS:
                return True
            os.unlink(entry.path)
    return False


def take(notebook: str, kernel: str) -> bool:
    """Remove the request for this notebook on this kernel, and say whether there was one."""
    try:
        os.unlink(_file_of(notebook, kernel))
    except OSError:
        return False
    return True


def _folder() -> str:
    return os.path.join(paths.state_home(), "save-requests")


def _file_of(notebook: str, kernel: str) -> str:
    return os.path.join(_folder(), layout.checksum(f"{kernel}\n{notebook}"))
