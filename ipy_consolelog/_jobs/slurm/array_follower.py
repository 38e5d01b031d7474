"""Makes an array's log and state from those of its tasks, which are recorded as jobs themselves.

Each line gets its task's number in front, as in `[3] loss 0.2`. The order of the tasks' lines
cannot be repeated, so a byte offset does not say where to resume. The number of lines that the
array's log has of each task does.
"""

import contextlib
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ..._store.errors import ConsoleLogError
from ..._store.logs.entries import Entry, plain_text
from ..._store.queries.follow import Follower
from ..._store.queries.log import Log
from ..._store.queries.tail import lines_so_far
from ..._store.runs import liveness
from ..._store.runs.completeness import why_incomplete
from ..._store.runs.records import Record, Status
from ..._store.terminal.colors import strip_color
from ..backends import is_orphan
from ..launch import start_runner
from ..notes import IS_BEHIND, STOP_REFUSED
from ..runner.protocol import JobEnding, JobProgress, Marker, OutputChunk
from . import files
from .array import Array, WaitingTasks
from .array_outcome import TaskOutcome, array_ending, describe_bad_tasks
from .cancelling import Canceller
from .options import make_options
from .queue import SharedQueue

_POLL_SECONDS = 0.2
_ANY_TASK = "*"  # The label of lines from a file that all the tasks write to.
_LABELLED_LINE = re.compile(r"\[(\d+|\*)\] ?(.*)")


class TaskReader:
    """Reads one task's log.

    It starts again from the beginning if the task gets a new recorder, which may cut the log.
    """

    def __init__(self, job_id: str) -> None:
        self.record: Record | None = None  # The task's record, as of the last `read`.
        self.outcome: TaskOutcome | None = None  # Set once the log has been read to its end.
        self.is_drained = False
        # The caller counts the lines that it has read here, by `_line_kind`.
        self.lines_read: Counter[str] = Counter()
        self._job_id = job_id
        self._follower: Follower | None = None

    def read(self) -> list[Entry]:
        if self._follower is None or self.record is None:
            self._open()
            return []
        update = self._follower.poll()
        record = update.record
        if record is None or is_orphan(record) or record.recorder != self.record.recorder:
            self._open()
            return []
        self.record, self.is_drained = record, update.page.at_end
        if update.done:
            cause = (record.death or {}).get("reason", "")
            incomplete = why_incomplete(record)
            self.outcome = TaskOutcome(
                record.status, record.exit_code, cause, record.ended, incomplete
            )
        return update.lines

    def _open(self) -> None:
        if (record := liveness.load(self._job_id)) and is_orphan(record):
            _start_recorder(self._job_id)
            record = liveness.load(self._job_id)
        self.record, self.is_drained = record, False
        self.lines_read.clear()
        if record is None or is_orphan(record):
            self.outcome = TaskOutcome(Status.LOST, incomplete="It could not be recorded.")
        else:
            self._follower = Follower(Log(record.path, record.id), inputs=False, merge=True)


class ArrayFollower:
    """Follows a whole array. `SlurmBackend` passes its `state`, `read` and `stop` to this."""

    def __init__(
        self, job_id: str, array: Array, waiting: WaitingTasks, *, is_behind: bool
    ) -> None:
        self._job_id = job_id
        self._array = array
        self._array_notes = array.notes()
        self._waiting = waiting
        self._is_behind = is_behind
        job = array.first_task
        self._queue = SharedQueue(job.row.uid, job.cluster)
        self._canceller = Canceller(array.slurm_id, job.cluster, self._queue.expect_change)
        # These streams go to one file for all tasks. Each task's log then has the whole file, but
        # the array's log needs it only once.
        self._shared_streams = {
            stream
            for stream in ("out", "err")
            if job.appends and files.is_shared(job.row, stream, by_tasks=True)
        }
        self._unread = set(array.tasks)
        self._readers: dict[int, TaskReader] = {}
        self._outcomes: dict[int, TaskOutcome] = {}
        # How many lines the array's log has, by label and `_line_kind`.
        self._lines_written: Counter[tuple[str, str]] = Counter()
        self._next_read: float | None = None
        self._began: float | None = None
        self._bad_tasks = ""
        self._controller_error = ""
        self._ending: JobEnding | None = None

    @property
    def has_lost_tasks(self) -> bool:
        return any(each.status is Status.LOST for each in self._outcomes.values())

    def notes(self) -> dict[str, Any]:
        return self._array_notes | {"began": self._began, STOP_REFUSED: self._canceller.is_refused}

    def state(self) -> JobProgress | JobEnding:
        if self._ending:
            return self._ending
        records = [reader.record for reader in self._readers.values() if reader.record]
        if self._began is not None or any(each.status is Status.RUNNING for each in records):
            status, message = Status.RUNNING, self._bad_tasks
        else:
            caught_up = (each for each in records if not each.backend.get(IS_BEHIND))
            status, message = Status.PENDING, next((each.message for each in caught_up), "")
        trouble = self._canceller.trouble or self._controller_error
        return JobProgress(status, message, trouble, self._is_behind)

    def read(self, timeout: float, offsets: Mapping[str, int]) -> Iterator[OutputChunk | Marker]:
        if self._next_read is None:
            if any(offsets.values()):
                self._count_lines_written()
        elif (wait := self._next_read - time.monotonic()) > 0:
            time.sleep(min(timeout, wait))
            if timeout < wait:
                return
        error = self._queue.poll().error
        self._controller_error = error and f"Slurm does not answer: {error}"
        for task in sorted(task for task in self._unread if task not in self._waiting):
            self._unread.remove(task)
            self._readers[task] = TaskReader(self._array.job_id(task))
        yield from self._read_tasks()
        is_drained = all(reader.is_drained for reader in self._readers.values())
        self._next_read = time.monotonic() + (_POLL_SECONDS if is_drained else 0)
        records = [reader.record for reader in self._readers.values() if reader.record]
        if is_drained and records and not any(each.backend.get(IS_BEHIND) for each in records):
            self._is_behind = False
        if not self._unread and not self._readers:
            self._canceller.has_job_ended = True
            yield from self._gaps()
            self._ending = array_ending(self._array, self._outcomes)

    def stop(self) -> None:
        self._canceller.start()

    def _read_tasks(self) -> Iterator[OutputChunk]:
        has_new_bad_task = False
        for task, reader in list(self._readers.items()):
            yield from self._new_lines(task, reader)
            if reader.record and (began := reader.record.began) is not None:
                self._began = min(began, self._began or began)
            if reader.outcome:
                self._outcomes[task] = reader.outcome
                has_new_bad_task |= reader.outcome.status is not Status.SUCCEEDED
                del self._readers[task]
        if has_new_bad_task:
            self._bad_tasks = f"So far, {describe_bad_tasks(self._array, self._outcomes)}"

    def _new_lines(self, task: int, reader: TaskReader) -> Iterator[OutputChunk]:
        """The task's next lines, less those that the array's log already has."""
        for entry in reader.read():
            stream = "err" if entry.kind == "err" else "out"
            text = plain_text(entry) if entry.kind == "log" else entry.text
            new_lines = []
            for line in text.split("\n"):
                kind = _line_kind(stream, line)
                label = _ANY_TASK if kind in self._shared_streams else str(task)
                reader.lines_read[kind] += 1
                if reader.lines_read[kind] > self._lines_written[label, kind]:
                    self._lines_written[label, kind] += 1
                    new_lines.append(f"[{label}] {line}\n")
            if new_lines:
                yield OutputChunk(stream, "".join(new_lines).encode(errors="replace"))

    def _count_lines_written(self) -> None:
        """After a takeover, count how many lines of each task the array's log already has."""
        record = liveness.load(self._job_id)
        assert record, "A runner records a job only once it has stored the job's record."
        for entries in lines_so_far(Log(record.path, record.id), None, inputs=False, merge=True):
            for entry in entries:
                for line in strip_color(entry.text).split("\n"):
                    if found := _LABELLED_LINE.match(line):
                        self._lines_written[found[1], _line_kind(entry.kind, found[2])] += 1

    def _gaps(self) -> Iterator[Marker]:
        """A gap marker, if the log of any task is incomplete."""
        lacking = {
            task: each.incomplete for task, each in self._outcomes.items() if each.incomplete
        }
        if lacking:
            named, first = self._array.name_tasks(sorted(lacking)), min(lacking)
            yield Marker(
                "gap", f"The log is incomplete for {named}. Task {first}: {lacking[first]}"
            )


def _start_recorder(job_id: str) -> None:
    """Start a runner for a task that was recorded by a separate runner, which has died.

    A task gets a separate runner if someone asks for it before its turn.
    """
    with contextlib.suppress(ConsoleLogError):  # If this fails, the task stays lost.
        start_runner(job_id, make_options())


def _line_kind(stream: str, line: str) -> str:
    """The counter that a line belongs to: its stream, or "marker".

    Markers are counted separately, since a new recorder of the task may write different ones.
    """
    return "marker" if line.startswith("[consolelog: ") else stream
