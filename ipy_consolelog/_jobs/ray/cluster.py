"""A client for Ray's Jobs API, which works with every release that has that API."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._store.errors import ConsoleLogError
from ..._store.runs.records import Status
from .access import FOR_A_JUPYTER_SERVER
from .connection import LONGEST_SILENCE_SECONDS, Connection, RequestRefused, Unreachable

# A failure message that starts like this only repeats the exit code and the log's last lines.
_ORDINARY_FAILURE = ("Job entrypoint command failed", "Job failed due to an application error")
# The release that added each option. Older clusters answer with a traceback, or ignore it.
_ADDED_IN = {
    "entrypoint_num_cpus": (2, 2),
    "entrypoint_num_gpus": (2, 2),
    "entrypoint_resources": (2, 2),
    "entrypoint_memory": (2, 8),
    "entrypoint_label_selector": (2, 54),
}


@dataclass(frozen=True)
class JobInfo:
    """What Ray says about a job. Ray 1 gives only the status and the message."""

    status: Status
    message: str
    exit_code: int | None
    variables: dict[str, str] = field(repr=False)  # The `env_vars` of its runtime_env.
    start_time: int | None  # In milliseconds. This tells apart two jobs that had the same id.
    end_time: int | None
    node_id: str | None
    submission_id: str | None
    entrypoint: str | None

    @property
    def finished(self) -> bool:
        return self.status not in (Status.PENDING, Status.RUNNING)

    @property
    def started(self) -> float | None:
        return self.start_time / 1000 if self.start_time else None

    @property
    def ended(self) -> float | None:
        return self.end_time / 1000 if self.end_time else None


class Cluster(Connection):
    """A connection to one Ray cluster, with a method for each route of the Jobs API."""

    release = ""
    _api_version = 0

    async def connect(self, given_token: str | None) -> Cluster:
        await self.log_in(given_token)
        try:
            versions = await self.json("GET", "/api/version")
            self.release = str(versions["ray_version"])
            self._api_version = int(versions["version"])
        except (RequestRefused, KeyError, ValueError, TypeError) as error:
            if isinstance(error, RequestRefused) and error.code not in (200, 404):
                raise
            raise ConsoleLogError(
                f"{self.url} has no Ray Jobs API. Give the dashboard's address (usually port 8265) "
                f"of a cluster that runs Ray 1.9 or later. {FOR_A_JUPYTER_SERVER}"
            ) from None
        return self

    @property
    def has_log_api(self) -> bool:
        """Whether the cluster can send a job's log file, and not only the whole log as JSON."""
        return not self.is_older_than((2, 6))

    def is_older_than(self, release: tuple[int, int]) -> bool:
        return tuple(map(int, re.findall(r"\d+", self.release)[:2])) < release

    def check_options(self, body: Mapping[str, object]) -> None:
        """Raise if the cluster's release is too old for any option in the submission."""
        for option, (major, minor) in _ADDED_IN.items():
            if option in body and self.is_older_than((major, minor)):
                raise ConsoleLogError(
                    f"{option} needs Ray {major}.{minor} or later, and the cluster runs "
                    f"{self.release}. Leave it out, or upgrade the cluster."
                )

    async def submit(self, job_id: str, body: dict[str, Any]) -> None:
        if self._api_version == 0:  # Later releases set this variable themselves.
            body["runtime_env"]["env_vars"].setdefault("PYTHONUNBUFFERED", "1")
        body = body | {"submission_id" if self._api_version >= 2 else "job_id": job_id}
        # An idle socket may have died during an upload, and a submission is never retried.
        self.close_idle_sockets()
        try:
            await self.json("POST", "/api/jobs/", json=body, silence=LONGEST_SILENCE_SECONDS)
        except Unreachable as error:
            raise ConsoleLogError(
                f"{error} The job may have started all the same: ask for {job_id} by that address."
            ) from None
        except RequestRefused as error:
            if "already exists" not in error.detail:
                raise
            raise ConsoleLogError(
                f"The id {job_id!r} is already taken on {self.url}. "
                "Choose another, or leave it out."
            ) from None

    async def job(self, job_id: str) -> JobInfo | None:
        """What Ray says about the job, or None if Ray has no job of that id."""
        try:
            info = await self.json("GET", f"/api/jobs/{job_id}")
        except RequestRefused as error:
            # A gateway's own 404 says nothing about the job.
            if error.code == 404 and "does not exist" in error.detail:
                return None
            raise
        return self._parse(info)

    async def jobs(self) -> list[JobInfo]:
        """Every submitted job.

        Drivers that merely connected are left out, since they have no log.
        """
        if self.is_older_than((2, 0)):
            raise ConsoleLogError(
                f"Listing jobs needs Ray 2.0 or later, and the cluster runs {self.release}."
            )
        listed = await self.json("GET", "/api/jobs/", list, silence=LONGEST_SILENCE_SECONDS)
        return [self._parse(each) for each in listed if each.get("submission_id")]

    async def stop(self, job_id: str) -> None:
        await self.json("POST", f"/api/jobs/{job_id}/stop")

    async def whole_log(self, job_id: str) -> bytes:
        answer = await self.json("GET", f"/api/jobs/{job_id}/logs")
        return str(answer.get("logs") or "").encode(errors="replace")

    def waiting_for(self, pending: JobInfo) -> str:
        """A sentence that says what a pending job waits for."""
        return (
            " ".join(self.mask_credentials(pending.message).split())
            or "Waiting for Ray to start it."
        )

    def failure(self, info: JobInfo) -> str:
        """One line with what failed and its deepest cause. Empty if the job's log tells that."""
        if info.status is not Status.FAILED or info.message.startswith(_ORDINARY_FAILURE):
            return ""
        first, last = (
            self.summarize_error(info.message.strip().partition("\n")[0]),
            self.summarize_error(info.message),
        )
        first = first.removesuffix(". Full traceback:")
        if not first:
            return ""
        repeats_first = last.split(": ", 1)[-1] in first
        return f"{first}." if repeats_first else f"{first}: {last}."

    def _parse(self, info: dict[str, Any]) -> JobInfo:
        if info.get("status") not in Status.__members__:
            raise RequestRefused(f"{self.url} gave a job status that we do not know.", 200)
        status, message = Status(info["status"]), info.get("message") or ""
        exit_code = info.get("driver_exit_code")
        if exit_code is None and status is Status.SUCCEEDED:
            exit_code = 0
        elif exit_code is None and (
            in_message := re.match(r".* failed with exit code (-?\d+)", message)
        ):
            exit_code = int(in_message[1])
        rest = ("start_time", "end_time", "driver_node_id", "submission_id", "entrypoint")
        variables = (info.get("runtime_env") or {}).get("env_vars") or {}
        return JobInfo(status, message, exit_code, variables, *map(info.get, rest))
