"""Writes a file so that no reader ever sees part of it, and measures folders."""

import contextlib
import os

from .._os.sharing import retry_on_sharing_violation


def write_whole(path: str, data: bytes, *, exclusive: bool = False, mode: int = 0o600) -> None:
    """With `exclusive`, raise FileExistsError rather than replace one."""
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
        retry_on_sharing_violation(os.link if exclusive else os.replace, draft, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def read_whole(path: str) -> bytes:
    with retry_on_sharing_violation(open, path, "rb") as file:
        data: bytes = file.read()
    return data


def folder_size(folder: str) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):  # The file has just been deleted.
                size += os.path.getsize(os.path.join(parent, name))
    return size
