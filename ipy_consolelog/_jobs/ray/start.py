"""Submits a job or attaches to one, answers the requester, and then mirrors the job."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from dataclasses import replace

from ..._journal.journal import Journal
from ..._journal.mask import secrets_in
from ..._journal.options import LogOptions
from ..._store import status
from ..._store.errors import ConsoleLogError
from ..._store.status import Record, Status
from .. import job_setup
from ..job_setup import Request
from . import access, sdk, takeover
from .cluster import Cluster, JobInfo, NotHttp, Unreachable
from .log_routes import RemoteLog, find_dialect
from .mirror import Mirror, describe

_RIVAL_SECONDS = 30.0


class Forgotten(ConsoleLogError):
    """The cluster has no job of that id."""


def main() -> None:
    job_setup.serve(lambda request: asyncio.run(_record_job(request)))


async def _record_job(request: Request) -> None:
    try:
        mirror = await (_submit(request) if "submit" in request else _attach(request))
    except OSError as error:
        raise job_setup.unwritable_state(error) from None
    job_setup.reply()
    if mirror is not None:
        await mirror.run()


async def _connect(
    address: str, token: str | None, headers: dict[str, object] | None, verify: bool | str
) -> Cluster:
    url, login = access.split_address(address)
    all_headers = login | access.find_headers(headers)
    if address != "auto" and not url.startswith("ray:"):
        try:
            cluster = Cluster(url, all_headers, verify)
            await cluster.connect(token)
        except NotHttp:
            if "://" in address:
                raise
        else:
            return cluster
    url = sdk.resolve(url if "://" in address else url.removeprefix("http://"), token)
    cluster = Cluster(url, all_headers, verify)
    await cluster.connect(token)
    return cluster


async def _submit(request: Request) -> Mirror:
    job_id, body = request["id"], request["submit"]
    job_setup.check_unclaimed(job_id)
    cluster = await _connect(**request["access"])
    cluster.check_options(body)
    body["runtime_env"] = sdk.package(body["runtime_env"], cluster)
    record = _claim(request, cluster, request["name"])
    try:
        await cluster.submit(job_id, body)
    except ConsoleLogError:
        job_setup.release(record)
        raise
    takeover.try_lock(job_id)
    info = None
    with contextlib.suppress(ConsoleLogError):  # The mirror has more patience.
        info = await cluster.job(job_id)
    return _start_mirror(request, cluster, record, info, skip=0)


async def _attach(request: Request) -> Mirror | None:
    """None where there is nothing to do: the log is whole, or another recorder is at work."""
    job_id = request["id"]
    known = status.load(job_id)
    try:
        cluster = await _connect(**request["access"])
        info = await _find(cluster, job_id, known)
        if known and known.status is Status.LOST and info.status is not Status.PENDING:
            # Our copy may be the only one left, so make sure of Ray's before touching it.
            dialect = await find_dialect(cluster, info)
            await RemoteLog(cluster, job_id, info.node_id, dialect, lambda _: None).check_readable()
    except ConsoleLogError as error:
        url, _ = access.split_address(request["access"]["address"])
        if known is None or known.backend.get("address") != url:
            raise
        _note_failure(job_id, error)
        # The log outlives the cluster, so reading it needs none.
        if isinstance(error, Unreachable | Forgotten) and not request["must_connect"]:
            return None
        raise
    deadline = time.monotonic() + _RIVAL_SECONDS
    while _needs_recorder(job_id) and time.monotonic() < deadline:
        if takeover.try_lock(job_id):
            return _take_over(request, cluster, info)
        await asyncio.sleep(0.05)
    return None


async def _find(cluster: Cluster, job_id: str, known: Record | None) -> JobInfo:
    info = await cluster.job(job_id)
    if info is None:
        raise Forgotten(f"There is no job {job_id!r} on {cluster.url}. Check the id and address.")
    if info.start_time is not None and info.submission_id != job_id:
        remedy = f"Use {info.submission_id}." if info.submission_id else "Ray keeps no log of it."
        raise ConsoleLogError(f"{job_id!r} is a driver's id, not a submission id. {remedy}")
    if known is not None:
        if started := known.backend.get("start_time"):
            is_same = started == info.start_time
        else:
            is_same = known.backend.get("address") in (cluster.url, None)
        if not is_same:
            raise ConsoleLogError(
                f"Here, the id {job_id!r} belongs to another job than on {cluster.url}. Delete its "
                "log with `jupyter consolelog clean`, or set IPY_CONSOLELOG_HOME to another folder."
            )
    return info


def _needs_recorder(job_id: str) -> bool:
    record = status.load(job_id)
    return record is None or record.status is Status.LOST


def _take_over(request: Request, cluster: Cluster, info: JobInfo) -> Mirror | None:
    record = status.load(request["id"])
    if record is None:
        record = _claim(request, cluster, info.entrypoint or "")
        return _start_mirror(request, cluster, record, info, skip=0)
    if record.status is not Status.LOST:
        return None
    return _start_mirror(request, cluster, record, info, skip=takeover.resume(record))


def _note_failure(job_id: str, error: ConsoleLogError) -> None:
    """Let a lost job's record say why it stays so."""
    if _needs_recorder(job_id) and takeover.try_lock(job_id):
        record = status.load(job_id)
        if record is not None and record.status is Status.LOST:
            message = f"The log may be incomplete and the outcome is unknown. {error}"
            message += takeover.mention_copy(record)
            status.save(replace(record, message=message, ended=record.ended or record.heartbeat))


def _secrets(request: Request, cluster: Cluster) -> set[str]:
    env = request["submit"]["runtime_env"]["env_vars"] if "submit" in request else {}
    return cluster.secrets | secrets_in(os.environ) | secrets_in(env)


def _claim(request: Request, cluster: Cluster, name: str) -> Record:
    options = LogOptions(**request["options"])
    backend = {"address": cluster.url}
    secrets = _secrets(request, cluster)
    return job_setup.claim(request["id"], "ray", cluster.scrub(name), options, secrets, backend)


def _start_mirror(
    request: Request, cluster: Cluster, record: Record, info: JobInfo | None, skip: int
) -> Mirror:
    record.backend |= {"address": cluster.url, "verify": cluster.verify, "ray": cluster.release}
    record.status, record.message, record.ended = Status.PENDING, "", None
    if info is not None:
        record.backend["start_time"] = info.start_time
        record.message = describe(cluster, info)
        if info.status is not Status.PENDING:
            record.status = Status.RUNNING  # Even if it has ended: its log is not here yet.
    options = LogOptions(**request["options"])
    start_fields = {"job": record.name[:200], "address": cluster.url}
    journal = Journal(record, options, _secrets(request, cluster), start_fields=start_fields)
    journal.wait_for_record(timeout=10)
    return Mirror(cluster, journal, request["patience_seconds"], skip)
