"""Decides how a session ended, claiming no more than the evidence shows. No I/O."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._os.process import crash_of, signal_name
from ..._os.system import HAS_SIGNALS
from ..._store.runs.records import RECORDING_STOPPED, Status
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


@dataclass
class Evidence:
    runner: str
    # "exit", "shutdown" (requested), "orphaned" (its server has gone), "exec", "hung up" (it
    # closed our descriptors), or "reaped" (its command has ended, with the announced code).
    leaving: str | None
    announced_code: int | None
    error: str | None  # The exception that a script did not catch.
    exit_code: int | None  # From the system.
    fault: str | None  # The signal that faulthandler reported just before the end.
    oom_kill: bool
    memory_mb: int | None
    cell: dict[str, Any] | None
    now: float


@dataclass
class SessionEnding:
    status: Status
    keyword: str
    fields: dict[str, object]
    message: str
    exit_code: int | None = None
    error: str | None = None


STOPPED = SessionEnding(Status.STOPPED, "end", {}, RECORDING_STOPPED)


def conclude(evidence: Evidence) -> SessionEnding:
    if evidence.leaving == "reaped":
        evidence = _of_the_command(evidence)
    code = evidence.exit_code
    killer = evidence.fault if code is None else signal_name(-code) if code < 0 else None
    exit_code = None if killer else code
    if evidence.leaving == "shutdown":
        return SessionEnding(Status.SUCCEEDED, "end", {}, "It was shut down or restarted.")
    if evidence.leaving == "orphaned":
        message = f"It stopped{_place(evidence)}, because its server went away."
        return SessionEnding(
            Status.STOPPED, "end", {"reason": "its server went away"}, message, code
        )
    if evidence.leaving and INTERRUPTED in (code, evidence.announced_code):
        return SessionEnding(
            Status.STOPPED, "end", {"signal": "SIGINT"}, "It was interrupted.", code
        )
    # A kernel that is slow to exit is killed by its server, and that is still an exit.
    was_hurried = evidence.leaving == "exit" and evidence.runner == "kernel" and not evidence.fault
    if evidence.leaving and (not (killer or crash_of(code)) or was_hurried):
        return _exit(evidence, evidence.announced_code if exit_code is None else exit_code)
    return _death(evidence, killer, exit_code)


def _of_the_command(evidence: Evidence) -> Evidence:
    if evidence.announced_code == _KILLED_IN_A_SHELL and evidence.oom_kill:
        return replace(evidence, exit_code=-9, memory_mb=None)  # The memory was the shell's.
    return replace(evidence, exit_code=evidence.announced_code)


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
    message = f"It died{_place(evidence)}"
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
    known: dict[str, object] = {key: value for key, value in fields.items() if value is not None}
    return SessionEnding(Status.FAILED, "died", known, f"{message}: {reason}.", evidence.exit_code)


def _place(evidence: Evidence) -> str:
    if not evidence.cell:
        return ""
    from ..._store.runs.titles import name_cell  # The recorder's start does not wait for it.

    cell = name_cell(evidence.cell["n"], evidence.cell.get("first_line"))
    seconds = _cell_seconds(evidence)
    return f" during {cell}" if seconds is None else f" {seconds:g} s into {cell}"


def _cell_seconds(evidence: Evidence) -> float | None:
    """Unknown for the cell that started the recording."""
    cell = evidence.cell
    return round(evidence.now - cell["started"], 1) if cell and "joined" not in cell else None


def _reason(evidence: Evidence, killer: str | None, exit_code: int | None) -> str:
    if crash := crash_of(exit_code):
        return crash
    if exit_code is not None and HAS_SIGNALS:
        return f"it exited with code {exit_code} and no clean-up, as os._exit does"
    if killer in (None, "SIGKILL") and evidence.oom_kill:
        return "out of memory"
    if killer in _REASONS:
        return _REASONS[killer]
    reason = f"killed by {killer}" if killer else "killed or ended abruptly, cause unknown"
    if exit_code is not None:
        reason = f"it was killed or ended abruptly, with code {exit_code}"
    if evidence.runner == "kernel" and killer in (None, "SIGKILL", "SIGTERM"):
        reason += "; it may have been a forced restart"
    return reason
