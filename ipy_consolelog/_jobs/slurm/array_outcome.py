"""Works out how an array ended from how its tasks ended. No I/O."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ..._store.runs.records import Status
from ..runner.protocol import JobEnding, JobLost
from .array import Array


class TaskOutcome(NamedTuple):
    """How one task ended."""

    status: Status
    exit_code: int | None = None  # Negative for a signal.
    cause: str = ""  # What killed the task, if anything did.
    ended: float | None = None
    incomplete: str | None = None  # Why the task's log is incomplete, if it is.


def array_ending(array: Array, outcomes: Mapping[int, TaskOutcome]) -> JobEnding:
    """An array succeeds only if every task does. Raises `JobLost` if the outcome is not known."""
    ended = max((each.ended for each in outcomes.values() if each.ended), default=None)
    statuses = {each.status for each in outcomes.values()}
    if statuses == {Status.SUCCEEDED}:
        return JobEnding(Status.SUCCEEDED, 0, ended=ended)
    message = describe_bad_tasks(array, outcomes)
    if Status.LOST in statuses and Status.FAILED not in statuses:
        raise JobLost(message)
    # A signal is counted as a shell would, 128 + N. That makes the codes comparable, and keeps the
    # array from looking as if a signal had killed it.
    codes = (each.exit_code or 0 for each in outcomes.values())
    worst = max(128 - code if code < 0 else code for code in codes)
    status = Status.FAILED if Status.FAILED in statuses else Status.STOPPED
    return JobEnding(status, worst or None, message, ended=ended)


def describe_bad_tasks(array: Array, outcomes: Mapping[int, TaskOutcome]) -> str:
    """Such as "1 of 5 tasks failed: slurm:12_3 (exit code 7)." Empty if all so far succeeded."""
    sentences = []
    for status, verb in _VERBS.items():
        by_reason = defaultdict(list)
        for task, outcome in sorted(outcomes.items()):
            if outcome.status is status:
                by_reason[_reason(outcome)].append(task)
        if count := sum(map(len, by_reason.values())):
            named = "; ".join(array.name_tasks(tasks) + why for why, tasks in by_reason.items())
            sentences.append(f"{count} of {len(array.tasks)} tasks {verb}: {named}.")
    return " ".join(sentences)


_VERBS = {
    Status.FAILED: "failed",
    Status.STOPPED: "got cancelled",
    Status.LOST: "left no known outcome",
}


def _reason(outcome: TaskOutcome) -> str:
    if outcome.status is not Status.FAILED or not (outcome.cause or outcome.exit_code):
        return ""
    return f" ({outcome.cause or f'exit code {outcome.exit_code}'})"
