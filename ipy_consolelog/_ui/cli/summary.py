"""Sessions and jobs in words."""

import signal
import time

from ..._jobs.requests import TASKS
from ..._os.conventions import join_command
from ..._store.runs.completeness import why_incomplete
from ..._store.runs.failures import has_failed_cell
from ..._store.runs.info import cluster_of, size_of, submitting_notebook
from ..._store.runs.records import RECORDING_STOPPED, Record, Status
from ..._store.runs.renames import notebook_of
from .console import one_line

_SPANS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def details(record: Record) -> str:
    cell = None if record.finished else record.cell
    rows = {
        "status": f"{record.status} (its last cell failed)"
        if has_failed_cell(record)
        else record.status,
        "message": record.message,
        "error": record.error,
        "incomplete": why_incomplete(record),
        "exit code": None if record.exit_code is None else _exit_code(record.exit_code),
        "id": record.id,
        "type": f"{record.type} ({record.runner})" if record.runner else record.type,
        "name": notebook_of(record) or record.name,
        "command": record.command and join_command(record.command),
        "folder": record.cwd,
        "python": record.python,
        "git commit": record.git_commit,
        "rank": None if record.rank is None else str(record.rank),
        "submitted by": record.submitted_by,
        "notebook": submitting_notebook(record),
        "running cell": cell and cell.get("n"),
        "host": None if record.type == "job" and record.runner != "local" else record.host,
        "cluster": cluster_of(record),
        "slurm job": record.backend.get("slurm_id"),
        "nodes": record.backend.get("nodes"),
        "submitted": None if record.began == record.created else _when(record.created),
        "started": _when(record.began),
        "last output": _when(record.last_output),
        "ended": _when(record.ended),
        "log": record.path,
        "size": format_size(size_of(record)),
    }
    return "".join(
        f"{label + ':':<14}{one_line(str(value))}\n" for label, value in rows.items() if value
    )


def state_label(record: Record) -> str:
    """The status for a row or a heading, where a failed last cell must not look like a success."""
    if not has_failed_cell(record) or record.status is Status.FAILED:
        return str(record.status)
    return "CELL FAILED" if record.status is Status.SUCCEEDED else f"{record.status}, cell failed"


def ending(record: Record) -> str:
    """How a finished job or session ended, and what its log lacks."""
    tasks = record.backend.get(TASKS)  # An array is submitted under its first task's id.
    array = f"It is only the first task of an array: {tasks}." if tasks else ""
    cell = f"Its last cell failed with {record.error}" if has_failed_cell(record) else ""
    return " ".join(filter(None, (_outcome(record), cell, array, lack(record))))


def lack(record: Record) -> str:
    why = why_incomplete(record)
    return f"This log is incomplete. {why}" if why else ""


def _outcome(record: Record) -> str:
    subject = f"{record.type.capitalize()} {record.id}"
    began, ended = record.began, record.ended
    took = f" after {_duration(ended - began)}" if began is not None and ended else ""
    if record.status is Status.SUCCEEDED:
        return f"{subject} {'succeeded' if record.type == 'job' else 'ended'}{took}."
    if record.status is Status.LOST:
        return f"{subject} is LOST. {record.message}"
    if record.status is Status.STOPPED and record.message == RECORDING_STOPPED:
        return f"Recording of session {record.id} was stopped{took}."
    if record.status is Status.STOPPED:
        return f"{subject} was stopped{took}. {record.message}".strip()
    if name := signal_name(record.exit_code):
        why = "" if name in record.message else record.message
        return f"{subject} was killed by {name}{took}. {why}".strip()
    code = "" if record.exit_code is None else f" with exit code {record.exit_code}"
    return f"{subject} failed{code}{took}. {record.message}".strip()


def exit_code(record: Record) -> int:
    """The job's code as a shell would give it, and never 0 unless the job succeeded."""
    if record.status is Status.SUCCEEDED:
        return 0
    code = record.exit_code or 1
    return (128 - code if code < 0 else code) % 256 or 1


def format_size(size: float) -> str:
    if size < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB", "GB", "TB"):
        size /= 1000
        if size < 999.5 or unit == "TB":
            break
    return f"{size:.{1 if size < 9.95 else 0}f} {unit}"


def format_span(seconds: float, units: int = 1) -> str:
    """Such as "3h", or with two units, "3h 20m"."""
    rest = max(0, round(seconds))
    parts: list[str] = []
    for unit, length in _SPANS.items():
        number, rest = divmod(rest, length)
        if number or parts or unit == "s":
            parts.append(f"{number}{unit}")
    return " ".join(parts[:units])


def _duration(seconds: float) -> str:
    return f"{max(0, seconds):.1f}s" if seconds < 10 else format_span(seconds, 2)


def signal_name(code: int | None) -> str | None:
    try:
        return signal.Signals(-(code or 0)).name
    except ValueError:
        return None


def _exit_code(code: int) -> str:
    name = signal_name(code)
    return f"{code} ({name})" if name else str(code)


def _when(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    clock = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
    return f"{clock} ({format_span(time.time() - seconds, 2)} ago)"
