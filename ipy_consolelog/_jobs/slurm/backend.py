"""The runner's half of the Slurm backend: submits or finds a job, and picks its follower."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping

from ..._journal.messages import replace
from ..._journal.origin import Origin
from ..._store.runs import liveness
from ..._store.runs.records import Record, Status
from ..notes import SUBMISSION_WARNING
from ..requests import Submission
from ..runner.companions import Deferrable
from ..runner.origin import origin_of
from ..runner.protocol import Backend, JobEnding, JobLost, JobProgress, Marker, OutputChunk
from ..runner.start import run
from . import commands, fingerprints, names, script
from .array import Array, WaitingTasks
from .array_follower import ArrayFollower
from .commands import CommandFailed, JobRow
from .job_follower import IsAnArray, JobFollower
from .job_state import JobState
from .options import SlurmOptions, make_options

# For this long after a submission, the folder's git commit is taken to be the one that the job
# runs.
_FRESH_SUBMISSION_SECONDS = 10.0


def main() -> None:
    run(SlurmOptions, SlurmBackend)


class SlurmBackend(Backend):
    """A job on Slurm, which may be a whole array."""

    name = "slurm"
    can_resume = True

    def __init__(self, job_id: str, options: SlurmOptions) -> None:
        self.notes = {}
        self._id = job_id
        self._options = options
        self._name = ""  # The job's name, if this runner submitted it or its array.
        self._submitted = 0.0
        self._waiting_tasks: WaitingTasks | None = None
        self._task_backends: list[tuple[str, Backend]] = []
        self._follower: JobFollower | ArrayFollower

    def prepare(self, submission: Submission) -> str:
        # The variables are left out, since any rank in them is the submitter's and not the job's.
        self.origin = origin_of(submission).replace(environ={})
        self._name = submission.name
        self.secrets = fingerprints.secrets_of(self.origin.command or [], submission.env)
        return submission.name

    def start(self, submission: Submission) -> None:
        batch, cwd = script.make_sbatch_input(submission, self._options.words), submission.cwd or ""
        report = script.report_path(self._id)
        # The job can run without fingerprints, as it can without its self-report.
        with contextlib.suppress(OSError):
            fingerprints.save(report, self.secrets)
        number, cluster = commands.submit(batch.words, batch.text, cwd, batch.env)
        self._submitted = time.time()
        rows = [JobRow(number, uid=str(os.getuid()), folder=cwd)]
        # The job has been submitted, and the shared queue will list it later.
        with contextlib.suppress(CommandFailed):
            rows = commands.rows_in(commands.list_queue(f"--jobs={number}", cluster)) or rows
        job = JobState(rows[0], cluster, report, batch.appends)
        if job.row.task:
            array = Array.submitted(self._id, job, rows)
            waiting = self._plan_tasks(array, rows, listed_at=self._submitted)
            self._follow(job, ArrayFollower(self._id, array, waiting, is_behind=False))
        else:
            self._follow(job, JobFollower(job, self._submitted, is_behind=False))
        self.notes[SUBMISSION_WARNING] = batch.warning
        names.write_pointer(number, self._id)

    def attach(self, record: Record | None) -> str:
        notes = record.backend if record else self._options.notes
        if not (job := JobState.of(notes)):
            raise JobLost("Its recorder died while submitting it. Look for it with `squeue --me`.")
        if record and (array := Array.of(notes)):
            waiting = self._waiting_tasks or self._plan_unrecorded_tasks(array, record)
            self._follow(job, ArrayFollower(self._id, array, waiting, is_behind=True))
            return record.name
        follower = JobFollower(job, 0 if record else notes["heard"], is_behind=True)
        self._follow(job, follower)
        if record:
            if record.ended and not record.has_outcome:
                follower.check_for_change(since=record.ended)
            return record.name
        names.write_pointer(job.row.id, self._id)
        self.started = commands.seconds(job.row.submitted)
        if not self._name:
            self.origin = Origin(cwd=job.row.folder, is_past=True)
        elif time.time() - self._submitted > _FRESH_SUBMISSION_SECONDS:
            self.origin = self.origin.replace(is_past=True)
        return self._name or job.row.name

    def companions(self) -> Iterator[tuple[str, Backend]]:
        """The other orphans that this runner was given, and the tasks of all its arrays."""
        others = {job_id: SlurmBackend(job_id, make_options()) for job_id in self._options.others}
        tasks = dict(self._task_backends)
        for job_id, other in others.items():
            if (record := liveness.load(job_id)) and (array := Array.of(record.backend)):
                other._plan_unrecorded_tasks(array, record)
                tasks.update(other._task_backends)
        yield from (each for each in others.items() if each[0] not in tasks)
        if isinstance(own := tasks.pop(self._id, None), Deferrable):
            own.note_turn_taken()
        yield from tasks.items()

    def state(self) -> JobProgress | JobEnding:
        state = self._follower.state()
        if isinstance(state, JobEnding) and not self._may_need_another_recorder():
            fingerprints.delete(self._job.report)
        return state

    def read(self, timeout: float, offsets: Mapping[str, int]) -> Iterator[OutputChunk | Marker]:
        try:
            for item in self._follower.read(timeout, offsets):
                if isinstance(item, OutputChunk):
                    self.secrets = self.secrets | self._secret_finder.find(*item)
                yield item
        except IsAnArray as error:  # The next runner reads these notes, and records the tasks.
            self.notes = self.notes | Array.submitted(self._id, self._job, error.rows).notes()
            raise
        self.notes = self.notes | self._follower.notes()

    def pause(self, timeout: float) -> None:
        time.sleep(timeout)
        if isinstance(self._follower, JobFollower):
            self._follower.pause()
            self.notes = self.notes | self._follower.notes()

    def stop(self) -> None:
        self._follower.stop()

    def _may_need_another_recorder(self) -> bool:
        """Whether a task of this array may still get a recorder, and need the fingerprints."""
        if isinstance(self._follower, ArrayFollower):
            return self._follower.has_lost_tasks
        return bool(self._job.row.task)

    def _follow(self, job: JobState, follower: JobFollower | ArrayFollower) -> None:
        self._job, self._follower = job, follower
        self.notes = self.notes | follower.notes()
        is_array = isinstance(follower, ArrayFollower)
        # An array's lines come from its tasks' logs, where they have been masked.
        self._secret_finder = fingerprints.SecretFinder(
            "" if is_array else job.report, self.secrets
        )

    def _plan_unrecorded_tasks(self, array: Array, record: Record) -> WaitingTasks:
        """Take over the tasks of an array whose runner has gone, if they are lost or unrecorded."""
        self._name = record.name
        self.origin = Origin(record.command, record.cwd, record.python, is_past=True)
        rows = []
        for task in [] if record.has_outcome else array.tasks:
            task_record = liveness.load(array.job_id(task))
            if task_record is None or task_record.status is Status.LOST:
                rows.append(array.first_task.row.as_submitted(str(task)))
        return self._plan_tasks(array, rows, listed_at=0)

    def _plan_tasks(self, array: Array, rows: list[JobRow], listed_at: float) -> WaitingTasks:
        """Make a backend for each of these tasks, which `companions` gives to the runner."""
        self._waiting_tasks = WaitingTasks(array, rows, listed_at)
        for task in (int(row.task) for row in rows):
            backend = TaskBackend(array.job_id(task), task, self._waiting_tasks)
            backend.origin, backend.secrets = self.origin, self.secrets
            backend._name, backend._submitted = self._name, self._submitted
            self._task_backends.append((array.job_id(task), backend))
        return self._waiting_tasks


class TaskBackend(SlurmBackend, Deferrable):
    """A task that its array's runner records when its turn comes."""

    def __init__(self, job_id: str, task: int, waiting: WaitingTasks) -> None:
        super().__init__(job_id, make_options())
        self._task, self._waiting = task, waiting

    def attach(self, record: Record | None) -> str:
        job, listed_at = self._waiting.last_seen(self._task)
        self._options = replace(self._options, notes=job.notes() | {"heard": listed_at})
        return super().attach(record)

    def has_ended(self) -> bool:
        return self._waiting.has_ended(self._task)

    def note_turn_taken(self) -> None:
        self._waiting.remove(self._task)
