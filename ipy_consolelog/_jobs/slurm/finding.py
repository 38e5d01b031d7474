"""Finds the job that `slurm:ID` names, whoever submitted it."""

import contextlib
import time

from ..._journal.messages import replace
from ..._os import process
from ..._store.errors import ConsoleLogError
from ..._store.runs import records
from ..._store.runs.records import Record
from . import commands, files, names, states
from .accounting import accounted_rows
from .array import Array
from .commands import CommandFailed, JobRow
from .job_state import JobState
from .options import SlurmOptions, make_options
from .output_copier import APPEARING_SECONDS
from .queue import SharedQueue
from .self_report import read_report


def find(name: str, *, needs_output: bool) -> tuple[str, SlurmOptions]:
    """The id that the job has here, and the options for its runner.

    If the job has no record yet, the options carry what the runner needs to make one.
    """
    slurm_id = names.parse(name)
    record = names.record_of(slurm_id)
    if record and not record.finished and record.host == process.hostname():
        return record.id, make_options()
    submitted = names.follow_pointer(slurm_id.partition("_")[0])
    own_job = JobState.of(submitted.backend) if submitted else None
    array = Array.of(submitted.backend) if submitted else None
    try:
        rows = _ask(slurm_id, own_job, has_record=record is not None)
    except CommandFailed:
        if not record:
            raise
        rows = []
    if tasks := [row for row in rows if row.task and row.array_id == slurm_id]:
        if record and array and tasks[0].continues(array.first_task.row):
            return record.id, make_options()
        raise _is_an_array(slurm_id, names.name_tasks(tasks))
    row = next((row for row in rows if slurm_id in (row.id, row.number)), None)
    # The user may have given a task's own number, and not its id.
    record = names.record_of(row.id) if row else record
    if record and (row is None or _is_record_of(record, row)):
        return record.id, make_options()
    listed_at = time.time() if row else 0
    task = slurm_id.partition("_")[2]
    if row is None and own_job and task and read_report(own_job.report, task):
        row = own_job.row.as_submitted(task)  # Slurm has forgotten it, and no recorder saw it.
    if row is None:
        raise _no_such_job(slurm_id, submitted)
    if submitted and own_job and row.task and not record and row.continues(own_job.row):
        job_id = names.task_id(array.id_prefix if array else submitted.id, row.task)
        job = own_job.sibling(row)
    else:
        if needs_output:
            _check_output(row)
        job_id, job = f"slurm-{row.id}", JobState(row)
        # That record is of a job on another cluster, or of an older job with this number.
        if records.load_stored(job_id):
            job_id += f"-{row.submitted}"
    return job_id, replace(make_options(), notes=job.notes() | {"heard": listed_at})


def _ask(slurm_id: str, job: JobState | None, *, has_record: bool) -> list[JobRow]:
    """The rows for that id: from the shared queue, else from `squeue`, else from `sacct`."""
    cluster = job.cluster if job else ""
    rows = SharedQueue(job.row.uid, cluster).recent(slurm_id) if job else []
    rows = rows or commands.rows_in(commands.list_queue(f"--jobs={slurm_id}", cluster))
    if not rows and not has_record:
        with contextlib.suppress(CommandFailed):  # Many clusters have no accounting.
            rows = accounted_rows(slurm_id, cluster)
    return rows


def _is_record_of(record: Record, row: JobRow) -> bool:
    """Whether the record is this job's.

    A job that was requeued after its end gets a new record, since a finished log never changes.
    """
    job = JobState.of(record.backend)
    is_rerun = job and record.has_outcome and int(row.restarts) > int(job.row.restarts)
    return job is not None and row.continues(job.row) and not is_rerun


def _check_output(row: JobRow) -> None:
    """Raise if the job's output cannot be read from this machine."""
    subject = f"slurm:{row.id} is {row.state}"
    if row.is_batch == "0":
        raise ConsoleLogError(f"{subject}, but is not a batch job, so Slurm keeps no output of it.")
    for path in states.files_so_far(row).values():
        try:
            files.open_fresh(path).close()
        except OSError as error:
            if isinstance(error, FileNotFoundError) and _has_just_begun(row):
                continue
            raise ConsoleLogError(
                f"{subject}. {files.why_unreadable(path, error)} If it is elsewhere, give its path "
                "to `logs`; otherwise check its permissions, and that this machine has that disk."
            ) from None


def _has_just_begun(row: JobRow) -> bool:
    started = commands.seconds(row.started) or time.time()
    return not states.is_final(row) and time.time() - started < APPEARING_SECONDS


def _no_such_job(slurm_id: str, first: Record | None) -> ConsoleLogError:
    if first and "_" not in slurm_id and (tasks := names.tasks_of_old_array(first)):
        return _is_an_array(slurm_id, tasks)
    return ConsoleLogError(
        f"Slurm knows no job {slurm_id}. Check the id. It forgets a job some minutes after its "
        f"end, but `logs` still reads its file, by default slurm-{slurm_id}.out."
    )


def _is_an_array(slurm_id: str, tasks: str) -> ConsoleLogError:
    return ConsoleLogError(
        f"slurm:{slurm_id} is an array. Name one of its tasks: {tasks}. "
        f"To stop them all, run `scancel {slurm_id}`."
    )
