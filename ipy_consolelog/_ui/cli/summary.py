"""Sessions and jobs in words, as a table and as JSON."""

from __future__ import annotations

import signal
import time
import unicodedata
from collections.abc import Sequence

from ..._store.errors import ConsoleLogError
from ..._store.lines import format_time
from ..._store.reader import open_reader
from ..._store.status import Record, Status
from .console import one_line

_SPANS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_NARROWEST_NAME = 20


def describe(record: Record) -> dict[str, object]:
    """What `--json` gives: the supported part of a record."""
    return {
        "id": record.id,
        "type": record.type,
        "runner": record.runner,
        "name": record.name,
        "status": record.status,
        "message": record.message,
        "exit_code": record.exit_code,
        "created": _iso(record.created),
        "ended": _iso(record.ended),
        "last_output": _iso(record.last_output),
        "host": record.host,
        "pid": record.pid,
        "path": record.path,
        "size": _size(record),
    }


def details(record: Record) -> str:
    cell = None if record.finished else record.cell
    rows = {
        "status": record.status,
        "message": record.message,
        "exit code": None if record.exit_code is None else _exit_code(record.exit_code),
        "id": record.id,
        "type": f"{record.type} ({record.runner})" if record.runner else record.type,
        "name": record.name,
        "running cell": cell and cell.get("n"),
        "host": record.host,
        "started": _when(record.created),
        "last output": _when(record.last_output),
        "ended": _when(record.ended),
        "log": record.path,
        "size": format_size(_size(record)),
    }
    return "".join(
        f"{label + ':':<14}{one_line(str(value))}\n" for label, value in rows.items() if value
    )


def table(records: Sequence[Record], width: int | None) -> str:
    """One row each. Names come last, and are cut if there is a `width` to keep to."""
    rows = [("ID", "STATE", "TYPE", "AGE", "SIZE", "NAME")]
    for record in records:
        failed = record.status is Status.FAILED and record.exit_code
        why = _signal_name(record.exit_code) or record.exit_code
        state = f"{record.status} ({why})" if failed else str(record.status)
        kind = f"{record.runner} job" if record.type == "job" else record.runner or record.type
        age, size = format_span(time.time() - record.created), format_size(_size(record))
        name = record.name or "-"
        if record.message and not record.finished:
            name = f"[{record.message}] {name}"
        rows.append((record.id, state, kind.strip(), age, size, one_line(name)))
    widths = [max(len(row[column]) for row in rows) for column in range(5)]
    lines = []
    for *cells, name in rows:
        columns = zip(cells, "<<<>>", widths, strict=True)
        head = "".join(f"{cell:{side}{size}}  " for cell, side, size in columns)
        room = None if width is None else max(_NARROWEST_NAME, width - len(head))
        lines.append(f"{head}{_cut(name, room)}\n")
    return "".join(lines)


def ending(record: Record) -> str:
    """One sentence on how a finished job or session ended."""
    subject = f"{record.type.capitalize()} {record.id}"
    took = f" after {_duration(record.ended - record.created)}" if record.ended else ""
    if record.status is Status.SUCCEEDED:
        return f"{subject} {'succeeded' if record.type == 'job' else 'ended'}{took}."
    if record.status is Status.LOST:
        return f"{subject} is LOST. {record.message}"
    if record.status is Status.STOPPED and record.type != "job":
        return f"Recording of session {record.id} was stopped{took}."
    if record.status is Status.STOPPED:
        return f"{subject} was stopped{took}. {record.message}".strip()
    if name := _signal_name(record.exit_code):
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


def _signal_name(code: int | None) -> str | None:
    try:
        return signal.Signals(-(code or 0)).name
    except ValueError:
        return None


def _exit_code(code: int) -> str:
    name = _signal_name(code)
    return f"{code} ({name})" if name else str(code)


def _size(record: Record) -> int:
    try:
        return open_reader(record.path).size()
    except ConsoleLogError:
        return 0  # One unreadable log must not hide the others.


def _iso(seconds: float | None) -> str | None:
    return None if seconds is None else format_time(seconds)


def _when(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    clock = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
    return f"{clock} ({format_span(time.time() - seconds, 2)} ago)"


def _cut(text: str, room: int | None) -> str:
    widths = [2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text[:1000]]
    if room is None or sum(widths) <= room:
        return text
    while sum(widths) > room - 3:
        widths.pop()
    return text[: len(widths)] + "..."
