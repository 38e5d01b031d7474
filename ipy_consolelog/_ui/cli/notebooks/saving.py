"""Writes a notebook whole or not at all, and never over anything unexpected."""

import contextlib
import os
import stat

from ...._os.sharing import patiently
from ...._store.errors import ConsoleLogError


def save(path: str, data: bytes, *, replaces: bytes | None = None, mode: int = 0o666) -> None:
    """`replaces` is what the file must still hold, or None if there must be none yet.

    `mode` is for a new file. An old one keeps its own, and a link to it stays a link.
    """
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".consolelog-{os.urandom(4).hex()}.tmp")
    mode = mode if replaces is None else 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if replaces is None:
            open(target, "xb").close()  # Not a hard link, which many shared drives cannot make.
        else:
            _copy_access(target, draft)
            # Opened for writing, since a rename would take no notice of a read-only file.
            with open(target, "r+b") as old:
                if old.read() != replaces:
                    raise ConsoleLogError(
                        f"{path} has changed since it was read, so it was left alone. Try again."
                    )
        patiently(os.replace, draft, target)
    except FileExistsError:
        raise ConsoleLogError(f"{path} exists. Delete it, or name another file with -o.") from None
    except OSError as error:
        raise _unwritable(path, error.strerror) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def present_content(path: str) -> bytes | None:
    """What writing to this path would replace."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise _unwritable(path, "it is a folder" if os.path.isdir(path) else "it is not a file")
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        if not os.path.basename(path):
            raise _unwritable(path, "it is not a file's name") from None
        return None
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


def _copy_access(old: str, new: str) -> None:
    info = os.stat(old)
    for owner in ((-1, info.st_gid), (info.st_uid, -1)):  # Only root may do the second.
        with contextlib.suppress(OSError, AttributeError):
            os.chown(new, *owner)
    with contextlib.suppress(PermissionError):  # Some drives have no modes.
        os.chmod(new, stat.S_IMODE(info.st_mode))


def _unwritable(path: str, why: str | None) -> ConsoleLogError:
    return ConsoleLogError(f"Cannot write {path} ({why}). Name another file with -o.")
