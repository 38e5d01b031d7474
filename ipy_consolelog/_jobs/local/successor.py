"""Carries on a local job after its runner was killed, or when that wakes from hibernation."""

import contextlib
import os
import sys

from ..._journal import messages
from ..._os import daemons, hibernation, process
from ..._store.errors import ConsoleLogError
from ..._store.runs import liveness, records
from ..._store.runs.records import Record
from ..runner.recording import JobRecording
from .backend import LocalBackend
from .handover import JobHandover
from .job_process import read_start_report


def main() -> None:
    """Take the job over. The numbers on the command line are for `JobHandover.take_over`."""
    daemons.survive_termination_signals()
    liveness.become_recorder()
    handover = JobHandover.take_over(*map(int, filter(str.isdecimal, sys.argv[1:])))
    record = Record(**handover.note.record)
    with contextlib.suppress(ConsoleLogError):  # A damaged record is written afresh.
        record = records.load_stored(record.id) or record
    backend = LocalBackend(record.id, handover.note.options)
    if not handover.note.queued:
        _resume(backend, record, handover)
    elif handover.fds and (pid := read_start_report(handover.fds).pid):
        _adopt(backend, record, handover, pid)
    elif not record.finished:
        _wait(backend, record, handover)


def _resume(backend: LocalBackend, record: Record, handover: JobHandover) -> None:
    note, first = handover.note, Record(**handover.note.record)
    # The last recorder may have been killed before it stored these.
    record.pid, record.process, record.guard = first.pid, first.process, handover.guard_identity
    backend.take_over(first, handover)
    JobRecording(backend, record, note.log_options, set(note.secrets), {}, is_restarted=True).run()


def _adopt(backend: LocalBackend, record: Record, handover: JobHandover, pid: int) -> None:
    """Record a queued job whose last runner was killed as it started the job, and read nothing."""
    queued = backend.take_over_queued(record, handover)
    record.pid, record.process = pid, process.identify(pid)
    queued.place.share_slot_with(pid, session=pid)
    handover.replace(
        handover.fds, messages.replace(handover.note, record=vars(record), queued=None)
    )
    backend.take_over(record, handover)
    JobRecording(backend, record, queued.log_options, queued.secrets, {}).run()


def _wait(backend: LocalBackend, record: Record, handover: JobHandover) -> None:
    for fd in handover.fds.values():  # These are left from an attempt that started nothing.
        os.close(fd)
    handover.replace({}, handover.note)
    queued = backend.take_over_queued(record, handover)
    if hibernation.NOTIFIED in sys.argv:
        queued.place.note_stop_request()
    queued.run()
