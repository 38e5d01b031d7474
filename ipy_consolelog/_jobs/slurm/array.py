"""A job array that was submitted from here. The array is a job, and so is each of its tasks."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._store.runs import records
from ..._store.runs.titles import as_ranges
from . import names, states
from .commands import JobRow
from .job_state import JobState
from .queue import SharedQueue
from .self_report import read_report
from .state_watcher import JUST_LISTED_SECONDS

_NOTES_KEY = "array"
_POLL_SECONDS = 0.2


class Array(NamedTuple):
    """What an array's record keeps: which tasks it has, and what ids they get here."""

    first_task: JobState  # The first task as it was submitted. The others differ only in their ids.
    tasks: list[int]
    id_prefix: str

    @classmethod
    def submitted(cls, job_id: str, job: JobState, rows: list[JobRow]) -> "Array":
        """A newly submitted array, from the rows of its tasks."""
        array = cls(job.sibling(rows[0]), [int(row.task) for row in rows], job_id[:100])
        # If an unrelated job already has a task's id, its output and outcome would be taken for the
        # task's. So the tasks get a longer prefix.
        if any(records.load_stored(array.job_id(task)) for task in array.tasks):
            return array._replace(id_prefix=f"{array.id_prefix}-{array.slurm_id}")
        return array

    @classmethod
    def of(cls, notes: Mapping[str, Any]) -> "Array | None":
        """The array that a record's notes describe, or None if they are not an array's."""
        if (kept := notes.get(_NOTES_KEY)) and (first_task := JobState.of(notes)):
            return cls(first_task, names.task_numbers(kept["tasks"]), kept["id_prefix"])
        return None

    @property
    def slurm_id(self) -> str:
        return self.first_task.row.array_id

    def job_id(self, task: int) -> str:
        return names.task_id(self.id_prefix, str(task))

    def name_tasks(self, tasks: list[int]) -> str:
        return names.name_tasks([JobRow(f"{self.slurm_id}_{task}") for task in tasks])

    def notes(self) -> dict[str, Any]:
        kept = {"tasks": ",".join(as_ranges(self.tasks)), "id_prefix": self.id_prefix}
        shown = {"slurm_id": self.slurm_id, "nodes": "", "began": None}
        return self.first_task.notes() | shown | {_NOTES_KEY: kept}


class WaitingTasks:
    """The tasks that await their turn to be recorded, with what Slurm last said of each."""

    def __init__(self, array: Array, rows: list[JobRow], listed_at: float) -> None:
        """`listed_at` is when Slurm listed these rows, or 0 if they are only as submitted."""
        self._first_task = array.first_task
        self._queue = SharedQueue(array.first_task.row.uid, array.first_task.cluster)
        self._last_answer = time.time()
        self._next_poll = 0.0
        self._seen = {int(row.task): (row, listed_at) for row in rows}
        self._waiting = set(self._seen)
        self._forgotten: set[int] = set()

    def __contains__(self, task: int) -> bool:
        return task in self._waiting

    def remove(self, task: int) -> None:
        self._waiting.discard(task)

    def last_seen(self, task: int) -> tuple[JobState, float]:
        """The task's last state, and the time at which that state was true."""
        row, listed_at = self._seen[task]
        return self._first_task.sibling(row), time.time() if states.is_final(row) else listed_at

    def has_ended(self, task: int) -> bool:
        if time.monotonic() >= self._next_poll:
            self._read_new_answer()
            self._next_poll = time.monotonic() + _POLL_SECONDS
        return task in self._forgotten or states.is_final(self._seen[task][0])

    def _read_new_answer(self) -> None:
        """Update every waiting task from the shared queue, if that has a new answer."""
        answer = self._queue.poll()
        if answer.error or answer.asked <= self._last_answer <= time.time():
            return
        self._last_answer = answer.asked
        for task in self._waiting.copy():  # Other threads remove tasks meanwhile.
            old, listed_at = self._seen[task]
            row = answer.rows.get(old.id)
            if row is None or not row.continues(old):
                if states.is_final(old) or task in self._forgotten:
                    continue
                report = read_report(self._first_task.report, old.task)
                was_just_listed = answer.asked - listed_at < JUST_LISTED_SECONDS
                if not (was_just_listed and states.has_left_queue_unstarted(old, report)):
                    self._forgotten.add(task)
                    continue
                row = old._replace(state="CANCELLED", ended=str(int(answer.asked)))
            if row.state != old.state:
                self._queue.expect_change()
            self._seen[task] = (row, answer.asked)
