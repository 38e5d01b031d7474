"""Chooses the folder of a new log, and builds the `NewLog` that describes it to the recorder."""

import codecs
import os
import sys
from collections.abc import Mapping
from typing import Any

from ..._config import notices
from ..._config.definitions import log_options_from
from ..._os import process
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..events import NewLog
from . import host


def describe_log(shell: Any, settings: Mapping[str, Any], why_no_descriptors: str | None) -> NewLog:
    """`settings` has each setting's value, by its name."""
    name = host.session_name(shell)
    return NewLog(
        id=paths.new_id(),
        path=paths.new_log_path(choose_folder(settings["directory"])),
        runner=host.runner(shell),
        name=name,
        pid=os.getpid(),
        process=process.identify(os.getpid()),
        kernel_id=host.kernel_id(shell),
        start_fields={
            "notebook": host.notebook(shell),
            "script": name if shell is None else None,
            "capture": "streams" if why_no_descriptors else "descriptors",
            "reason": why_no_descriptors,
        },
        options=log_options_from(settings),
        encoding=_descriptor_encoding(),
    )


def working_folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:  # The working folder has been deleted.
        return None


def _descriptor_encoding() -> str:
    """The encoding of the bytes on descriptors 1 and 2, which is taken from `sys.stdout`.

    Under an ASCII locale, any other bytes that children print are most likely UTF-8.
    """
    encoding = codecs.lookup(getattr(sys.stdout, "encoding", None) or "utf-8").name
    return {"ascii": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(encoding, encoding)


def choose_folder(directory: str) -> str:
    """The folder that the user chose or, after a warning, a spare one if that cannot be written."""
    try:
        folder = os.path.abspath(os.path.expanduser(directory))
        problem = why_unwritable(folder)
    except OSError:
        folder, problem = "the working folder", "it has been deleted"
    if problem is None:
        return folder
    spare = paths.spare_log_folder()
    try:
        paths.make_private_folder(spare)
        if why_unwritable(spare) is None:
            notices.warn(
                f"cannot write to {folder} ({problem}), so the log goes to {spare}. "
                "Set IPY_CONSOLELOG_DIRECTORY or ConsoleLog.directory to choose another folder."
            )
            return spare
    except OSError:
        pass
    raise ConsoleLogError(
        f"cannot write to {folder} ({problem}); set IPY_CONSOLELOG_DIRECTORY to a writable folder"
    )


def why_unwritable(folder: str) -> str | None:
    """Why no file can be created in the folder, or None if one can.

    This tries to create one, since `os.access` is wrong for root and on network file systems.
    """
    probe = os.path.join(folder, f".consolelog-{paths.new_id()}")
    try:
        os.makedirs(folder, exist_ok=True)
        os.close(os.open(probe, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        os.unlink(probe)
    except OSError as error:
        return error.strerror or str(error)
    return None
