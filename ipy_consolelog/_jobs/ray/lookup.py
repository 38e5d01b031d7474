"""Finds a cluster by its address, and a job on it by its id."""

from ..._store.errors import ConsoleLogError
from ..._store.runs.records import Record, Status
from . import access, sdk
from .cluster import Cluster, JobInfo
from .connection import NotHttp
from .log_routes import RemoteLog, find_log_protocol
from .options import RayOptions


class JobNotFound(ConsoleLogError):
    """The cluster has no job of that id."""


async def connect(address: str, given: RayOptions, verify: bool | str) -> Cluster:
    """Connect to a dashboard. Ray itself resolves any address that is not a dashboard's."""
    url, login = access.split_address(address)
    headers = login | access.find_headers(given.headers)
    if address != "auto" and not url.startswith("ray:"):
        try:
            return await Cluster(url, headers, verify).connect(given.token)
        except NotHttp:
            if "://" in address:
                raise
    url = sdk.resolve(url if "://" in address else url.removeprefix("http://"), given.token)
    return await Cluster(url, headers, verify).connect(given.token)


async def find_job(cluster: Cluster, job_id: str, record: Record | None) -> JobInfo:
    """What Ray says about the job. Raises if it is not the job that `record` describes."""
    info = await cluster.job(job_id)
    if info is None:
        raise JobNotFound(f"There is no job {job_id!r} on {cluster.url}. Check the id and address.")
    if info.start_time is not None and info.submission_id != job_id:
        remedy = f"Use {info.submission_id}." if info.submission_id else "Ray keeps no log of it."
        raise ConsoleLogError(f"{job_id!r} is a driver's id, not a submission id. {remedy}")
    if record is None:
        return info
    if started := record.backend.get("start_time"):
        is_same = started == info.start_time
    else:
        is_same = record.backend.get("address") in (cluster.url, None)
    if not is_same:
        raise ConsoleLogError(
            f"The id {job_id!r} belongs to another job here than on {cluster.url}. Delete the "
            "local log with `jupyter consolelog clean`, "
            "or set IPY_CONSOLELOG_HOME to another folder."
        )
    if record.status is Status.LOST and info.status is not Status.PENDING:
        # The local copy may be the only one left, so check that Ray's can be read before the runner
        # cuts the local one.
        protocol = await find_log_protocol(cluster, info)
        await RemoteLog(cluster, job_id, info.node_id, protocol, lambda _: None).check_readable()
    return info
