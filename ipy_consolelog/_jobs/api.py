"""Submits and finds jobs, and picks the backend."""

import contextlib
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

from .._config import notices
from .._config.submitter import Submitter
from .._store.errors import ConsoleLogError
from .._store.runs import liveness
from .._store.runs.records import Record, Status
from . import orphans
from .job import CATCH_UP_SECONDS, Job
from .local import options as local
from .ray import options as ray
from .requests import DOUBT
from .slurm import options as slurm_options
from .submission import PythonSource, StrPath, check_id, complete, make_submission


def submit(
    command: str | Sequence[StrPath],
    *,
    name: str | None = None,
    cwd: StrPath | None = None,
    env: Mapping[str, StrPath] | None = None,
    submission_id: str | None = None,
    slurm: bool | Mapping[str, Any] | None = None,
    address: str | None = None,
    runtime_env: Mapping[str, Any] | None = None,
    metadata: Mapping[str, str] | None = None,
    entrypoint_num_cpus: float | None = None,
    entrypoint_num_gpus: float | None = None,
    entrypoint_memory: int | None = None,
    entrypoint_resources: Mapping[str, float] | None = None,
    entrypoint_label_selector: Mapping[str, str] | None = None,
    token: str | None = None,
    headers: Mapping[str, str] | None = None,
    verify: bool | StrPath | None = None,
) -> Job:
    """Start a job that outlives this process, and record its output.

    A list is run as it is, and a string by the shell. A `name` is shown in the command's place.
    `env` adds to the job's environment.

    With `slurm`, True or a dict of sbatch's long options, it runs on Slurm, and may be a batch
    script. An array is one job, which has the lines of all its tasks and succeeds only if all do.

    With an `address` it runs on that Ray cluster, `cwd` is uploaded as its working
    directory, and the options after `address` mean what they do in Ray.
    """
    submission = make_submission(command, cwd, env, submission_id, name)
    ray_options = {
        "runtime_env": runtime_env,
        "metadata": metadata,
        "entrypoint_num_cpus": entrypoint_num_cpus,
        "entrypoint_num_gpus": entrypoint_num_gpus,
        "entrypoint_memory": entrypoint_memory,
        "entrypoint_resources": entrypoint_resources,
        "entrypoint_label_selector": entrypoint_label_selector,
    }
    is_for_slurm = slurm is not None and slurm is not False
    if address is not None:
        if is_for_slurm:
            raise ConsoleLogError("A job runs on Slurm or at a Ray address. Give only one of them.")
        body = ray.make_body(submission, ray_options)
        job = Job(submission.id, ray.make_options(address, token, headers, verify, body))
    else:
        access = {"token": token, "headers": headers, "verify": None if verify is True else verify}
        for key, value in (ray_options | access).items():
            if value is not None and value != {}:
                raise ConsoleLogError(f"{key} is for Ray jobs. Give an address, or leave it out.")
        submission = complete(submission)
        if is_for_slurm:
            job = Job(submission.id, slurm_options.make_options(slurm))
            submission = slurm_options.leave_allocation(submission, given=env or {})
        else:
            job = Job(submission.id, local.make_options())
    job._launch_runner(submission)
    notes = job._record().backend if is_for_slurm else {}
    if doubt := notes.get(DOUBT):
        notices.warn(doubt)
    if submitter := Submitter.current:
        with contextlib.suppress(ConsoleLogError):  # The job has started, whatever its record does.
            submitter.announce(job.id, job.name)
    return job


def submit_python(source: str, **options: Any) -> Job:
    """Like `submit`, for a Python program given as text."""
    return submit(PythonSource(source), **options)


def get_job(
    id: str,
    address: str | None = None,
    *,
    token: str | None = None,
    headers: Mapping[str, str] | None = None,
    verify: bool | StrPath | None = None,
) -> Job:
    """Find a job that was submitted from here, `slurm:ID`, or any job at a Ray `address`.

    If a cluster's log is no longer being copied, copying starts again. This waits some seconds for
    the copy to catch up, and warns if it has not.
    """
    job = find_job(id, address, token=token, headers=headers, verify=verify)
    if not job._catch_up():
        logging.getLogger("ipy_consolelog").warning(
            "consolelog: The log of %s is still being copied, so it and the status are behind.", id
        )
    return job


def find_job(
    id: str,
    address: str | None = None,
    *,
    token: str | None = None,
    headers: Mapping[str, str] | None = None,
    verify: bool | StrPath | None = None,
    needs_output: bool = True,
) -> Job:
    """As `get_job`, with no wait. A job can be stopped although its output cannot be read."""
    if address is None and isinstance(id, str) and id.startswith("slurm:"):
        from .slurm.finding import find

        return _slurm_job(*find(id, needs_output=needs_output))
    record = liveness.load(check_id(id))
    if address is None and record and record.runner == "slurm":
        return _slurm_job(id, slurm_options.make_options())
    if address is not None or (record and record.runner == "ray"):
        job = Job(id, ray.make_options(address, token, headers, verify, {}))
        if record is not None and record.runner != "ray":
            raise ConsoleLogError(f"{id!r} is not a Ray job. Leave the address out.")
        try:
            if address is not None or job.status() is Status.LOST:
                job._launch_runner()
        except ConsoleLogError:
            # The log outlives the cluster, and the job's message says why it is still LOST.
            if address or token or headers:
                raise
        return job
    if record is None:
        raise ConsoleLogError(
            f"There is no job {id!r}. `jupyter consolelog list` shows the known ones; "
            "for a job on Ray, give the cluster's address, and for one on Slurm, slurm:ID."
        )
    if record.type != "job":
        raise ConsoleLogError(f"{id!r} is a session, not a job. Its log can be read by that id.")
    return Job(id, local.make_options())


def _slurm_job(job_id: str, options: slurm_options.SlurmOptions) -> Job:
    job, record = Job(job_id, options), liveness.load(job_id)
    if record is None or (record.status is Status.LOST and not record.is_orphan):
        job._launch_runner()
    elif record.is_orphan:
        orphans.revive([record])
    return job


def catch_up_orphans(records: list[Record]) -> None:
    orphans.revive(records)
    deadline = time.monotonic() + CATCH_UP_SECONDS
    for record in records:
        with contextlib.suppress(ConsoleLogError):
            job = Job(record.id, slurm_options.make_options())
            job._catch_up(max(0, deadline - time.monotonic()))
