"""Puts a run's state into words, for the command line, the magic, saved outputs and the page.

Each of those only lays out what this module gives it, so a new fact about a run is added here and
nowhere else. The command line and saved outputs show the status as it is stored (`SUCCEEDED`),
because scripts and the API use that spelling. The page shows a label (`Ended`) and an icon.

The page gets its words in the private keys `_state` and `_sentence` of the JSON that it fetches.
It adds only what the server cannot know: that contact is lost, and times in the reader's zone.

The words are plain text and may quote the user's text, so whoever shows them must escape them.
"""

import signal
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from .._jobs import backends
from .._store.runs.completeness import why_incomplete
from .._store.runs.failures import has_failed_cell
from .._store.runs.records import RECORDING_STOPPED, Record, Status
from .._store.runs.titles import name_cell

Look = Literal["pending", "running", "ok", "warning", "failed", "stopped", "unknown"]
"""The name of an icon and its colour in the page."""

_SECONDS_IN_UNIT = {"d": 86400, "h": 3600, "m": 60, "s": 1}


class Remark(NamedTuple):
    """Something about a run that its status does not tell, such as why it failed."""

    topic: Literal["message", "error", "incomplete"]
    look: Look
    text: str


class TableRow(NamedTuple):
    """The words for one run in the table that `list` prints."""

    status: str
    remarks: list[Remark]


# What several views share.


def _remarks(record: Record, incomplete: str | None) -> list[Remark]:
    """Return the sentences that go with a run's log, in a live view and in a saved output."""
    message = record.message or (_death_sentence(record.death) if record.death else "")
    error = f"Its last cell failed: {record.error}" if has_failed_cell(record) else record.error
    remarks = []
    if message and record.status is not Status.SUCCEEDED:
        remarks.append(Remark("message", _label_and_look(record, incomplete)[1], message))
    if error:
        remarks.append(Remark("error", "failed", error))
    if incomplete:
        remarks.append(Remark("incomplete", "warning", _incomplete_sentence(incomplete)))
    return remarks


def _row_remarks(record: Record, incomplete: str | None) -> list[Remark]:
    """Return the short remarks for a run's row, in `list` and in the page's list."""
    error = f"last cell failed: {record.error}" if has_failed_cell(record) else record.error
    remarks = []
    if record.message and record.is_damaged:
        remarks.append(Remark("message", "failed", record.message))
    elif record.message and not record.finished:  # For example, what a pending job waits for.
        remarks.append(Remark("message", "pending", record.message))
    if incomplete:
        remarks.append(Remark("incomplete", "unknown", incomplete))
    if error:
        remarks.append(Remark("error", "failed", error))
    return remarks


def _incomplete_sentence(reason: str | None) -> str:
    return f"This log is incomplete. {reason}" if reason else ""


def _running_cell(record: Record) -> str | None:
    """Name the cell that is running. A record from an older release lacks its first line."""
    if record.finished or not record.cell:
        return None
    return name_cell(record.cell.get("n"), record.cell.get("first_line"))


# The command line and the magic.


def short_status(record: Record) -> str:
    """Return the status for a row or a heading. A failed last cell must not look like a success."""
    if not has_failed_cell(record) or record.status is Status.FAILED:
        return str(record.status)
    return "CELL FAILED" if record.status is Status.SUCCEEDED else f"{record.status}, cell failed"


def table_row(record: Record, *, is_wide: bool) -> TableRow:
    """Return the words for a run's row. In a narrow table, SIGKILL is shortened to KILL."""
    status, incomplete = short_status(record), why_incomplete(record)
    if record.status is Status.FAILED and record.exit_code:
        cause = _signal_name(record.exit_code) or str(record.exit_code)
        status += f" ({cause if is_wide else cause.removeprefix('SIG')})"
    if incomplete:
        status += ", incomplete"
    return TableRow(status, _row_remarks(record, incomplete))


def status_fields(record: Record) -> dict[str, str | None]:
    """Return the first lines of `status`, by their labels. Those that do not apply are empty."""
    exit_code = None if record.exit_code is None else str(record.exit_code)
    if killer := _signal_name(record.exit_code):
        exit_code = f"{exit_code} ({killer})"
    cell_failed = " (its last cell failed)" if has_failed_cell(record) else ""
    return {
        "status": f"{record.status}{cell_failed}",
        "message": record.message,
        "error": record.error,
        "incomplete": why_incomplete(record),
        "exit code": exit_code,
        "running cell": _running_cell(record),
    }


def ending(record: Record) -> str:
    """Say how a finished run ended, and what its log lacks."""
    sentences = [_outcome_sentence(record)]
    if has_failed_cell(record):
        sentences.append(f"Its last cell failed with {record.error}")
    sentences.append(backends.remark_on_ending(record))
    sentences.append(_incomplete_sentence(why_incomplete(record)))
    return " ".join(filter(None, sentences))


def notes_after_log(record: Record, *, has_file: bool) -> list[str]:
    """Return what `logs` says after the last line, if the lines alone could mislead."""
    if record.status is Status.LOST:
        return [ending(record)]
    notes = [record.message] if record.message and not record.finished else []
    if incomplete := why_incomplete(record):
        notes.append(_incomplete_sentence(incomplete))
    elif record.finished and not has_file:
        notes.append(f"There is no file {record.path}: nothing was printed.")
    return notes


def previous_kernel_died(record: Record) -> str:
    """Tell a notebook's new kernel how the one before it died."""
    return f"This notebook's previous kernel died. {record.message} Its log is {record.path}"


def _outcome_sentence(record: Record) -> str:
    subject = f"{record.type.capitalize()} {record.id}"
    took = ""
    if record.began is not None and record.ended:
        took = f" after {_format_run_time(record.ended - record.began)}"
    if record.status is Status.SUCCEEDED:
        return f"{subject} {'succeeded' if record.type == 'job' else 'ended'}{took}."
    if record.status is Status.LOST:
        return f"{subject} is LOST. {record.message}"
    if record.status is Status.STOPPED and record.message == RECORDING_STOPPED:
        return f"Recording of session {record.id} was stopped{took}."
    if record.status is Status.STOPPED:
        return f"{subject} was stopped{took}. {record.message}".strip()
    if killer := _signal_name(record.exit_code):
        reason = "" if killer in record.message else record.message
        return f"{subject} was killed by {killer}{took}. {reason}".strip()
    code = "" if record.exit_code is None else f" with exit code {record.exit_code}"
    return f"{subject} failed{code}{took}. {record.message}".strip()


# Saved outputs.


def saved_heading(record: Record, name: str) -> str:
    """Return the first line of a saved view, such as "Job k3f9 (train): FAILED, exit code 1".

    Keep this wording: `view/saved.py` recognises by it the outcomes that notebooks have saved.
    """
    in_brackets = f" ({name})" if name else ""
    code = "" if record.exit_code is None else f", exit code {record.exit_code}"
    return f"{record.type.capitalize()} {record.id}{in_brackets}: {record.status}{code}"


def saved_remarks(record: Record) -> list[str]:
    """Return the sentences under a saved view's heading. A live view shows the same ones."""
    return [remark.text for remark in _remarks(record, why_incomplete(record))]


# The page.


def page_state(record: Record | None, status: Mapping[str, Any]) -> dict[str, Any]:
    """Return the page's words for a run: the `RunState` of static/shared/protocol.js.

    `status` is the public JSON of the same run, whose `incomplete` has already cost a look at the
    disk. `record` is None for another program's file.
    """
    incomplete = status["incomplete"]
    if record is None:
        label, look = "File", "pending"
        remarks = [Remark("message", "pending", status["message"])] if status["message"] else []
        row_remarks = []
    else:
        label, look = _label_and_look(record, incomplete)
        remarks, row_remarks = _remarks(record, incomplete), _row_remarks(record, incomplete)
    return {
        "label": label,
        "look": look,
        "tags": ["Incomplete"] if incomplete else [],
        "facts": _header_facts(status),
        "remarks": [remark._asdict() for remark in remarks],
        "row_remarks": [_self_explaining(remark)._asdict() for remark in row_remarks],
        "running_cell": name_cell(status["cell"].get("n"), None) if status["cell"] else None,
        "no_lines": _no_lines_sentence(status),
    }


def marker_sentence(keyword: str, fields: Mapping[str, str]) -> str | None:
    """Put a log's marker line into words. Return None for a marker that is shown as it is."""
    reason = fields.get("reason")
    match keyword:
        case "cell":
            return name_cell(_integer(fields.get("n")), None)
        case "start":
            pid = fields.get("pid")
            parts = ["Log started", fields.get("host"), pid and f"pid {pid}"]
        case "gap":
            parts = [_gap_phrase(_integer(fields.get("lost_lines"))), reason]
        case "end":
            parts = ["Log ended", reason, _exit_phrase(_integer(fields.get("exit_code")))]
        case "requeued":
            parts = ["Requeued", reason]
        case "resumed":
            parts = ["Copying resumed", reason]
        case "died":
            parts = ["Died", *_death_facts(fields)]
        case _:
            return None
    return " · ".join(filter(None, parts))


def _label_and_look(record: Record, incomplete: str | None) -> tuple[str, Look]:
    is_job = record.type == "job"
    if record.death:
        return "Died", "failed"
    match record.status:
        case Status.PENDING:
            return "Pending", "pending"
        case Status.RUNNING:
            return "Running" if is_job else "Recording", "running"
        case Status.SUCCEEDED if has_failed_cell(record):
            return "Cell failed", "failed"
        case Status.SUCCEEDED:
            return "Succeeded" if is_job else "Ended", "warning" if incomplete else "ok"
        case Status.FAILED:
            return "Failed", "failed"
        case Status.STOPPED:
            return "Stopped", "stopped"
        case Status.LOST:
            return "Lost", "unknown"


def _self_explaining(remark: Remark) -> Remark:
    """Add the word "Incomplete", which `list` has in its status column and the page's row lacks."""
    if remark.topic == "incomplete":
        return remark._replace(text=f"Incomplete: {remark.text}")
    return remark


def _header_facts(status: Mapping[str, Any]) -> list[str]:
    """Return the facts beside a run's name. The page adds the times after them."""
    facts = [status["_alias"]] if status["_alias"] else []
    if status["exit_code"] is not None:
        facts.append((status["death"] or {}).get("signal") or _exit_phrase(status["exit_code"]))
    if not status["last_output"] and not status["finished"]:
        facts.append("no output yet")
    return facts


def _no_lines_sentence(status: Mapping[str, Any]) -> str:
    """Return what the page shows in place of an empty log."""
    if status["incomplete"] or status["status"] is Status.LOST:
        return "No lines can be shown."
    return "Nothing was printed." if status["finished"] else "Waiting for output…"


def _gap_phrase(lost_lines: int | None) -> str:
    if lost_lines is None:
        return "Gap in the log"
    if lost_lines == 0:
        return "Logging was delayed, and nothing was lost"
    return f"{lost_lines:,} {'line' if lost_lines == 1 else 'lines'} missing"


def _death_sentence(death: Mapping[str, object]) -> str:
    return f"Died: {', '.join(_death_facts(death))}."


def _death_facts(death: Mapping[str, object]) -> list[str]:
    """Put the fields of a `died` marker into words. A marker has them as text, a record as JSON."""
    reason, killer = str(death.get("reason") or ""), str(death.get("signal") or "")
    facts = [reason, "" if killer in reason else killer]
    if (code := _integer(death.get("exit_code"))) is not None and code >= 0:
        facts.append(_exit_phrase(code))
    if (count := _integer(death.get("cell"))) is not None:
        seconds = _integer(death.get("cell_seconds"))
        after = "" if seconds is None else f", after {format_span(seconds, 2)}"
        facts.append(f"while running {name_cell(count, None)}{after}")
    if (megabytes := _integer(death.get("memory_mb"))) is not None:
        facts.append(f"using {megabytes:,} MB")
    return [fact for fact in facts if fact]


# Numbers.


def format_span(seconds: float, units: int = 1) -> str:
    """Format a length of time as "3h", or with two units as "3h 20m"."""
    rest = max(0, round(seconds))
    parts: list[str] = []
    for unit, length in _SECONDS_IN_UNIT.items():
        number, rest = divmod(rest, length)
        if number or parts or unit == "s":
            parts.append(f"{number}{unit}")
    return " ".join(parts[:units])


def _format_run_time(seconds: float) -> str:
    return f"{max(0, seconds):.1f}s" if seconds < 10 else format_span(seconds, 2)


def _exit_phrase(code: int | None) -> str:
    if code is None:
        return ""
    return f"signal {-code}" if code < 0 else f"exit code {code}"


def _signal_name(exit_code: int | None) -> str | None:
    """Name the signal that a negative exit code stands for."""
    try:
        return signal.Signals(-(exit_code or 0)).name
    except ValueError:
        return None


def _integer(field: object) -> int | None:
    """Read a marker's field as a whole number. A damaged or edited log may have any text there."""
    if isinstance(field, int):
        return field
    try:
        text = str(field)
        return int(float(text)) if "." in text else int(text)
    except (ValueError, OverflowError):
        return None
