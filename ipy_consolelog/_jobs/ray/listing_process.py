"""The short-lived process that asks a cluster for its jobs, on behalf of `listing`.

It is a separate process because the client needs an event loop, and a kernel's is already in use.
"""

import asyncio
import os
from typing import Any

from ..._journal.mask import Masker, secrets_in
from ..._journal.mask_command import mask_command
from ..._os.programs import words_of
from ..._store.runs.records import Status
from ..runner.serving import reply, serve
from . import lookup
from .cluster import Cluster, JobInfo
from .listing import JobsReply, JobsRequest


def main() -> None:
    serve(JobsRequest, lambda request: reply(JobsReply(rows=asyncio.run(_rows(request)))))


async def _rows(request: JobsRequest) -> list[dict[str, Any]]:
    given = request.options
    verify = True if given.verify is None else given.verify
    cluster = await lookup.connect(given.address or "", given, verify)
    secrets = secrets_in(os.environ) if request.mask_secrets else None
    return [_row(cluster, info, secrets) for info in await cluster.jobs()]


def _row(cluster: Cluster, info: JobInfo, secrets: set[str] | None) -> dict[str, Any]:
    """The fields of a record for one job. `secrets` is None if masking is off."""
    name = cluster.mask_credentials(info.entrypoint or "")
    message = cluster.waiting_for(info) if info.status is Status.PENDING else cluster.failure(info)
    masker = None if secrets is None else Masker(secrets | secrets_in(info.variables))
    command = mask_command(words_of(name), masker)
    return {
        "id": info.submission_id,
        "name": masker.mask_source(name) if masker else name,
        "command": command,
        "status": info.status.value,
        "message": masker.mask(message) if masker else message,
        "exit_code": info.exit_code,
        "created": info.started or 0.0,
        "ended": info.ended,
        "backend": {"address": cluster.url, "start_time": info.start_time},
    }
