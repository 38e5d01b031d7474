"""Reads and writes small files so that no reader sees one half written, and measures folders."""

import contextlib
import os

from .._os.files import retry_on_sharing_violation


def write_whole(path: str, data: bytes, *, exclusive: bool = False, mode: int = 0o600) -> None:
    """Write a file atomically, through a temporary file beside it.

    With `exclusive`, raise FileExistsError rather than replace an existing file.
    """
    temporary = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
        retry_on_sharing_violation(os.link if exclusive else os.replace, temporary, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


def read_whole(path: str) -> bytes:
    """Read a file that another process may be replacing with `write_whole`."""
    with retry_on_sharing_violation(open, path, "rb") as file:
        data: bytes = file.read()
    return data


def folder_size(folder: str) -> int:
    """The number of bytes in all the files below a folder."""
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):  # The file has just been deleted.
                size += os.path.getsize(os.path.join(parent, name))
    return size
