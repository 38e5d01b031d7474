"""Writes a notebook whole or not at all, and never over anything unexpected.

A file is replaced in one step by a draft that has been given its owner, mode, ACL and extended
attributes. Where no draft can stand in for it, as when it has other hard links, it is rewritten in
place, beside a backup.
"""

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO

from .._os.files import copy_access, group_and_acl, retry_on_sharing_violation
from .._store.errors import ConsoleLogError

_PRIVATE = 0o600


def save(
    path: str, data: bytes, *, replaces: bytes | None = None, copy_of: str | None = None
) -> None:
    """`replaces` is what the file must still hold, or None if there must be none yet.

    A new file admits nobody whom the file `copy_of` does not. A link to an old file stays a link.
    """
    target = os.path.realpath(path)
    try:
        if replaces is None:
            _create(target, data, copy_of)
        else:
            _replace(path, target, data, replaces)
    except FileExistsError:
        raise ConsoleLogError(f"{path} exists. Delete it, or name another file with -o.") from None
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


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


def _create(target: str, data: bytes, copy_of: str | None) -> None:
    mode = os.stat(copy_of).st_mode & 0o666 | _PRIVATE if copy_of else 0o666
    with _draft(target, data, mode) as draft:
        # With an ACL or another group, the same mode would admit other people.
        if copy_of and group_and_acl(draft) != group_and_acl(copy_of):
            with contextlib.suppress(PermissionError):  # Some drives have no modes.
                os.chmod(draft, _PRIVATE)
        open(
            target, "xb"
        ).close()  # A hard link would claim the name too, but few shares have them.
        retry_on_sharing_violation(os.replace, draft, target)


def _replace(path: str, target: str, data: bytes, old_data: bytes) -> None:
    with _draft(target, data, _PRIVATE) as draft:
        can_stand_in = os.stat(target).st_nlink == 1 and copy_access(target, draft)
        # The file is opened for writing, since a rename would take no notice of a read-only one.
        with open(target, "r+b", buffering=0) as file:
            if file.read() != old_data:
                raise ConsoleLogError(
                    f"{path} has changed since it was read, so it was left alone. Try again."
                )
            if not can_stand_in:
                os.unlink(draft)
                _rewrite_in_place(path, file, data, old_data)
                return
        retry_on_sharing_violation(os.replace, draft, target)


def _rewrite_in_place(path: str, file: BinaryIO, data: bytes, old_data: bytes) -> None:
    """The backup stays only if the file is left with neither its old data nor its new."""
    backup = f"{file.name}.{os.urandom(4).hex()}.backup"
    with _draft(backup, old_data, _PRIVATE) as draft:
        os.replace(draft, backup)
    try:
        overwrite(file, data)
    except BaseException:
        try:
            overwrite(file, old_data)
        except OSError as error:
            raise ConsoleLogError(
                f"Cannot write {path} ({error.strerror}), and it may now be damaged. "
                f"Copy {backup} over it to get it back."
            ) from None
        os.unlink(backup)
        raise
    os.unlink(backup)


@contextlib.contextmanager
def _draft(beside: str, data: bytes, mode: int) -> Iterator[str]:
    """A temporary file that holds the data, and is deleted unless it has been renamed."""
    draft = os.path.join(os.path.dirname(beside), f".consolelog-{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb", 0, opener=lambda name, flags: os.open(name, flags, mode)) as file:
            overwrite(file, data)
        yield draft
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def overwrite(file: BinaryIO, data: bytes) -> None:
    """The file must be unbuffered, or a failed write would be tried again as it closes."""
    file.seek(0)
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
    file.truncate()
    os.fsync(file.fileno())


def _unwritable(path: str, why: str | None) -> ConsoleLogError:
    return ConsoleLogError(f"Cannot write {path} ({why}). Name another file with -o.")
