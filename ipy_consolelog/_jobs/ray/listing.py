"""Lists a cluster's jobs as records, whoever submitted them. Nothing is stored or copied."""

import contextlib
from typing import Any

from ..._config.job_settings import job_log_options
from ..._journal.messages import Message
from ..._store.errors import ConsoleLogError
from ..._store.runs import liveness
from ..._store.runs.completeness import RECORDER_STOPPED
from ..._store.runs.records import Record, Status
from ..launch import launch
from ..requests import LaunchReply
from .options import RayOptions


class JobsRequest(Message):
    """Asks `listing_process` for the jobs of one cluster."""

    options: RayOptions
    mask_secrets: bool


class JobsReply(LaunchReply):
    """The jobs that `listing_process` has found."""

    rows: list[dict[str, Any]]  # Each row has the fields of one record.


def newest_first(options: RayOptions) -> list[Record]:
    request = JobsRequest(options=options, mask_secrets=job_log_options(is_new=False).mask_secrets)
    rows = launch("ray.listing_process", request, JobsReply).rows
    records = (_merge_with_stored_record(Record(type="job", runner="ray", **row)) for row in rows)
    return sorted(records, key=lambda each: each.created, reverse=True)


def _merge_with_stored_record(job: Record) -> Record:
    """For a job that has a record here, combine that record with the state that Ray gave.

    Only the stored record has the job's given name, its folder and its log.
    """
    # The id may not be valid here, or its record may be damaged.
    with contextlib.suppress(ConsoleLogError):
        stored = liveness.load(job.id)
        if stored and stored.backend.get("start_time", 0) == job.backend["start_time"]:
            state = ("status", "message", "exit_code", "created", "ended", "backend")
            if stored.status is Status.LOST:
                stored.losses = [*stored.losses, RECORDER_STOPPED]
            return stored.replace(**{key: getattr(job, key) for key in state})
    return job
