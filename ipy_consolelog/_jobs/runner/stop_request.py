"""How a recorder learns that someone wants its job stopped."""

import threading
import time

from ..._os import signals
from ..._store import paths
from .. import job_files

_POLL_SECONDS = 0.1


class StopRequest:
    """Polls for the stop file in a job's folder, which any host that shares it can create."""

    def __init__(self, job_id: str) -> None:
        self._id = job_id
        self._next_check = 0.0

    def is_made(self) -> bool:
        if time.monotonic() < self._next_check:
            return False
        self._next_check = time.monotonic() + _POLL_SECONDS
        return job_files.exists(self._id, paths.JOB_STOP_REQUEST)


class LocalStopRequest(StopRequest):
    """A stop request that arrives even while the disk is stalled or full.

    A local job blocks if its recorder does, and no other program can stop it. So a thread looks for
    the file, since a stalled disk may not even list a folder. If the file cannot be created, the
    request comes as a signal.
    """

    def __init__(self, job_id: str) -> None:
        super().__init__(job_id)
        self._is_made = False
        signals.on_notification(self._note_request)
        threading.Thread(target=self._wait_for_file, daemon=True).start()

    def is_made(self) -> bool:
        return self._is_made

    def _note_request(self) -> None:
        self._is_made = True

    def _wait_for_file(self) -> None:
        while not job_files.exists(self._id, paths.JOB_STOP_REQUEST):
            time.sleep(_POLL_SECONDS)
        self._note_request()
