"""The recorder that a local job's guard starts after the last one was killed."""

import contextlib
import sys

from ..._os import daemons
from ..._store.errors import ConsoleLogError
from ..._store.runs import liveness, records
from ..._store.runs.records import Record
from ..runner.recording import JobRecording
from .backend import LocalBackend
from .handover import JobHandover


def main() -> None:
    """Take the job over. The two command-line arguments are the descriptors of the store."""
    daemons.survive_termination_signals()
    liveness.become_recorder()
    handover = JobHandover.take_over(int(sys.argv[1]), int(sys.argv[2]))
    note, first = handover.note, Record(**handover.note.record)
    record = first
    with contextlib.suppress(ConsoleLogError):  # A damaged record is written afresh.
        record = records.load_stored(first.id) or first
    # The last recorder may have been killed before it stored these.
    record.pid, record.process, record.guard = first.pid, first.process, handover.guard_identity
    backend = LocalBackend(record.id, note.options)
    backend.take_over(first, handover)
    JobRecording(backend, record, note.log_options, set(note.secrets), {}, is_restarted=True).run()
