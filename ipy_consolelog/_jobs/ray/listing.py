"""A cluster's jobs as records, ours or not. None is stored, and no log is copied."""

import contextlib
from dataclasses import replace
from typing import Any

from ..._config.settings import job_log_options
from ..._journal.messages import Message
from ..._store.errors import ConsoleLogError
from ..._store.runs import liveness
from ..._store.runs.completeness import RECORDER_STOPPED
from ..._store.runs.records import Record, Status
from ..launch import launch
from ..requests import LaunchReply
from .options import RayOptions


class JobsRequest(Message):
    options: RayOptions
    mask_secrets: bool


class JobsReply(LaunchReply):
    rows: list[dict[str, Any]]  # The fields of a record.


def newest_first(options: RayOptions) -> list[Record]:
    request = JobsRequest(options=options, mask_secrets=job_log_options(is_new=False).mask_secrets)
    rows = launch("ray.listing_process", request, JobsReply).rows
    records = (_merge_with_stored_record(Record(type="job", runner="ray", **row)) for row in rows)
    return sorted(records, key=lambda each: each.created, reverse=True)


def _merge_with_stored_record(job: Record) -> Record:
    """Only our record has a job's given name, folder and log. Ray knows its state best."""
    with contextlib.suppress(ConsoleLogError):  # Not an id that we could have, or a damaged record.
        stored = liveness.load(job.id)
        if stored and stored.backend.get("start_time", 0) == job.backend["start_time"]:
            state = ("status", "message", "exit_code", "created", "ended", "backend")
            if stored.status is Status.LOST:
                stored.losses = [*stored.losses, RECORDER_STOPPED]
            return replace(stored, **{key: getattr(job, key) for key in state})
    return job
