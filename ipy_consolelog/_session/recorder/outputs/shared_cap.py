"""Measures all sessions' kept outputs, and starts an eviction when they pass their shared cap.

This runs on a thread of its own, so that no output waits for it. A finished session is measured
once, and its size is cached in the state folder.
"""

import contextlib
import json
import os
import threading

from ...._store import paths
from ...._store.errors import ConsoleLogError
from ...._store.files import folder_size, read_whole, write_whole
from ...._store.runs import liveness

SHARED_BYTES = 2_000_000_000
_GROWTH_BETWEEN_CHECKS = 32_000_000
_SESSIONS_BETWEEN_SAVES = 500  # A short session may end before it has measured them all.


class SharedCap:
    """Checks the shared cap at a session's first output, and again as the session grows."""

    def __init__(self) -> None:
        self._next_check_size = 0
        self._thread: threading.Thread | None = None

    def note_size(self, session_bytes: int, session_cap: int) -> None:
        is_checking = self._thread is not None and self._thread.is_alive()
        if session_bytes > self._next_check_size and not is_checking:
            self._next_check_size = session_bytes + _GROWTH_BETWEEN_CHECKS
            cap = max(SHARED_BYTES, session_cap)
            self._thread = threading.Thread(target=enforce, args=(cap,), daemon=True)
            self._thread.start()


def enforce(cap: int) -> None:
    """Delete what may be deleted, until all sessions' outputs take at most `cap` bytes."""
    with contextlib.suppress(OSError):  # The next check tries again.
        finished = _load_sizes()
        running_bytes = _measure_sessions(finished)
        excess = running_bytes + sum(finished.values()) - cap
        if excess > 0:
            from ...._store.outputs.eviction import evict

            # The sizes are measured again, since nothing may be deleted because of a stale cache.
            finished = {log_id: _size_of(log_id) for log_id in finished}
            excess = running_bytes + sum(finished.values()) - cap
            for log_id in evict(finished.keys(), excess):
                finished[log_id] = _size_of(log_id)
            _save_sizes(finished)


def _measure_sessions(finished: dict[str, int]) -> int:
    """Bring the sizes of finished sessions up to date, and return the size of all the others."""
    present = set(filter(paths.is_id, os.listdir(paths.outputs_root())))
    before = dict(finished)
    for deleted in finished.keys() - present:
        del finished[deleted]
    running_bytes = 0
    for count, log_id in enumerate(present - finished.keys(), 1):
        if _has_finished(log_id):
            finished[log_id] = _size_of(log_id)
        else:
            running_bytes += _size_of(log_id)
        if count % _SESSIONS_BETWEEN_SAVES == 0:
            _save_sizes(finished)
    if finished != before:
        _save_sizes(finished)
    return running_bytes


def _has_finished(log_id: str) -> bool:
    try:
        record = liveness.load(log_id)
    except ConsoleLogError:
        return False
    return record is None or record.finished


def _size_of(log_id: str) -> int:
    return folder_size(paths.outputs_folder(log_id))


def _load_sizes() -> dict[str, int]:
    try:
        stored = json.loads(read_whole(paths.output_sizes_path()))
        return {log_id: int(size) for log_id, size in stored.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def _save_sizes(sizes: dict[str, int]) -> None:
    with contextlib.suppress(OSError):  # A full disk must not stop the eviction that would help it.
        write_whole(paths.output_sizes_path(), json.dumps(sizes).encode())
