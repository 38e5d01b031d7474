"""Stops a lost job that still runs but can no longer be recorded, and updates its record."""

import os
import time

from ..._os import process
from ..._store.runs import records
from ..._store.runs.completeness import RECORDER_STOPPED
from ..._store.runs.records import Record, Status
from .protocol import Backend

_POLL_SECONDS = 0.05


class LostJobStopper:
    """Stops a lost job, posing as its recorder meanwhile so that `wait` does not return early."""

    def __init__(self, backend: Backend, lost: Record) -> None:
        self._backend = backend
        self._lost = lost
        self._record = lost.replace(
            status=Status.RUNNING,
            message="Stopping.",
            ended=None,
            losses=[*lost.losses, RECORDER_STOPPED],
            recorder_pid=os.getpid(),
            recorder=process.identify(os.getpid()),
            heartbeat=time.time(),
        )
        backend.stop()  # Stop the job before saving, since a full disk must not keep it running.
        records.save(self._record)

    def run(self) -> None:
        while self._backend.lingers():
            time.sleep(_POLL_SECONDS)
        if process.is_running(self._lost.process):
            records.save(
                self._lost.replace(message="It has lost its recorder, and would not stop.")
            )
        else:
            records.save(self._record.replace(status=Status.STOPPED, message="", ended=time.time()))
