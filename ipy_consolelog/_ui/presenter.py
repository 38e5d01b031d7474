"""Puts a run's state into words, for the command line, the magic, saved outputs and the page.

Each of those only lays out what this module gives it, so a new fact about a run is added here and
nowhere else. The command line and saved outputs show the status as it is stored (`SUCCEEDED`),
because scripts and the API use that spelling. The page shows a label (`Ended`) and an icon.

The page gets its words in the private keys `_state` and `_sentence` of the JSON that it fetches.
It adds only what the server cannot know: that contact is lost, and times in the reader's zone.
Those words never change with the clock alone, because a widget sends each change, and a kernel that
keeps sending is never culled. So a `Fact` carries its time as a number.

The words are plain text and may quote the user's text, so whoever shows them must escape them.
"""

import signal
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, get_args

from .._jobs import backends
from .._jobs.notes import IS_BEHIND
from .._store.queries.queued_cells import count_queued_cells
from .._store.runs.activity import Activity, activity_of, is_idle, latest_batch, runs_cells
from .._store.runs.completeness import why_incomplete
from .._store.runs.durations import format_span
from .._store.runs.failures import has_failed_cell
from .._store.runs.info import is_only_listed
from .._store.runs.progress import progress_of
from .._store.runs.records import RECORDING_STOPPED, Record, Status
from .._store.runs.titles import name_cell, script_name
from .._store.terminal.progress_bars import share_done, without_drawing

Look = Literal[
    "pending", "running", "input", "idle", "ok", "warning", "failed", "stopped", "unknown"
]
"""The name of an icon and its colour in the page."""

_QUIET_SECONDS = 10  # A shorter silence is not mentioned.

Group = Literal["working", "pending", "idle", "finished"]
"""The parts of a list of runs, in their order."""

_ACTIVITY_LABELS: dict[str, tuple[str, Look]] = {
    "busy": ("Busy", "running"),
    "input": ("Waiting for input", "input"),
    "idle": ("Idle", "idle"),
}


class Remark(NamedTuple):
    """Something about a run that its status does not tell, such as why it failed."""

    topic: Literal["message", "error", "last line", "incomplete"]
    look: Look
    text: str


class Fact(NamedTuple):
    """A few words on what an unfinished run is doing, such as "quiet for", and maybe a time."""

    topic: Literal["cell", "input", "queue", "quiet", "idle", "batch"]
    text: str
    since: float | None = None  # The time that has passed since this follows the text.
    min_seconds: float = 0  # The fact is left out until that much has passed.
    at: float | None = None  # This time of day follows the text.


class TableRow(NamedTuple):
    """The words for one run in the table that `list` prints."""

    status: str
    took: str
    waits_for: str  # This goes before the name.
    story: list[str]  # What the run is doing, or why it failed.


class Count(NamedTuple):
    """How many jobs of a table are in one state, such as "2 running"."""

    look: Look
    text: str


_COUNTED_STATUSES: dict[Status, Look] = {
    Status.FAILED: "failed",
    Status.LOST: "unknown",
    Status.RUNNING: "running",
    Status.PENDING: "pending",
    Status.STOPPED: "stopped",
    Status.SUCCEEDED: "ok",
}


# What several views share.


def tally(jobs: Iterable[Record], missing: int, unfollowed: int) -> list[Count]:
    """Count a table's jobs by state, with failures first. The last two kinds have no record."""
    statuses = Counter(job.status for job in jobs)
    counts = [(statuses[each], each.lower(), look) for each, look in _COUNTED_STATUSES.items()]
    counts += [(unfollowed, "not yet followed", "pending"), (missing, "not found", "unknown")]
    return [Count(look, f"{number:,} {words}") for number, words, look in counts if number]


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
    if _has_ended_in_a_cell(record):
        remarks.append(Remark("error", "warning", "ended while a cell was running"))
    if record.death:
        remarks.append(Remark("error", "failed", ", ".join(_death_facts(record.death))))
    if error:
        remarks.append(Remark("error", "failed", error))
    elif line := _last_line_of_failure(record):
        remarks.append(Remark("last line", "failed", f"last line: {without_drawing(line)}"))
    elif record.status is Status.FAILED and record.type == "job" and not record.death:
        remarks.append(Remark("error", "failed", record.message))
    return [remark for remark in remarks if remark.text]


def _has_ended_in_a_cell(record: Record) -> bool:
    """A kernel that is shut down counts as having succeeded, even if that cut its work short."""
    batch = latest_batch(record)
    return record.status is Status.SUCCEEDED and batch is not None and batch.outcome == "cut short"


def _last_line_of_failure(record: Record) -> str | None:
    """A failure with no exception, such as `sys.exit("no key")`, has its reason in this line."""
    return record.last_line if record.status is Status.FAILED and not record.error else None


def group_of(record: Record) -> Group:
    if record.finished:
        return "finished"
    if record.status is Status.PENDING:
        return "pending"
    return "idle" if is_idle(record) else "working"


def in_list_order(records: Iterable[Record]) -> list[Record]:
    """Put work in progress first. Within each group, the runs keep their order."""
    order = get_args(Group)
    return sorted(records, key=lambda record: order.index(group_of(record)))


def _facts(record: Record) -> list[Fact]:
    """Say what a running run is doing."""
    if record.status is not Status.RUNNING or is_only_listed(record):
        return []
    activity = activity_of(record)
    if is_idle(record):
        return _idle_facts(record, activity)
    facts = []
    if record.cell and (cell := _running_cell(record)):
        # The start of the cell that turned recording on is unknown.
        started = None if "joined" in record.cell else record.cell.get("started")
        facts.append(Fact("cell", f"{cell} for", started) if started else Fact("cell", cell))
        if queued := count_queued_cells(record):
            facts.append(Fact("queue", f"{queued} queued"))
    if activity and activity.state == "input":
        facts.append(Fact("input", "unanswered for", activity.since))
    elif not record.backend.get(IS_BEHIND):  # Until a log is copied, its silence means nothing.
        cell_started = record.cell and record.cell.get("started")
        if since := max(record.last_output or 0, cell_started or 0, record.began or 0):
            text = "quiet for" if record.last_output else "no output for"
            facts.append(Fact("quiet", text, since, _QUIET_SECONDS))
    return facts


def _idle_facts(record: Record, activity: Activity | None) -> list[Fact]:
    """Say since when a kernel or shell is idle, and how its last cells ended."""
    if activity is None or activity.since is None:  # An earlier release has recorded it.
        return [Fact("idle", "no cell is running, since an unknown time")]
    idle = Fact("idle", "idle since", at=activity.since)
    if (batch := latest_batch(record)) is None:
        return [idle, Fact("batch", "no cell has run")]
    cells = "1 cell" if batch.cells == 1 else f"{batch.cells:,} cells"
    took = _format_run_time(activity.since - batch.started)
    if batch.outcome == "interrupted":
        text = f"{cells} interrupted after {took}"
    elif not batch.failed_cells:
        text = f"{cells} succeeded in {took}"
    elif batch.outcome == "error" and batch.failed_cells == 1:  # A remark gives the exception.
        text = f"{cells} ran for {took}"
    else:
        text = f"{cells} ran for {took}, and {batch.failed_cells:,} failed"
    return [idle, Fact("batch", text)]


def _row_progress(record: Record) -> str:
    """An idle kernel's last line is left out of its row, since it is no progress."""
    return "" if is_idle(record) else progress_of(record) or ""


def _recorded_by(record: Record) -> str:
    """Say what the log of a kernel that lacks the package may not have. Empty for any other run."""
    if not record.is_recorded_by_server:
        return ""
    return (
        "the Jupyter server, which cannot see what the kernel did not send: its last words and "
        "stack at a crash, and anything after the server's own end"
    )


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
    status = activity.state.upper() if (activity := activity_of(record)) else str(record.status)
    if not has_failed_cell(record) or record.status is Status.FAILED:
        return status
    return "CELL FAILED" if record.status is Status.SUCCEEDED else f"{status}, cell failed"


def table_row(record: Record) -> TableRow:
    status, incomplete = short_status(record), why_incomplete(record)
    if record.status is Status.FAILED and (cause := _fatal_signal(record) or record.exit_code):
        status += f" ({cause})"
    if incomplete:
        status += ", incomplete"
    end = record.ended if record.finished else None if is_idle(record) else time.time()
    remarks = _row_remarks(record, incomplete)
    story = [*map(_fact_as_text, _facts(record)), without_drawing(_row_progress(record))]
    story += (each.text for each in remarks if each.topic != "message")
    return TableRow(
        status=status,
        took=format_span(end - record.began, 2) if end and record.began else "-",
        waits_for=next((each.text for each in remarks if each.topic == "message"), ""),
        story=list(filter(None, story)),
    )


def _fact_as_text(fact: Fact) -> str:
    """Put the fact's time into words, as of now. Empty if it is too early to mention it."""
    if fact.at is not None:
        return f"{fact.text} {format_moment(fact.at)}"
    if fact.since is None:
        return fact.text
    seconds = max(0, time.time() - fact.since)
    return f"{fact.text} {format_span(seconds, 2)}" if seconds >= fact.min_seconds else ""


def status_fields(record: Record) -> dict[str, str | None]:
    """Return the first lines of `status`, by their labels. Those that do not apply are empty."""
    exit_code = None if record.exit_code is None else str(record.exit_code)
    if killer := _signal_name(record.exit_code):
        exit_code = f"{exit_code} ({killer})"
    cell_failed = " (its last cell failed)" if has_failed_cell(record) else ""
    facts: dict[str, str] = {fact.topic: _fact_as_text(fact) for fact in _facts(record)}
    return {
        "status": f"{record.status}{cell_failed}",
        "activity": _activity_sentence(record),
        "message": record.message,
        "error": record.error,
        "last line": _last_line_of_failure(record),
        "incomplete": why_incomplete(record),
        "exit code": exit_code,
        "recorded by": _recorded_by(record),
        "running cell": ", ".join(filter(None, map(facts.get, ("cell", "queue")))),
        "last batch": facts.get("batch"),
        "progress": _row_progress(record),
        "output": facts.get("quiet"),
    }


def _activity_sentence(record: Record) -> str | None:
    if record.finished or not runs_cells(record):
        return None
    if (activity := activity_of(record)) is None:
        return "unknown, because an earlier release records this session"
    label = _ACTIVITY_LABELS[activity.state][0].lower()
    return f"{label} since {format_time_and_age(activity.since) or 'an unknown time'}"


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


def saved_story(record: Record) -> list[str]:
    """Return what a saved table says of a job's progress or failure. None of it has a time."""
    remarks = (remark.text for remark in _row_remarks(record, why_incomplete(record)))
    return list(filter(None, (without_drawing(_row_progress(record)), *remarks)))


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
        row_remarks, progress = [], ""
    else:
        label, look = _label_and_look(record, incomplete)
        remarks, row_remarks = _remarks(record, incomplete), _row_remarks(record, incomplete)
        progress = _row_progress(record)
    recorded_by = _recorded_by(record) if record else ""
    return {
        "label": label,
        "look": look,
        "tags": ["Incomplete"] if incomplete else [],
        "group": group_of(record) if record else "working",
        "script": script_name(record) if record else "",
        "doing": [fact._asdict() for fact in _facts(record)] if record else [],
        "progress": without_drawing(progress),
        "share_done": share_done(progress),
        "cause": _failure_cause(record) if record else "",
        "facts": _header_facts(status) + (["recorded by the server"] if recorded_by else []),
        "recorded_by": recorded_by,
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
        case "kernel" if fields.get("state") == "died":
            parts = ["Kernel died", *_death_facts(fields)]
        case "kernel":
            parts = [f"Kernel {fields.get('state')}", fields.get("notebook"), reason]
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
        case Status.RUNNING if activity := activity_of(record):
            label, look = _ACTIVITY_LABELS[activity.state]
            return label, "failed" if look == "idle" and has_failed_cell(record) else look
        case Status.RUNNING if is_idle(record):  # An earlier release records it.
            return "Recording", "idle"
        case Status.RUNNING:
            return "Running", "running"
        case Status.SUCCEEDED if has_failed_cell(record):
            return "Cell failed", "failed"
        case Status.SUCCEEDED if _has_ended_in_a_cell(record):
            return "Ended", "warning"
        case Status.SUCCEEDED:
            return "Succeeded" if is_job else "Ended", "warning" if incomplete else "ok"
        case Status.FAILED:
            return "Failed", "failed"
        case Status.STOPPED:
            return "Stopped", "stopped"
        case Status.LOST:
            return "Lost", "unknown"


def _failure_cause(record: Record) -> str:
    """Return the signal or the exit code of a run that has failed."""
    if record.status is not Status.FAILED:
        return ""
    return _fatal_signal(record) or _exit_phrase(record.exit_code)


def _fatal_signal(record: Record) -> str | None:
    """A crash report names the signal even where the system gives no exit code."""
    return (record.death or {}).get("signal") or _signal_name(record.exit_code)


def _self_explaining(remark: Remark) -> Remark:
    """Add the word "Incomplete", which `list` has in its status column and the page's row lacks."""
    if remark.topic == "incomplete":
        return remark._replace(text=f"Incomplete: {remark.text}")
    return remark


def _header_facts(status: Mapping[str, Any]) -> list[str]:
    """Return the facts beside a run's name. The page adds the times after them."""
    facts = [status["_alias"]] if status["_alias"] else []
    if status["exit_code"] is not None:
        facts.append(_signal_name(status["exit_code"]) or _exit_phrase(status["exit_code"]))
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
    # A reason may end in a guess, such as "; it may have been a forced restart". That goes last.
    reason, _, guess = str(death.get("reason") or "").partition("; ")
    killer = str(death.get("signal") or "")
    facts = [reason, "" if killer in reason else killer]
    if (code := _integer(death.get("exit_code"))) is not None and code >= 0:
        facts.append(_exit_phrase(code))
    if (count := _integer(death.get("cell"))) is not None:
        seconds = _integer(death.get("cell_seconds"))
        after = "" if seconds is None else f", after {format_span(seconds, 2)}"
        facts.append(f"while running {name_cell(count, None)}{after}")
    if (megabytes := _integer(death.get("memory_mb"))) is not None:
        facts.append(f"using {megabytes:,} MB")
    *earlier, last = [fact for fact in facts if fact] or [""]
    return list(filter(None, [*earlier, f"{last}; {guess}" if guess else last]))


# Numbers.


def format_moment(timestamp: float) -> str:
    """Format a time as "Mar 05 09:14", or as a date if it is in another year."""
    moment = time.localtime(timestamp)
    is_this_year = moment.tm_year == time.localtime().tm_year
    return time.strftime("%b %d %H:%M" if is_this_year else "%Y-%m-%d", moment)


def format_time_and_age(timestamp: float | None) -> str | None:
    if timestamp is None:
        return None
    local_time = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(timestamp))
    return f"{local_time} ({format_span(time.time() - timestamp, 2)} ago)"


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
