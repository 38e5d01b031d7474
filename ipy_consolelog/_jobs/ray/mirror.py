"""Keeps a journal in step with a Ray job. It ends the record only once the log has been drained."""

from __future__ import annotations

import asyncio
import contextlib
import time

from ..._journal.journal import Journal
from ..._store import status
from ..._store.status import Status
from .. import job_setup
from . import takeover
from .cluster import Cluster, ClusterError, JobInfo, Refused
from .follower import STREAM_LIFETIME_SECONDS, Follower
from .log_routes import Dialect, RemoteLog, find_dialect

_BUSY_STATUS_SECONDS = 0.15
_IDLE_STATUS_SECONDS = 1.0
_BUSY_FOR_SECONDS = 15.0
_REPEAT_STOP_SECONDS = 5.0
_NOTICE_SECONDS = 3.0
_RETRY_SECONDS = 0.5
_MAX_REFUSALS = 4
_MAX_STREAMS = 40
# Ray's message for these only repeats the exit code and the log's last lines.
_ORDINARY_FAILURE = ("Job entrypoint command failed", "Job failed due to an application error")


class Lost(Exception):
    """We can no longer know what the job does."""


class Mirror:
    def __init__(self, cluster: Cluster, journal: Journal, patience: float, skip: int) -> None:
        """`skip` is how many bytes of Ray's log an earlier recorder has already written."""
        self._cluster = cluster
        self._journal = journal
        self._record = journal.record
        self._patience = patience
        self._skip = skip
        self._log: RemoteLog | None = None
        self._stop_request = job_setup.StopRequest(self._record.id)
        self._next_stop = 0.0
        self._last_activity = time.monotonic()
        self._fed = asyncio.Event()
        # What the record's message may say, most urgent first.
        self._outage = ""
        self._notice = ""
        self._notice_until = 0.0
        self._state = self._record.message

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                ticker = tasks.create_task(self._tick())
                try:
                    info = await self._follow_to_the_end(tasks)
                    self._finish(info, await self._drain(info))
                except Lost as reason:
                    self._give_up(str(reason))
                ticker.cancel()
        except ExceptionGroup as errors:
            self._give_up(f"Its recorder failed ({type(errors.exceptions[0]).__name__}).")
        self._journal.close()

    async def _follow_to_the_end(self, tasks: asyncio.TaskGroup) -> JobInfo:
        follower = None
        try:
            while not (info := await self._ask()).finished:
                if follower is None and self._log is not None:
                    following = Follower(self._log, self._report, self._claim_stream)
                    follower = tasks.create_task(following.run())
                self._show(info)
                busy = time.monotonic() - self._last_activity < _BUSY_FOR_SECONDS
                await asyncio.sleep(_BUSY_STATUS_SECONDS if busy else _IDLE_STATUS_SECONDS)
            # Interrupting a long read would mean starting it again.
            received = None
            while self._log and self._log.position.is_far and self._log.received != received:
                received = self._log.received
                await asyncio.sleep(_BUSY_STATUS_SECONDS)
                if time.monotonic() - self._last_activity > _BUSY_FOR_SECONDS:
                    break
            return info
        finally:
            if follower is not None:
                follower.cancel()

    async def _ask(self) -> JobInfo:
        """The job's state, however many tries that takes within our patience."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                info = await self._ask_once()
            except ClusterError as error:
                if time.monotonic() > deadline:
                    raise Lost(str(error)) from None
                self._outage = f"Lost the connection; still trying. {error}"
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                if self._outage:
                    self._outage = ""
                    self._report("The connection was lost, and is back.")
                return info

    async def _ask_once(self) -> JobInfo:
        job_id, backend = self._record.id, self._record.backend
        info = await self._cluster.job(job_id)
        if info is None or backend.setdefault("start_time", info.start_time) != info.start_time:
            raise Lost("The cluster no longer has this job: it was deleted, or Ray was restarted.")
        if not info.finished and self._stop_request and time.monotonic() >= self._next_stop:
            await self._cluster.stop(job_id)
            self._last_activity = time.monotonic()
            self._next_stop = self._last_activity + _REPEAT_STOP_SECONDS
        if self._log is None and info.status is not Status.PENDING:
            dialect = await find_dialect(self._cluster, info)
            self._log = RemoteLog(self._cluster, job_id, info.node_id, dialect, self._deliver)
            self._last_activity = time.monotonic()
        return info

    async def _drain(self, info: JobInfo) -> str:
        """Read the ended job's log to its end. Returns why that is impossible, if it is."""
        assert self._log is not None
        refusals = 0
        failing_since = time.monotonic()
        while True:
            size = self._log.position.size
            try:
                await self._log.catch_up()
            except ClusterError as error:
                if self._log.position.size > size:
                    refusals, failing_since = 0, time.monotonic()
                refusals += isinstance(error, Refused) and error.code in (200, 404, 500)
                if refusals >= _MAX_REFUSALS:  # Its node has gone, say.
                    return str(error)
                if time.monotonic() - failing_since > self._patience:
                    raise Lost(
                        f"It {info.status.lower()}, but its log broke off. {error}"
                    ) from None
                self._report(f"Cannot read the end of the log; still trying. {error}")
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                return ""

    def _deliver(self, data: bytes) -> None:
        assert self._log is not None
        start = self._log.position.size - len(data)
        self._last_activity = time.monotonic()
        if new := data[max(0, self._skip - start) :]:
            self._journal.feed("ray", "out", new)
            self._journal.tick()
            self._fed.set()

    async def _tick(self) -> None:
        while True:
            message = (
                self._outage
                or self._journal.disk_message
                or (time.monotonic() < self._notice_until and self._notice)
                or self._state
            )
            if not self._record.finished and message != self._record.message:
                self._journal.update_soon(message=message)
            self._fed.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._journal.tick()):
                    await self._fed.wait()

    def _report(self, notice: str) -> None:
        self._notice, self._notice_until = notice, time.monotonic() + _NOTICE_SECONDS
        self._fed.set()

    def _show(self, info: JobInfo) -> None:
        if self._stop_request:
            pending = info.status is Status.PENDING
            self._state = "Ray will stop it as soon as it starts." if pending else "Stopping."
        else:
            polled = self._log is not None and self._log.dialect is Dialect.WHOLE
            age = time.time() - self._record.created
            self._state = describe(self._cluster, info, polled=polled, age=age)
        if info.status is not self._record.status:
            self._journal.update(status=info.status, message=self._state)

    def _claim_stream(self) -> bool:
        """Leave most of the dashboard's slots to others, however many jobs this user follows."""
        now = time.time()
        streams = sum(
            record.backend.get("address") == self._cluster.url
            and now - record.backend.get("streamed_at", 0) < STREAM_LIFETIME_SECONDS
            for record in status.load_all()
            if record.id != self._record.id
        )
        if streams < _MAX_STREAMS:
            self._journal.update(backend=self._record.backend | {"streamed_at": now})
        return streams < _MAX_STREAMS

    def _finish(self, info: JobInfo, unreadable: str) -> None:
        message = ""
        self._journal.close_sources()
        if unreadable:
            message = (
                f"Its log may be incomplete. {unreadable}{takeover.mention_copy(self._record)}"
            )
            self._journal.marker("gap", reason=unreadable)
        else:
            takeover.drop_earlier_copy(self._record)
        if info.status is Status.FAILED and not info.message.startswith(_ORDINARY_FAILURE):
            # A job that could not start has no log: Ray gives the cause only here.
            self._journal.feed("message", "err", self._cluster.scrub(info.message).encode())
            message = f"{_summary(self._cluster, info.message)} {message}".strip()
        fields = {"status": info.status.value, "exit_code": info.exit_code}
        self._journal.finish(info.status, "end", fields, exit_code=info.exit_code, message=message)
        job_setup.forget_stop_request(self._record.id)
        takeover.remove_lock(self._record.id)

    def _give_up(self, reason: str) -> None:
        """An unfinished line is written as it stands, and again in full if copying resumes."""
        copied = self._log.position.last_line_start if self._log else 0
        advice = "The outcome is unknown; asking for the job again reconnects."
        self._journal.finish(
            Status.LOST,
            "end",
            {"status": Status.LOST.value, "reason": reason},
            message=f"{reason} {advice}{takeover.mention_copy(self._record)}",
            backend=self._record.backend | {"copied_bytes": max(copied, self._skip)},
        )


def describe(cluster: Cluster, info: JobInfo, *, polled: bool = False, age: float = 0) -> str:
    """What a user should know about a job that has not ended."""
    polled = polled or not cluster.has_log_api
    # The polling notice would be shown twice if every start-up interrupted it.
    if info.status is Status.PENDING and (not polled or age > _BUSY_FOR_SECONDS):
        return " ".join(cluster.scrub(info.message).split()) or "Waiting for Ray to start it."
    if polled:
        return f"This cluster (Ray {cluster.release}) cannot stream logs, so they are polled."
    return ""


def _summary(cluster: Cluster, message: str) -> str:
    """One line of Ray's account of a failure: what failed, and the deepest cause."""
    first, last = cluster.gist(message.strip().partition("\n")[0]), cluster.gist(message)
    first = first.removesuffix(". Full traceback:")
    return f"{first}." if last.split(": ", 1)[-1] in first else f"{first}: {last}."
