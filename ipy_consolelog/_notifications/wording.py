"""Puts an occasion into words. No I/O.

A topic may be public. So a notification has only the base name of the notebook or script, the run's
id, the outcome, the duration, and an exception's type or a signal. It never has output, an
exception's message, an argument or a path.
"""

import re

from .._journal.messages import Message
from .._os.process import signal_name
from .._store.runs.activity import Batch, latest_batch
from .._store.runs.durations import format_span
from .._store.runs.records import BATCH_PAUSE_SECONDS, RECORDING_STOPPED, Record, Status
from .occasions import Occasion
from .script_names import last_part, script_of

_MAX_NAME_LENGTH = 80
# Matches the start of "pkg.errors.Timeout: no answer", and has the class's own name as its group.
_EXCEPTION_TYPE = re.compile(r"(?:[\w<>]+\.)*(\w{1,80})(?::|$)")
_LONG_QUEUE_SECONDS = 60.0


class Notification(Message):
    """What the user is told."""

    title: str
    body: str
    tone: str  # Apprise's type of notification: "success", "failure", "warning" or "info".


def describe(record: Record, occasion: Occasion, notebook: str | None) -> Notification:
    """Such as "train.py failed", and "train.py failed after 2h 5m: KeyError. Job k3f9a2xy." """
    outcome, cause, tone = _outcome(record, occasion)
    title = f"{_base_name(record, notebook)} {outcome}"
    story = f"{title}{_duration(record, occasion)}{f': {cause}' if cause else ''}"
    # Some services show no title, so the body repeats it.
    body = f"{story}. {record.type.capitalize()} {record.id}."
    return Notification(title=title, body=body, tone=tone)


def _outcome(record: Record, occasion: Occasion) -> tuple[str, str, str]:
    """What happened, what caused that, and its tone."""
    if occasion.kind == "input":
        return "is waiting for input", "", "info"
    if occasion.kind == "batch" and (batch := latest_batch(record)):
        # A kernel that dies as its last cell returns has not finished in any way that helps.
        is_followed_by_end = record.ended and record.ended - occasion.time <= BATCH_PAUSE_SECONDS
        if batch.outcome != "cut short" and not (record.death and is_followed_by_end):
            return _batch_outcome(batch)
    return _run_outcome(record)


def _batch_outcome(batch: Batch) -> tuple[str, str, str]:
    if batch.error_type:
        return "failed", batch.error_type[:_MAX_NAME_LENGTH], "failure"
    return ("was interrupted", "", "warning") if batch.failed_cells else ("finished", "", "success")


def _run_outcome(record: Record) -> tuple[str, str, str]:
    if record.death:
        return "died", _cause_of_death(record), "failure"
    if record.status is Status.FAILED:
        exception = _EXCEPTION_TYPE.match(record.error or "")
        code = f"exit code {record.exit_code}" if record.exit_code else None
        return "failed", ", ".join(filter(None, (exception and exception[1], code))), "failure"
    if record.status is Status.LOST:
        return "was lost", "its outcome is unknown", "warning"
    if record.message == RECORDING_STOPPED:
        return "stopped recording", "", "info"
    if record.status is Status.STOPPED:
        return "was stopped", "", "warning"
    # A kernel that is shut down in the middle of a cell has the status SUCCEEDED too.
    return ("was shut down", "", "warning") if record.activity else ("finished", "", "success")


def _cause_of_death(record: Record) -> str:
    """The reason is in this package's own words, and never quotes the program."""
    death, code = record.death or {}, record.exit_code or 0
    reason = str(death.get("reason", ""))
    signal = death.get("signal") or (signal_name(-code) if code < 0 else "")
    return reason if signal in reason else f"{reason} ({signal})"


def _duration(record: Record, occasion: Occasion) -> str:
    if occasion.began is None:
        return ""
    if record.type != "job":
        return f" after {format_span(occasion.time - occasion.began, 2)}"
    if record.began is None:  # The job may never have left its queue.
        return f" {format_span(occasion.time - record.created, 2)} after it was submitted"
    queued = record.began - record.created
    in_queue = f" and {format_span(queued, 2)} in the queue" if queued > _LONG_QUEUE_SECONDS else ""
    return f" after {format_span(occasion.time - record.began, 2)}{in_queue}"


def _base_name(record: Record, notebook: str | None) -> str:
    if record.type == "job" or record.runner == "command":
        # The `name` of such a run is its whole command, or any text that the user chose.
        name = script_of(record.command) if record.command else f"A {record.type}"
    else:
        name = last_part(notebook or record.name)
    return "".join(filter(str.isprintable, name))[:_MAX_NAME_LENGTH]
