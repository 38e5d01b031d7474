"""Translates Slurm's states into a job's progress or ending."""

import re

from ..._os import process
from ..._store.runs.records import Status
from ..runner.protocol import JobEnding, JobProgress
from . import files
from .commands import REVOKED, JobRow, seconds
from .self_report import SelfReport

_CAUSES = {
    "TIMEOUT": "it reached its time limit",
    "DEADLINE": "it could not end by its deadline",
    "OUT_OF_MEMORY": "out of memory",
    "NODE_FAIL": "its node failed",
    "BOOT_FAIL": "its node failed to boot",
    "PREEMPTED": "it was preempted",
}
_FINAL = {"COMPLETED", "FAILED", "CANCELLED", *_CAUSES}
MAY_BE_REQUEUED = ("PREEMPTED", "NODE_FAIL")
_WAITING = ("PENDING", "CONFIGURING", "EXPEDITING", "REQUEUE", "RESV_DEL_HOLD", "SPECIAL_EXIT")
_REASONS = {
    "Resources": "free resources",
    "Priority": "jobs with a higher priority",
    "Dependency": "another job",
    "DependencyNeverSatisfied": "a dependency that can never be met",
    "BeginTime": "its start time",
    "JobHeldUser": "its owner to release it",
    "JobHeldAdmin": "an administrator to release it",
    "EXPEDITING": "its rerun, which has the highest priority",
    "JobArrayTaskLimit": "other tasks of its array",
}
_REMARKS = {
    "SUSPENDED": "Slurm has suspended it.",
    "STOPPED": "It has been paused with SIGSTOP.",
    "COMPLETING": "Slurm is ending it.",
    "STAGE_OUT": "Slurm is staging its files out.",
    REVOKED: "Another cluster of the federation has taken it.",
}
# The notice that slurmstepd writes into a job's output when it ends the job. From Slurm 25.05, a
# cancellation says "DUE to SIGNAL Terminated".
_NOTICE = r"ON \S+ (?:CANCELLED AT \S+(?: DUE (?:TO|to) ([^,*]+?))?(?:,.*)?|(FAILED) \(.*\)) \*\*\*"
# The state that each cause in a notice stands for. Any other means that the job was cancelled.
_NOTICES = {
    "TIME LIMIT": "TIMEOUT",
    "PREEMPTION": "PREEMPTED",
    "NODE FAILURE": "NODE_FAIL",
    "TASK FAILURE": "FAILED",
    "FAILED": "FAILED",
}
# Slurm gives this in the signal's place, but it is the low bits of one of its own error numbers.
_CANNOT_OPEN_FILES = 53
_FORGOTTEN = "Slurm no longer says, so this is from the job's own files."


def is_final(row: JobRow) -> bool:
    return row.state in _FINAL


def is_waiting(row: JobRow) -> bool:
    return row.state.startswith(_WAITING)


def has_run(row: JobRow) -> bool:
    has_nodes = row.nodes != "" and not row.nodes.startswith("None ")
    return row.state == REVOKED or (has_nodes and not is_waiting(row))


def could_not_start(row: JobRow) -> bool:
    """Whether the job failed because its node could not open the output files."""
    return row.state == "FAILED" and _exit_code(row.status) == -_CANNOT_OPEN_FILES


def files_so_far(row: JobRow) -> dict[str, str]:
    """The output files of the latest attempt that has begun."""
    attempt = latest_attempt(row)
    return {} if attempt is None else files.resolvable_paths(row._replace(restarts=str(attempt)))


def latest_attempt(row: JobRow) -> int | None:
    """The restart count of the latest attempt that has begun, or None if there is none."""
    if has_run(row) and not could_not_start(row):
        return reruns(row)
    return int(row.restarts) - 1 if row.restarts != "0" else None


def has_left_queue_unstarted(row: JobRow, report: SelfReport | None) -> bool:
    """Whether a job that the controller listed a moment ago, and lists no more, was cancelled.

    The controller keeps no trace of a pending task that is cancelled apart from its array.
    """
    was_pending = bool(row.task) and row.state == "PENDING" and row.restarts == "0"
    changed = files.last_change(files.paths(row).values())
    is_shared = files.is_shared(row, "out", by_tasks=True)
    return was_pending and not report and (is_shared or changed < (seconds(row.submitted) or 1))


def reruns(row: JobRow) -> int:
    """How many attempts after the first have begun.

    Slurm's own count is one ahead from when it starts to end an attempt until the next one begins.
    """
    return max(0, int(row.restarts) - (is_waiting(row) or row.state == "COMPLETING"))


def progress(row: JobRow) -> JobProgress:
    if not is_waiting(row):
        return JobProgress(Status.RUNNING, _REMARKS.get(row.state, ""))
    reason = row.reason if row.state == "PENDING" else row.state
    if reason in ("", "None"):
        return JobProgress(Status.PENDING, "Waiting for Slurm to schedule it.")
    detail = f"{reason}: {row.dependency}" if reason.startswith("Dependency") else reason
    return JobProgress(Status.PENDING, f"Waiting for {_REASONS.get(reason, 'Slurm')} ({detail}).")


def ending(row: JobRow) -> JobEnding:
    code, ended = _exit_code(row.status), seconds(row.ended)
    if row.state == "COMPLETED":
        return JobEnding(Status.SUCCEEDED, 0, ended=ended)
    if row.state == "CANCELLED":
        when = "" if has_run(row) else " before it started"
        why = ", since its dependency failed" if row.reason.startswith("DependencyNever") else ""
        return JobEnding(Status.STOPPED, code or None, f"It was cancelled{when}{why}.", ended=ended)
    if could_not_start(row):
        wanted = " and ".join(files.paths(row).values())
        remedy = f"Check that its node can write {wanted}, and that the folder exists."
        return JobEnding(Status.FAILED, None, f"Slurm could not start it. {remedy}", ended=ended)
    cause = _CAUSES.get(row.state, f"killed by {process.signal_name(-code)}" if code < 0 else "")
    if row.state == "TIMEOUT" and row.limit[:1].isdigit():
        cause += f" of {row.limit}"
    if row.state == "OUT_OF_MEMORY":
        code = 0  # Slurm puts a number of its own in the signal's place.
    return JobEnding(Status.FAILED, code or None, cause=cause, ended=ended)


def ending_in_files(
    row: JobRow, report: SelfReport | None, text: str, changed: float
) -> JobEnding | None:
    """How a job ended that Slurm has forgotten, if its output or its self-report tells.

    `text` is the end of its stderr, and `changed` is when its output files last changed.
    """
    notices = [
        "FAILED" if failed else cause
        for cause, failed in re.findall(rf"\*\*\* JOB {row.number} {_NOTICE}", text)
    ]
    code = report.exit_code if report and report.restarts >= int(row.restarts) else None
    restarts = max(int(row.restarts), report.restarts if report else 0)
    # A file that belongs to a single attempt has none of the notices that ended earlier attempts.
    earlier_attempts = (
        0 if files.has_file_per_attempt(row, "err" if row.err else "out") else restarts
    )
    job = "|".join(filter(None, (row.number, row.sluid)))
    if re.search(rf"oom.kill event.*(?:StepId=|step |SLUID=)(?:{job})\.batch", text):
        state = "OUT_OF_MEMORY"
    elif notices and (notices[-1] not in ("JOB REQUEUE", "PREEMPTION", "NODE FAILURE")):
        state = _NOTICES.get(notices[-1], "CANCELLED")
    elif len(notices) > earlier_attempts:  # The last attempt was cut short, and no other has begun.
        if notices[-1] not in _NOTICES:
            return None
        state = _NOTICES[notices[-1]]
    elif code is not None:
        state = "FAILED" if code else "COMPLETED"
    else:
        return None
    status = f"{max(code or 0, 0)}:{max(-(code or 0), 0)}"
    ended = max(changed, report.written if report else 0)
    from_files = ending(row._replace(state=state, status=status, nodes=row.host or "some"))
    return from_files._replace(message=f"{from_files.message} {_FORGOTTEN}".strip(), ended=ended)


def _exit_code(status: str) -> int:
    """The exit code in a row's `status`. It is negative for a signal, and 0 if Slurm has none."""
    code, colon, signal = (status or "0").partition(":")
    if colon:
        return -int(signal) or int(code)
    raw = int(code)
    if not 0 <= raw < 1 << 16:
        return 0
    signal_number, exit_code = raw & 0x7F, raw >> 8
    return -signal_number or exit_code
