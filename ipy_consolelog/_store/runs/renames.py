"""Where the notebook of each log is now.

A kernel knows only the path that it was started for. When the server hears of a rename, it writes
the new path into one tiny file for each kernel concerned, so a reader looks at one file at most.
"""

import contextlib
import functools
import json
import os
from collections.abc import Callable

from ..._os.sharing import retry_on_sharing_violation
from .. import paths
from ..files import read_whole, write_whole
from .records import Record


def notebook_of(record: Record) -> str | None:
    """Its real path. None for a console, a job, or a notebook that has been deleted."""
    # A kernel without an id, such as papermill's, has inherited its name from another's.
    if not record.kernel_id:
        return None
    return load(record.kernel_id, _unless_renamed(record, os.path.realpath))


def finder() -> Callable[[Record], str | None]:
    """`notebook_of` for one pass over many records: most share a notebook, and few have moved."""
    resolve = functools.cache(os.path.realpath)
    files: set[str] = set()
    with contextlib.suppress(OSError):
        files.update(os.listdir(paths.notebooks_folder()))

    def find(record: Record) -> str | None:
        if not record.kernel_id:
            return None
        path = _unless_renamed(record, resolve)
        return load(record.kernel_id, path) if _file_name(record.kernel_id) in files else path

    return find


def _unless_renamed(record: Record, resolve: Callable[[str], str]) -> str | None:
    path = first_path(record)
    return resolve(path) if path and (path == record.name or os.path.exists(path)) else None


def first_path(record: Record) -> str | None:
    """Of the notebook that a kernel was started for. A guess if its name is relative."""
    if not record.name.endswith(".ipynb"):
        return None
    if os.path.isabs(record.name):
        return record.name
    # It is relative to some server's root. By default a kernel and its log start in its folder.
    beside_log = os.path.join(os.path.dirname(record.path), os.path.basename(record.name))
    return beside_log if beside_log.endswith(os.sep + record.name) else None


def load(kernel_id: str, unless_renamed: str | None) -> str | None:
    with contextlib.suppress(OSError, ValueError):
        if isinstance(path := json.loads(read_whole(_file_of(kernel_id))), str | None):
            return path
    return unless_renamed


def save(kernel_id: str, path: str | None) -> None:
    """None says that its notebook was deleted, so that a new one at that path starts afresh."""
    paths.make_private_folder(paths.notebooks_folder())
    write_whole(_file_of(kernel_id), json.dumps(path).encode())


def has(kernel_id: str) -> bool:
    return os.path.exists(_file_of(kernel_id))


def delete(kernel_id: str) -> None:
    with contextlib.suppress(OSError):
        retry_on_sharing_violation(os.unlink, _file_of(kernel_id))


def _file_of(kernel_id: str) -> str:
    return os.path.join(paths.notebooks_folder(), _file_name(kernel_id))


def _file_name(kernel_id: str) -> str:
    return f"{kernel_id.replace(os.sep, '_')}.kernel"
