"""A record is believed only while its recorder can be shown to live."""

import contextlib
import time
from dataclasses import replace

from ..._os import process
from ..._os.system import CAN_GUARD
from .. import paths
from .records import HEARTBEAT_SECONDS, Record, Status, load_stored

# Wide enough for clock skew between hosts and for NFS's attribute cache.
_SILENT_SECONDS = 120.0


def become_recorder() -> None:
    """Let readers on this host tell, with no clock, whether this process lives."""
    if process.needs_life_lock():
        with contextlib.suppress(OSError):
            paths.make_private_folder(paths.state_home())
        process.hold_life_lock(paths.life_lock_path())


def load(log_id: str) -> Record | None:
    """The record as readers should see it, even if its recorder vanished before the end."""
    record = load_stored(log_id)
    if record is None or record.finished or _is_attended(record):
        return record
    # The recorder may have finished between the read and the check.
    record = load_stored(log_id)
    if record is None or record.finished or _is_attended(record):
        return record
    if record.is_draining:
        return replace(record, is_draining=False)
    from .last_marker import ended_by_its_log  # A recorder seldom needs the reader.

    if (ended := ended_by_its_log(record)) and ended.has_outcome:
        why = f"Its record in {paths.records_folder()} could not be updated, so its log says this."
        return replace(ended, message=f"{ended.message} {why}".strip())
    message = "Its recorder has gone, so the outcome is unknown."
    if record.cpu_limit:
        message += f" It was about to reach the limit of {record.cpu_limit} s of processor time."
        message += " Raise that with `ulimit -t`."
    return replace(record, status=Status.LOST, message=message)


def _is_attended(record: Record) -> bool:
    running = process.is_running(record.recorder)
    if running is None:
        return time.time() - record.heartbeat < _SILENT_SECONDS
    if not running and record.type == "job":
        return bool(process.is_running(record.guard))  # It is starting a new recorder.
    if not running and record.type == "session" and _will_be_restarted(record):
        # It is replaced at once, and the new one sends a heartbeat.
        return time.time() - record.heartbeat < HEARTBEAT_SECONDS + 5
    return running


def _will_be_restarted(record: Record) -> bool:
    restarter = record.guard or record.process  # Older sessions restart it themselves.
    return CAN_GUARD and bool(process.is_running(restarter))
