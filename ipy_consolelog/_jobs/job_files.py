"""The small files beside a job's log. They reach any host that shares the state folder."""

import contextlib
import os

from .._store import paths
from .._store.errors import ConsoleLogError


def write(job_id: str, name: str, data: bytes = b"") -> str:
    """Returns the file's path. Without `data`, one that is there already is left as it is."""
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
        # NFS remembers that a name was absent, but checks again when a folder is opened.
        return name in os.listdir(paths.job_folder(job_id))
    except OSError:
        return False


def remove(job_id: str, name: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(os.path.join(paths.job_folder(job_id), name))


def unwritable_state(error: OSError) -> ConsoleLogError:
    return ConsoleLogError(
        f"Cannot write to {paths.state_home()} ({error.strerror or error}). "
        "Mend that, or set IPY_CONSOLELOG_HOME to a writable folder."
    )
