"""Stops a lost job that still runs but can no longer be recorded, and lets its record say so."""

import os
import time
from dataclasses import replace

from ..._os import process
from ..._store.runs import records
from ..._store.runs.completeness import RECORDER_STOPPED
from ..._store.runs.records import Record, Status
from .protocol import Backend

_POLL_SECONDS = 0.05


class LostJobStopper:
    """Stands in for the job's recorder meanwhile, so that whoever waits for the job waits on."""

    def __init__(self, backend: Backend, lost: Record) -> None:
        self._backend = backend
        self._lost = lost
        self._record = replace(
            lost,
            status=Status.RUNNING,
            message="Stopping.",
            ended=None,
            losses=[*lost.losses, RECORDER_STOPPED],
            recorder_pid=os.getpid(),
            recorder=process.identify(os.getpid()),
            heartbeat=time.time(),
        )
        backend.stop()  # First, since a full disk must not keep the job running.
        records.save(self._record)

    def run(self) -> None:
        while self._backend.lingers():
            time.sleep(_POLL_SECONDS)
        if process.is_running(self._lost.process):
            records.save(
                replace(self._lost, message="It has lost its recorder, and would not stop.")
            )
        else:
            records.save(
                replace(self._record, status=Status.STOPPED, message="", ended=time.time())
            )
