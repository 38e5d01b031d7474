"""Follows a Ray job's state and log, until the job has ended and its log is copied."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from ..._store.queries import listing
from ..._store.runs.records import Status
from ..runner.protocol import JobLost, JobProgress
from .cluster import Cluster, JobInfo
from .connection import ClusterError, RequestRefused
from .log_routes import STREAM_LIFETIME_SECONDS, LogProtocol, RemoteLog, find_log_protocol
from .log_schedule import LogSchedule

_BUSY_STATUS_SECONDS = 0.15
_IDLE_STATUS_SECONDS = 1.0
_BUSY_FOR_SECONDS = 15.0
_REPEAT_STOP_SECONDS = 5.0
_NOTICE_SECONDS = 3.0
_RETRY_SECONDS = 0.5
_MAX_REFUSALS = 4
_MAX_STREAMS = 40


class JobMonitor:
    """Polls one Ray job's state, passes on a request to stop it, and has its log read."""

    def __init__(
        self,
        cluster: Cluster,
        job_id: str,
        notes: dict[str, Any],
        outage_limit: float,
        deliver: Callable[[bytes], None],
    ) -> None:
        self.is_stopping = False
        self.may_read_log = asyncio.Event()  # This is cleared while the local disk is behind.
        self._cluster = cluster
        self._id = job_id
        self._notes = notes
        self._outage_limit = outage_limit
        self._pass_on = deliver
        self._log: RemoteLog | None = None
        self._schedule: LogSchedule | None = None
        # The status message while the earlier output of an attached job is being copied.
        self._backlog = ""
        self._has_ended = False
        self._next_stop = 0.0
        self._started = self._last_activity = time.monotonic()
        self._progress = JobProgress(Status.PENDING)
        self._outage = ""
        self._notice = ""
        self._notice_until = 0.0

    async def run(self) -> tuple[JobInfo, str]:
        """Returns how the job ended, and why its log could not be read to the end, or ""."""
        reading = None
        try:
            while not (info := await self._fetch_info()).finished:
                if reading is None and self._log is not None:
                    self._schedule = LogSchedule(self._log, self._show_notice, self._claim_stream)
                    reading = asyncio.create_task(self._schedule.run())
                elif reading is not None and reading.done():
                    reading.result()  # Only a bug ends that task, and this raises it.
                self.update_progress(info)
                busy = self._is_busy()
                await asyncio.sleep(_BUSY_STATUS_SECONDS if busy else _IDLE_STATUS_SECONDS)
            assert self._log is not None
            if self._is_behind():
                self.note_backlog(info)
            # Let a long read finish, since an interrupted one would have to start again.
            received = None
            while self._log.copy.is_large and self._log.received != received and self._is_busy():
                received = self._log.received
                await asyncio.sleep(_BUSY_STATUS_SECONDS)
        finally:
            if reading is not None:
                reading.cancel()
        return info, await self._drain(self._log, info)

    def progress(self) -> JobProgress:
        notice = self._notice if time.monotonic() < self._notice_until else ""
        progress = self._progress._replace(trouble=self._outage or notice)
        if not self._is_behind():
            return progress
        # Nobody should wait for a log that Ray cannot read, so the job stops counting as behind.
        # The message still says that the log is being copied.
        is_coming = not (self._schedule and self._schedule.is_refused)
        return progress._replace(message=self._backlog, is_behind=is_coming)

    def note_backlog(self, info: JobInfo) -> None:
        """Note that the job has printed output that is yet to be copied."""
        if info.finished:
            self._backlog = f"It has ended as {info.status}; its log is still being copied."
        elif info.status is Status.RUNNING:
            self._backlog = "Its log so far is still being copied."
        self._has_ended = info.finished

    def update_progress(self, info: JobInfo) -> None:
        """Adopt Ray's state for the job. An ended job stays RUNNING until its log is copied."""
        self._notes.setdefault("start_time", info.start_time)
        polled = (
            self._log.protocol is LogProtocol.WHOLE if self._log else not self._cluster.has_log_api
        )
        is_pending = info.status is Status.PENDING
        message = ""
        if is_pending and self.is_stopping:
            message = "Ray will stop it as soon as it starts."
        # On a cluster that is polled, a brief wait is not mentioned. It would interrupt the notice
        # about polling, which would then be shown twice.
        elif is_pending and (not polled or time.monotonic() - self._started > _BUSY_FOR_SECONDS):
            message = self._cluster.waiting_for(info)
        elif polled:
            release = self._cluster.release
            message = f"This cluster (Ray {release}) cannot stream logs, so they are polled."
        self._progress = JobProgress(Status.PENDING if is_pending else Status.RUNNING, message)

    async def _fetch_info(self) -> JobInfo:
        """Ask for the job's state, retrying until the cluster has been out of reach too long."""
        deadline = time.monotonic() + self._outage_limit
        while True:
            try:
                info = await self._fetch_info_once()
            except ClusterError as error:
                if time.monotonic() > deadline:
                    raise JobLost(str(error)) from None
                self._outage = f"Lost the connection; still trying. {error}"
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                if self._outage:
                    self._outage = ""
                    self._show_notice("The connection was lost, and is back.")
                return info

    async def _fetch_info_once(self) -> JobInfo:
        info = await self._cluster.job(self._id)
        if info is None or self._notes.get("start_time", info.start_time) != info.start_time:
            raise JobLost(
                "The cluster no longer has this job: it was deleted, or Ray was restarted."
            )
        if not info.finished and self.is_stopping and time.monotonic() >= self._next_stop:
            await self._cluster.stop(self._id)
            self._last_activity = time.monotonic()
            self._next_stop = self._last_activity + _REPEAT_STOP_SECONDS
        if self._log is None and info.status is not Status.PENDING:
            protocol = await find_log_protocol(self._cluster, info)
            self._log = RemoteLog(
                self._cluster, self._id, info.node_id, protocol, self._deliver, self.may_read_log
            )
            self._last_activity = time.monotonic()
        return info

    async def _drain(self, log: RemoteLog, info: JobInfo) -> str:
        """Read the rest of an ended job's log. Returns why that failed, or ""."""
        refusals = 0
        failing_since = time.monotonic()
        while True:
            size = log.copy.size
            try:
                await log.catch_up()
                return ""
            except ClusterError as error:
                if log.copy.size > size:
                    refusals, failing_since = 0, time.monotonic()
                refusals += isinstance(error, RequestRefused) and error.code in (200, 404, 500)
                if refusals >= _MAX_REFUSALS:  # For example, the node that had the log has gone.
                    return str(error)
                if time.monotonic() - failing_since > self._outage_limit:
                    raise JobLost(
                        f"It {info.status.lower()}, but its log could not be read to the end. "
                        f"{error}"
                    ) from None
                self._show_notice(f"Cannot read the end of the log; still trying. {error}")
                await asyncio.sleep(_RETRY_SECONDS)

    def _is_behind(self) -> bool:
        has_caught_up = self._log is not None and self._log.has_caught_up
        return self._has_ended or (bool(self._backlog) and not has_caught_up)

    def _is_busy(self) -> bool:
        return time.monotonic() - self._last_activity < _BUSY_FOR_SECONDS

    def _deliver(self, data: bytes) -> None:
        self._last_activity = time.monotonic()
        self._pass_on(data)

    def _show_notice(self, notice: str) -> None:
        self._notice, self._notice_until = notice, time.monotonic() + _NOTICE_SECONDS

    def _claim_stream(self) -> bool:
        """Whether this runner may open a stream.

        Most of the dashboard's slots are left to others, however many jobs this user follows.
        """
        now = time.time()
        streams = sum(
            record.backend.get("address") == self._cluster.url
            and now - record.backend.get("streamed_at", 0) < STREAM_LIFETIME_SECONDS
            for record in listing.load_all()
            if record.id != self._id
        )
        if streams < _MAX_STREAMS:
            self._notes["streamed_at"] = now
        return streams < _MAX_STREAMS
