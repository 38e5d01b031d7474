"""Keeps all sessions' outputs within the room that they share."""

import contextlib
import os

from ...._store import liveness, paths
from ...._store.errors import ConsoleLogError
from ...._store.files import write_whole
from ...._store.outputs import layout

SHARED_BYTES = 2_000_000_000


def make_room(own_id: str, wanted: int, cap: int) -> int:
    """Delete the oldest finished sessions' outputs until `wanted` bytes fit. Returns what does."""
    with os.scandir(paths.outputs_root()) as folders:
        others = [each for each in folders if each.name != own_id and paths.is_id(each.name)]
    sessions = sorted((*_survey(each.path), each.name) for each in others)
    room = max(SHARED_BYTES, cap) - sum(size for _, size, _ in sessions)
    for _, size, log_id in sessions:
        if room < wanted and _is_finished(log_id):
            room += size - _empty(log_id)
    return room


def _survey(folder: str) -> tuple[float, int]:
    """When it was last written, and its size."""
    written, size = 0.0, 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                info = os.stat(os.path.join(parent, name))
                written, size = max(written, info.st_mtime), size + info.st_size
    return written, size


def _is_finished(log_id: str) -> bool:
    try:
        record = liveness.load(log_id)
    except ConsoleLogError:
        return False
    return record is None or record.finished


def _empty(log_id: str) -> int:
    """Leave only an index that says what happened. Returns its size."""
    import shutil  # It loads three compression libraries.

    folder = paths.outputs_folder(log_id)
    reason = (
        f"The outputs of session {log_id} were deleted to make room for newer ones. "
        f"Its text is in `jupyter consolelog logs {log_id}`."
    )
    index = layout.to_line({"type": "header", "format": layout.FORMAT})
    index += layout.to_line({"type": "trouble", "reason": reason})
    with contextlib.suppress(OSError):  # Another recorder may be at it too.
        write_whole(os.path.join(folder, layout.INDEX), index)
        for name in filter(str.isdigit, os.listdir(folder)):
            shutil.rmtree(os.path.join(folder, name), ignore_errors=True)
    return len(index)
