"""Loads records, and believes that a run is unfinished only while its recorder is alive."""

import contextlib
import time

from ..._os import process
from ..._os.system import CAN_GUARD
from .. import paths
from .records import HEARTBEAT_SECONDS, Record, Status, load_stored

# A recorder on another host counts as dead after this many seconds with no heartbeat. That is long
# enough to allow for clock skew between hosts, and for NFS's attribute cache.
_HEARTBEAT_TIMEOUT = 120.0


def become_recorder() -> None:
    """Let readers on this host tell whether this process is alive, without using heartbeats."""
    if process.needs_life_lock():
        with contextlib.suppress(OSError):
            paths.make_private_folder(paths.state_home())
        process.acquire_life_lock(paths.life_lock_path())


def load(log_id: str) -> Record | None:
    """A run's record, corrected if its recorder died before the end. None if there is none."""
    record = load_stored(log_id)
    if record is None or record.finished or _has_recorder(record):
        return record
    # The recorder may have finished between the read and the check.
    record = load_stored(log_id)
    if record is None or record.finished or _has_recorder(record):
        return record
    if record.is_draining:
        return record.replace(is_draining=False)
    # This import is late because it brings in the log reader, which a recorder seldom needs.
    from .last_marker import with_outcome_from_log

    if (ended := with_outcome_from_log(record)) and ended.has_outcome:
        why = (
            f"Its record in {paths.records_folder()} could not be updated, "
            "so this outcome was read from its log."
        )
        return ended.replace(message=f"{ended.message} {why}".strip())
    message = "Its recorder has gone, so the outcome is unknown."
    if record.runner == "local" and record.began is None:
        message = "Its recorder went while it waited for a slot, so it never started."
    if record.cpu_limit:
        message += f" It was about to reach the limit of {record.cpu_limit} s of processor time."
        message += " Raise that with `ulimit -t`."
    return record.replace(status=Status.LOST, message=message)


def _has_recorder(record: Record) -> bool:
    """Whether the run's recorder is alive, or is about to be restarted."""
    is_running = process.is_running(record.recorder)
    if is_running is None:  # The process cannot be checked from here, as on another host.
        return time.time() - record.heartbeat < _HEARTBEAT_TIMEOUT
    if not is_running and record.type == "job":
        return bool(process.is_running(record.guard))  # A live guard is starting a new recorder.
    if not is_running and record.type == "session" and _will_be_restarted(record):
        # The guard restarts the recorder at once, so a new heartbeat must come soon.
        return time.time() - record.heartbeat < HEARTBEAT_SECONDS + 5
    return is_running


def _will_be_restarted(record: Record) -> bool:
    restarter = record.guard or record.process  # An older session has no guard but itself.
    return CAN_GUARD and bool(process.is_running(restarter))
