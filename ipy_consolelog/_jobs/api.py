"""The public `submit` and `get_job`, which choose a backend and return a `Job`."""

import contextlib
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

from .._config import notices
from .._config.submitter import Submitter
from .._store.errors import ConsoleLogError
from .._store.queries.viewable import Viewable
from .._store.runs import liveness
from .._store.runs.records import Record
from . import backends, orphans
from .client import Client, ClusterAccess
from .job import CATCH_UP_SECONDS, Job, has_caught_up, wait_for_record
from .launch import start_runner
from .notes import SUBMISSION_WARNING
from .submission import PythonSource, StrPath, check_id, make_submission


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
    keywords = {
        "slurm": slurm,
        "address": address,
        "runtime_env": runtime_env,
        "metadata": metadata,
        "entrypoint_num_cpus": entrypoint_num_cpus,
        "entrypoint_num_gpus": entrypoint_num_gpus,
        "entrypoint_memory": entrypoint_memory,
        "entrypoint_resources": entrypoint_resources,
        "entrypoint_label_selector": entrypoint_label_selector,
        "token": token,
        "headers": headers,
        "verify": verify,
    }
    backend = _choose_backend(keywords)
    submission, options = backend.client.prepare(submission, _own(backend.client, keywords))
    start_runner(submission.id, options, submission)
    job = Job(submission.id, options)
    with contextlib.suppress(ConsoleLogError):  # The job has started, even if its record is gone.
        if backend is not backends.LOCAL:
            _pass_on_warning(job)
        if submitter := Submitter.current:
            submitter.announce(job.id, job.name)
    Viewable._add_to_table(job)
    return job


def _choose_backend(keywords: Mapping[str, Any]) -> backends.BackendEntry:
    """The backend that the keywords of `submit` ask for. Raises if they mix several."""
    chosen = [
        each for each in backends.CLUSTERS if each.client.is_chosen(_own(each.client, keywords))
    ]
    if len(chosen) > 1:
        places = " or ".join(each.client.place for each in chosen)
        raise ConsoleLogError(f"A job runs {places}. Give only one of them.")
    for other in backends.CLUSTERS:
        if other not in chosen:
            other.client.reject_keywords(_own(other.client, keywords))
    return chosen[0] if chosen else backends.LOCAL


def _own(client: Client, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those keywords of `submit` that belong to this client's backend."""
    return {name: keywords[name] for name in client.keywords}


def _pass_on_warning(job: Job) -> None:
    if warning := job._record().backend.get(SUBMISSION_WARNING):
        notices.warn(warning)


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
    """Like `get_job`, but without waiting for the log to be copied.

    Someone who only wants to stop a job passes `needs_output=False`, so that output that cannot be
    read is no error.
    """
    if address is None and isinstance(id, str) and (backend := backends.of_alias(id)):
        return Job(*backend.client.connect_by_alias(id, needs_output=needs_output))
    record = liveness.load(check_id(id))
    if address is not None:
        backend = backends.of_addresses()
    elif record is None:
        advice = " ".join(each.client.how_to_find for each in backends.CLUSTERS)
        raise ConsoleLogError(
            f"There is no job {id!r}. `jupyter consolelog list` shows the ids. {advice}"
        )
    elif record.type != "job":
        raise ConsoleLogError(f"{id!r} is a session, not a job. Its log can be read by that id.")
    else:
        backend = backends.of_record(record)
    access = ClusterAccess(address, token, headers, verify)
    return Job(id, backend.client.reconnect(id, record, access))


def list_cluster_jobs(
    address: str, headers: Mapping[str, str] | None, verify: bool | StrPath | None
) -> list[Record]:
    """Every job on the cluster at that address, newest first, whoever submitted it."""
    access = ClusterAccess(address, headers=headers, verify=verify)
    return backends.of_addresses().client.list_jobs(access)


def catch_up_orphans(records: list[Record]) -> None:
    """Start runners for these orphans, and wait some seconds for their logs to be copied."""
    orphans.revive(records)
    deadline = time.monotonic() + CATCH_UP_SECONDS
    for record in records:
        with contextlib.suppress(ConsoleLogError):
            wait_for_record(record.id, has_caught_up, max(0, deadline - time.monotonic()))
