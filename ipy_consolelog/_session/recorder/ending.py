"""Decides how a session ended, claiming no more than the evidence shows. No I/O."""

from __future__ import annotations

from ..._os.process import signal_name, windows_crash_name
from ..._os.system import HAS_SIGNALS
from ..._store.runs.records import RECORDING_STOPPED, Status
from ..._store.struct import Struct
from ..events import INTERRUPTED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REASONS = {
    "SIGSEGV": "segmentation fault",
    "SIGABRT": "aborted",
    "SIGBUS": "bus error",
    "SIGILL": "illegal instruction",
    "SIGFPE": "arithmetic fault",
    "SIGHUP": "its terminal hung up",
}
_KILLED_IN_A_SHELL = 128 + 9


class Evidence(Struct):
    """All that the recorder knows about a session at the moment that it ends."""

    runner: str
    # How the session said that it was ending, as in `events.Leaving`. None if it said nothing.
    leaving: str | None
    announced_code: int | None  # The exit code that the session gave for itself.
    error: str | None  # The exception that a script did not catch.
    exit_code: int | None  # The exit code that the system gave. A negative one is a signal.
    fault: str | None  # The signal that faulthandler reported just before the end.
    oom_kill: bool  # Whether the system has just killed a process for lack of memory.
    memory_mb: int | None
    cell: dict[str, Any] | None  # The record's running cell.
    now: float


class SessionEnding(Struct):
    """How a session ended, in the forms that its record and its log's last marker need."""

    status: Status
    keyword: str  # The marker: "end" or "died".
    fields: dict[str, object]  # The marker's fields.
    message: str
    exit_code: int | None = None
    error: str | None = None


# The recording was stopped, and the process goes on.
STOPPED = SessionEnding(Status.STOPPED, "end", {}, RECORDING_STOPPED)


def conclude(evidence: Evidence) -> SessionEnding:
    if evidence.leaving in ("reaped", "collected"):
        evidence = _as_its_parent_saw_it(evidence)
    code = evidence.exit_code
    killer = evidence.fault  # The signal that killed the process, if one did.
    if code is not None:
        killer = signal_name(-code) if code < 0 else None
    exit_code = None if killer else code
    if evidence.leaving == "shutdown":
        return SessionEnding(Status.SUCCEEDED, "end", {}, "It was shut down or restarted.")
    if evidence.leaving == "orphaned":
        message = f"It stopped{_describe_running_cell(evidence)}, because its server went away."
        return SessionEnding(
            Status.STOPPED, "end", {"reason": "its server went away"}, message, code
        )
    if evidence.leaving == "unheard":
        reason = "the server that recorded it went away"
        message = f"Its log ends{_describe_running_cell(evidence)}, because {reason}."
        return SessionEnding(Status.STOPPED, "end", {"reason": reason}, message)
    if evidence.leaving == "collected" and (killer or evidence.cell):
        return _death(evidence, killer, exit_code)
    if evidence.leaving and INTERRUPTED in (code, evidence.announced_code):
        return SessionEnding(
            Status.STOPPED, "end", {"signal": "SIGINT"}, "It was interrupted.", code
        )
    # A kernel that is slow to exit is killed by its server, and that is still an exit.
    was_killed_while_exiting = (
        evidence.leaving == "exit" and evidence.runner == "kernel" and not evidence.fault
    )
    if evidence.leaving and (not (killer or windows_crash_name(code)) or was_killed_while_exiting):
        return _exit(evidence, evidence.announced_code if exit_code is None else exit_code)
    return _death(evidence, killer, exit_code)


def _as_its_parent_saw_it(evidence: Evidence) -> Evidence:
    """The evidence with the exit code that a process's parent, `run` or a server, has reported."""
    if evidence.announced_code == _KILLED_IN_A_SHELL and evidence.oom_kill:
        # A shell has reported that its child was killed, so the memory that was measured is only
        # the shell's.
        return evidence.replace(exit_code=-9, memory_mb=None)
    return evidence.replace(exit_code=evidence.announced_code)


def _exit(evidence: Evidence, code: int | None) -> SessionEnding:
    if code is not None:
        status = Status.FAILED if code else Status.SUCCEEDED
        message = f"It exited with code {code}."
        return SessionEnding(status, "end", {"exit_code": code}, message, code, evidence.error)
    if evidence.leaving == "exit" and evidence.runner != "script":
        return SessionEnding(Status.SUCCEEDED, "end", {}, "It exited.")
    return SessionEnding(
        Status.LOST, "end", {}, "It ended, but the system did not give its exit code."
    )


def _death(evidence: Evidence, killer: str | None, exit_code: int | None) -> SessionEnding:
    reason = _reason(evidence, killer, exit_code)
    message = f"It died{_describe_running_cell(evidence)}"
    if evidence.memory_mb:
        message += f", last seen using {evidence.memory_mb:,} MB"
    fields = {
        "cell": evidence.cell and evidence.cell["n"],
        "cell_seconds": _cell_seconds(evidence),
        "memory_mb": evidence.memory_mb,
        "signal": killer,
        "exit_code": exit_code,
        "reason": reason,
    }
    given_fields: dict[str, object] = {
        key: value for key, value in fields.items() if value is not None
    }
    return SessionEnding(
        Status.FAILED, "died", given_fields, f"{message}: {reason}.", evidence.exit_code
    )


def _describe_running_cell(evidence: Evidence) -> str:
    """Where the session was, such as ` 3 s into In [2] "model.fit(data)"`. Empty outside a cell."""
    if not evidence.cell:
        return ""
    from ..._store.runs.titles import name_cell  # The recorder's start does not wait for it.

    cell = name_cell(evidence.cell["n"], evidence.cell.get("first_line"))
    seconds = _cell_seconds(evidence)
    return f" during {cell}" if seconds is None else f" {seconds:g} s into {cell}"


def _cell_seconds(evidence: Evidence) -> float | None:
    """How long the cell has run. That is unknown for the cell that started the recording."""
    cell = evidence.cell
    return round(evidence.now - cell["started"], 1) if cell and "joined" not in cell else None


def _reason(evidence: Evidence, killer: str | None, exit_code: int | None) -> str:
    if crash := windows_crash_name(exit_code):
        return crash
    if exit_code is not None and HAS_SIGNALS:
        how = "" if evidence.leaving == "collected" else " and no clean-up, as os._exit does"
        return f"it exited with code {exit_code}{how}"
    if killer in (None, "SIGKILL") and evidence.oom_kill:
        return "out of memory"
    if killer in _REASONS:
        return _REASONS[killer]
    reason = f"killed by {killer}" if killer else "killed or ended abruptly, cause unknown"
    if exit_code is not None:
        reason = f"it was killed or ended abruptly, with code {exit_code}"
    if evidence.runner == "kernel" and killer in (None, "SIGKILL", "SIGTERM"):
        reason += "; it may have been a forced restart, or a kill by another program or the system"
    return reason
