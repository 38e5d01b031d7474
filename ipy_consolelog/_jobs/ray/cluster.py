"""Ray's Jobs API over HTTP. Every failure leaves here as one line with no secret in it."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any

import httpx

from ..._store.errors import ConsoleLogError
from ..._store.status import Status
from . import access

_CONNECT_SECONDS = 10.0
_FIRST_SILENCE_SECONDS = 5.0
_LONGEST_SILENCE_SECONDS = 60.0
_MAX_DETAIL_LENGTH = 300
# The release that added each option. Older clusters answer with a traceback, or ignore it.
_ADDED_IN = {
    "entrypoint_num_cpus": (2, 2),
    "entrypoint_num_gpus": (2, 2),
    "entrypoint_resources": (2, 2),
    "entrypoint_memory": (2, 8),
}


class ClusterError(ConsoleLogError):
    """A request failed, and may succeed later."""


class Unreachable(ClusterError):
    """No answer came, or only a gateway's."""


class NotHttp(Unreachable):
    """Something listens there, but it hung up or does not speak HTTP."""


class Refused(ClusterError):
    def __init__(self, message: str, code: int, detail: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.detail = detail


@dataclass(frozen=True)
class JobInfo:
    """What Ray knows of a job. Ray 1 gives only the first two."""

    status: Status
    message: str
    exit_code: int | None
    start_time: int | None  # Tells apart two jobs that had one id.
    node_id: str | None
    submission_id: str | None
    entrypoint: str | None

    @property
    def finished(self) -> bool:
        return self.status not in (Status.PENDING, Status.RUNNING)


class Cluster:
    def __init__(self, url: str, headers: Mapping[str, str], verify: bool | str) -> None:
        self.url = url
        self.headers = dict(headers)
        self.verify = verify
        self.secrets = access.secrets_in_headers(headers)
        self.release = ""
        self._api_version = 0
        self._silence_seconds = _FIRST_SILENCE_SECONDS
        try:
            self._http = httpx.AsyncClient(verify=access.tls_context(url, verify))
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            raise ConsoleLogError(
                f"The proxy or certificate variables cannot be used ({type(error).__name__}). "
                "Check HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
            ) from None

    async def connect(self, given_token: str | None) -> Cluster:
        # A cluster that wants no token refuses a request that has one, so ask first.
        try:
            mode = (await self._json("GET", "/api/authentication_mode")).get("authentication_mode")
            token = None if mode == "disabled" else access.find_token(given_token)
        except Refused:  # An old cluster, or a proxy with a login of its own.
            token = given_token and access.find_token(given_token)
        if token:
            self.secrets.add(token)
            name = "x-ray-authorization" if "authorization" in self.headers else "authorization"
            self.headers[name] = f"Bearer {token}"
        try:
            versions = await self._json("GET", "/api/version")
            self.release = str(versions["ray_version"])
            self._api_version = int(versions["version"])
        except (Refused, KeyError, ValueError, TypeError) as error:
            if isinstance(error, Refused) and error.code not in (200, 404):
                raise
            raise ConsoleLogError(
                f"{self.url} has no Ray Jobs API. Give the dashboard's address (usually port 8265) "
                "of a cluster that runs Ray 1.9 or later."
            ) from None
        return self

    @property
    def has_log_api(self) -> bool:
        """Whether it can send a job's log file, rather than only the whole log as JSON."""
        return not self.is_older_than((2, 6))

    def is_older_than(self, release: tuple[int, int]) -> bool:
        return tuple(map(int, re.findall(r"\d+", self.release)[:2])) < release

    def check_options(self, body: Mapping[str, object]) -> None:
        for option, (major, minor) in _ADDED_IN.items():
            if option in body and self.is_older_than((major, minor)):
                raise ConsoleLogError(
                    f"{option} needs Ray {major}.{minor} or later, and the cluster runs "
                    f"{self.release}. Leave it out, or upgrade the cluster."
                )

    async def submit(self, job_id: str, body: dict[str, Any]) -> None:
        if self._api_version == 0:  # Later releases do this themselves.
            body["runtime_env"]["env_vars"].setdefault("PYTHONUNBUFFERED", "1")
        body = body | {"submission_id" if self._api_version >= 2 else "job_id": job_id}
        try:
            await self._json("POST", "/api/jobs/", json=body, silence=_LONGEST_SILENCE_SECONDS)
        except Unreachable as error:
            raise ConsoleLogError(
                f"{error} The job may have started all the same: ask for {job_id} by that address."
            ) from None
        except Refused as error:
            if "already exists" not in error.detail:
                raise
            raise ConsoleLogError(
                f"The id {job_id!r} is already taken on {self.url}. "
                "Choose another, or leave it out."
            ) from None

    async def job(self, job_id: str) -> JobInfo | None:
        try:
            info = await self._json("GET", f"/api/jobs/{job_id}")
        except Refused as error:
            # A gateway's own 404 says nothing about the job.
            if error.code == 404 and "does not exist" in error.detail:
                return None
            raise
        if info.get("status") not in Status.__members__:
            raise Refused(f"{self.url} gave a job status that we do not know.", 200)
        status, message = Status(info["status"]), info.get("message") or ""
        exit_code = info.get("driver_exit_code")
        if exit_code is None and status is Status.SUCCEEDED:
            exit_code = 0
        elif exit_code is None and (told := re.match(r".* failed with exit code (-?\d+)", message)):
            exit_code = int(told[1])
        rest = ("start_time", "driver_node_id", "submission_id", "entrypoint")
        return JobInfo(status, message, exit_code, *(info.get(key) for key in rest))

    async def stop(self, job_id: str) -> None:
        await self._json("POST", f"/api/jobs/{job_id}/stop")

    async def whole_log(self, job_id: str) -> bytes:
        answer = await self._json("GET", f"/api/jobs/{job_id}/logs")
        return str(answer.get("logs") or "").encode(errors="replace")

    @contextlib.asynccontextmanager
    async def request(
        self, method: str, route: str, *, silence: float | None = 0, **options: Any
    ) -> AsyncIterator[httpx.Response]:
        """`silence` is how long the server may send nothing: None for ever, 0 as usual."""
        limit = self._silence_seconds if silence == 0 else silence
        timeout = httpx.Timeout(limit, connect=_CONNECT_SECONDS)
        try:
            async with self._http.stream(
                method, self.url + route, headers=self.headers, timeout=timeout, **options
            ) as response:
                if response.status_code != 200:
                    await response.aread()
                    raise self._failure(response)
                yield response
        except (httpx.RequestError, httpx.InvalidURL, OSError, UnicodeError) as error:
            if isinstance(error, httpx.ReadTimeout):  # The cluster may only be slow.
                self._silence_seconds = min(self._silence_seconds * 1.5, _LONGEST_SILENCE_SECONDS)
            raise self._unreachable(error) from None

    def scrub(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text

    def gist(self, text: str) -> str:
        """One line of a text that is often a traceback: the last that names an error."""
        lines = self.scrub(text).strip().strip(".").splitlines() or [""]
        errors = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b.*: \S", line)]
        line = "".join(filter(str.isprintable, (errors or lines)[-1]))
        return line.strip(" .")[:_MAX_DETAIL_LENGTH]

    async def _json(self, method: str, route: str, **options: Any) -> dict[str, Any]:
        async with self.request(method, route, **options) as response:
            content = await response.aread()
        with contextlib.suppress(ValueError):
            if isinstance(answer := json.loads(content), dict):
                return answer
        raise Refused(f"{self.url} did not answer as Ray does. Check the address.", 200)

    def _failure(self, response: httpx.Response) -> ClusterError:
        code = response.status_code
        if code in (502, 503, 504):
            return Unreachable(f"Cannot reach Ray at {self.url}: HTTP {code}. Check that it is up.")
        if code in (401, 403):
            problem = "refused the token" if self.secrets else "needs a token"
            message = f"{self.url} {problem}. Set RAY_AUTH_TOKEN to the cluster's, or pass token=."
        elif 300 <= code < 400:  # Following it could hand the token to another host.
            message = f"{self.url} redirects elsewhere. Give the final address, or login headers."
        else:
            message = f"Ray at {self.url} answered HTTP {code}: {self.gist(response.text)}."
        return Refused(message, code, response.text)

    def _unreachable(self, error: Exception) -> Unreachable:
        reason = self.gist(str(error)) or "the connection was closed"
        cause: BaseException | None = error
        while cause is not None:
            if type(cause).__module__ == "builtins" and (number := getattr(cause, "errno", None)):
                reason = os.strerror(number).lower()
            cause = cause.__cause__ or cause.__context__
        remedy = "Check the address, and that the cluster is up."
        if isinstance(error, httpx.TimeoutException):
            reason = "no answer in time"
        elif "CERTIFICATE_VERIFY_FAILED" in reason:
            reason, remedy = "its certificate is not trusted", "Give its CA bundle as verify."
        elif "WRONG_VERSION_NUMBER" in reason:
            reason, remedy = "it does not speak TLS", "Try http:// instead."
        hung_up = isinstance(error, httpx.RemoteProtocolError | httpx.ReadError)
        kind = NotHttp if hung_up else Unreachable
        return kind(f"Cannot reach Ray at {self.url}: {reason}. {remedy}")
