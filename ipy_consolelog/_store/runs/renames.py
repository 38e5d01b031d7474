"""Tracks where each kernel's notebook is now.

A kernel knows only the path that it was started for. When the server hears of a rename, it writes
the new path into a tiny rename file for each kernel concerned, so a reader opens one file at most.
"""

import contextlib
import functools
import json
import os
from collections.abc import Callable

from ..._os.files import retry_on_sharing_violation
from .. import paths
from ..files import read_whole, write_whole
from .records import Record


def notebook_of(record: Record) -> str | None:
    """The real path of a run's notebook. None for a console, a job or a deleted notebook."""
    # A kernel without an id, such as papermill's, only inherited its name from another kernel.
    if not record.kernel_id:
        return None
    return load(record.kernel_id, _real_first_path(record, os.path.realpath))


def notebook_finder() -> Callable[[Record], str | None]:
    """A faster `notebook_of`, for one pass over many records.

    It caches what it sees on disk, since most records share a notebook and few have been renamed.
    """
    realpath = functools.cache(os.path.realpath)
    rename_files: set[str] = set()
    with contextlib.suppress(OSError):
        rename_files.update(os.listdir(paths.notebooks_folder()))

    def find(record: Record) -> str | None:
        if not record.kernel_id:
            return None
        path = _real_first_path(record, realpath)
        is_renamed = _rename_file_name(record.kernel_id) in rename_files
        return load(record.kernel_id, path) if is_renamed else path

    return find


def _real_first_path(record: Record, realpath: Callable[[str], str]) -> str | None:
    """`first_path` with its links resolved. A guessed path counts only if it exists."""
    path = first_path(record)
    return realpath(path) if path and (path == record.name or os.path.exists(path)) else None


def first_path(record: Record) -> str | None:
    """The path of the notebook that a kernel was started for. A guess if its name is relative."""
    if not record.name.endswith(".ipynb"):
        return None
    if os.path.isabs(record.name):
        return record.name
    # The name is relative to the root of some server, which the record does not give. But by
    # default a kernel starts in its notebook's folder, and writes its log there.
    beside_log = os.path.join(os.path.dirname(record.path), os.path.basename(record.name))
    return beside_log if beside_log.endswith(os.sep + record.name) else None


def load(kernel_id: str, default: str | None) -> str | None:
    """The path in a kernel's rename file, or `default` if it has no such file."""
    with contextlib.suppress(OSError, ValueError):
        if isinstance(path := json.loads(read_whole(_rename_file(kernel_id))), str | None):
            return path
    return default


def save(kernel_id: str, path: str | None) -> None:
    """Note a notebook's new path. None means deleted, so a new one at that path is unrelated."""
    paths.make_private_folder(paths.notebooks_folder())
    write_whole(_rename_file(kernel_id), json.dumps(path).encode())


def has(kernel_id: str) -> bool:
    """Whether the kernel has a rename file."""
    return os.path.exists(_rename_file(kernel_id))


def delete(kernel_id: str) -> None:
    with contextlib.suppress(OSError):
        retry_on_sharing_violation(os.unlink, _rename_file(kernel_id))


def _rename_file(kernel_id: str) -> str:
    return os.path.join(paths.notebooks_folder(), _rename_file_name(kernel_id))


def _rename_file_name(kernel_id: str) -> str:
    return f"{kernel_id.replace(os.sep, '_')}.kernel"
