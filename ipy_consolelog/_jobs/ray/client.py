"""What the user's process does for a Ray job. Only detached processes talk to the cluster."""

import os
from collections.abc import Mapping
from typing import Any

from ..._store.errors import ConsoleLogError
from ..._store.runs.records import Record, Status
from .. import backends
from ..client import Client, ClusterAccess
from ..launch import start_runner
from ..requests import Submission
from .options import RayOptions, make_body, make_options

# These keywords of `submit` go to Ray's Jobs API under the same names.
_JOB_KEYWORDS = (
    "runtime_env",
    "metadata",
    "entrypoint_num_cpus",
    "entrypoint_num_gpus",
    "entrypoint_memory",
    "entrypoint_resources",
    "entrypoint_label_selector",
)
# `ray job submit` takes its cluster from these variables. We need an explicit address.
_ADDRESS_VARIABLES = ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS")


class RayClient(Client):
    """The client for jobs on a Ray cluster, which the user chooses by giving an address."""

    keywords = (*_JOB_KEYWORDS, *ClusterAccess._fields)
    place = "at a Ray address"
    how_to_find = "For a Ray job, give its cluster's address."

    def is_chosen(self, keywords: Mapping[str, Any]) -> bool:
        return keywords["address"] is not None

    def reject_keywords(self, keywords: Mapping[str, Any]) -> None:
        for name, value in keywords.items():
            is_default = value is None or value == {} or (name == "verify" and value is True)
            if not is_default:
                raise ConsoleLogError(f"{name} is for Ray jobs. Give an address, or leave it out.")

    def prepare(
        self, submission: Submission, keywords: Mapping[str, Any]
    ) -> tuple[Submission, RayOptions]:
        body = make_body(submission, {name: keywords[name] for name in _JOB_KEYWORDS})
        access = ClusterAccess(*(keywords[name] for name in ClusterAccess._fields))
        return submission, make_options(access, body)

    def reconnect(self, job_id: str, record: Record | None, access: ClusterAccess) -> RayOptions:
        options = make_options(access, {})
        if record is not None and record.runner != "ray":
            raise ConsoleLogError(f"{job_id!r} is not a Ray job. Leave the address out.")
        if access.address is not None or record is None or record.status is Status.LOST:
            try:
                start_runner(job_id, options)
            except ConsoleLogError:
                # Someone who gave only an id may want the log of a cluster that is gone. The job's
                # message tells them why it is still LOST.
                if access.address or access.token or access.headers:
                    raise
        return options

    def remarks_on_submission(self, record: Record) -> list[str]:
        variable = next(filter(os.environ.get, _ADDRESS_VARIABLES), None)
        if variable is None or backends.is_on_cluster(record):
            return []
        remedy = f"For Ray, add --address ${variable}."
        return [f"It runs on this machine, although {variable} is set. {remedy}"]

    def list_jobs(self, access: ClusterAccess) -> list[Record]:
        from . import listing

        return listing.newest_first(make_options(access, {}))


CLIENT = RayClient()
