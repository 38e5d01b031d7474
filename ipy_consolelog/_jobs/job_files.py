"""The small files in a job's folder, beside its log.

Processes signal one another with these files, which reach any host that shares the state folder.
"""

import contextlib
import os

from .._store import paths
from .._store.errors import ConsoleLogError


def write(job_id: str, name: str, data: bytes = b"") -> str:
    """Write a file and return its path. Without `data`, an existing file is left unchanged."""
    path = os.path.join(paths.job_folder(job_id), name)
    try:
        paths.make_private_folder(os.path.dirname(path))
        flags = os.O_WRONLY | os.O_CREAT | (os.O_TRUNC if data else 0)
        with open(os.open(path, flags, 0o600), "wb") as file:
            file.write(data)
    except OSError as error:
        raise unwritable_state(error) from None
    return path


def exists(job_id: str, name: str) -> bool:
    try:
        # NFS caches that a name was absent, but checks again when the folder is listed.
        return name in os.listdir(paths.job_folder(job_id))
    except OSError:
        return False


def remove(job_id: str, name: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(os.path.join(paths.job_folder(job_id), name))


def unwritable_state(error: OSError) -> ConsoleLogError:
    """The error to show a user whose state folder cannot be written."""
    return ConsoleLogError(
        f"Cannot write to {paths.state_home()} ({error.strerror or error}). "
        "Fix that, or set IPY_CONSOLELOG_HOME to a writable folder."
    )
