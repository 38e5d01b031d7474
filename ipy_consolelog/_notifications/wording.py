"""Puts an occasion into words. No I/O.

A topic may be public. So a notification has only the base name of the notebook or script, the run's
id, the outcome, the duration, and an exception's type or a signal. It never has output, an
exception's message, an argument or a path.
"""

import itertools
import re

from .._journal.messages import Message
from .._os.process import signal_name
from .._store.runs.activity import Batch, latest_batch
from .._store.runs.durations import format_span
from .._store.runs.records import BATCH_PAUSE_SECONDS, RECORDING_STOPPED, Record, Status
from .occasions import Occasion

_MAX_NAME_LENGTH = 80
# These programs run a script or notebook that is among their arguments.
_LAUNCHER = re.compile(
    r"(?:i?python|pypy)[\d.]*w?|py|(?:ba|da|z)?sh|Rscript|julia|node|perl|ruby|papermill|jupyter"
    r"|torchrun|accelerate|deepspeed|srun|mpirun|mpiexec|uv|poetry|pixi|conda|env|nice|nohup|time"
)
_SUBCOMMANDS = ("run", "launch", "execute")
_SCRIPT = re.compile(r"[^\s=]+\.(?:py|ipy|ipynb|sh|bash|[Rr]|jl|m?js|pl|rb)")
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
        name = _last_part(notebook or record.name)
    return "".join(filter(str.isprintable, name))[:_MAX_NAME_LENGTH]


def script_of(command: list[str]) -> str:
    """The base name of the script that a command runs, or else that of its program."""
    program = _last_part(command[0])
    if not _is_launcher(program):
        return program
    if program.endswith("sh") and command[1:2] == ["-c"]:
        # In a line such as `cd src && GPU=1 python train.py`, the first launcher has the script.
        for part in re.split(r"[;&|(\n]", "".join(command[2:3])):
            words = list(itertools.dropwhile(lambda word: "=" in word, part.split()))
            if words and (_is_launcher(words[0]) or _SCRIPT.fullmatch(words[0])):
                return script_of(words)
        return program
    for previous, word in itertools.pairwise(command):
        if word in ("-c", "-m"):
            break
        if _SCRIPT.fullmatch(name := _last_part(word)) and not word.startswith("-"):
            return name
        is_option = word.startswith("-") or previous.startswith("-") or "=" in word
        if _is_launcher(word):
            program = name
        elif not is_option and word not in _SUBCOMMANDS:
            break  # This is another program, and the rest are its arguments.
    return program


def _is_launcher(word: str) -> bool:
    return _LAUNCHER.fullmatch(_last_part(word).removesuffix(".exe")) is not None


def _last_part(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]
