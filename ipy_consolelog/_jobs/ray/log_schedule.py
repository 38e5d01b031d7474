"""Decides when to read a running job's log, so that lines come at once without burdening Ray.

The dashboard has 100 slots for log requests. A stream that the runner closes keeps its slot until
the log grows or 300 s pass. So short jobs get no stream, streams are rationed, and a quiet log's
stream is reopened ever more rarely. The log is polled while there is no stream.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable

from .connection import ClusterError, RequestRefused
from .log_routes import STREAM_LIFETIME_SECONDS, LogProtocol, RemoteLog

_SHORT_JOB_SECONDS = 2.0
_QUICK_POLL_SECONDS = 0.05
_POLL_SECONDS = 0.5
_FIRST_STALL_CHECK_SECONDS = 2.0
_LONGEST_INTERVAL_SECONDS = 30.0
_REST_PER_SECOND_OF_READING = 10


class LogSchedule:
    """Keeps one running job's log up to date, by streaming when it may and polling otherwise."""

    def __init__(
        self, log: RemoteLog, show_notice: Callable[[str], None], claim_stream: Callable[[], bool]
    ) -> None:
        self.is_refused = False  # Ray answers, but keeps failing to read the log.
        self._log = log
        self._show_notice = show_notice
        self._claim_stream = claim_stream
        self._started = time.monotonic()
        self._next_stream = self._started + _SHORT_JOB_SECONDS
        self._size_when_cut: int | None = None
        self._reopen_seconds = 1.0
        self._log_grew = asyncio.Event()

    async def run(self) -> None:
        """Follow the log until this task is cancelled."""
        failures = 0
        while True:
            try:
                await (self._stream() if self._may_stream() else self._poll())
                failures, self.is_refused = 0, False
            except ClusterError as error:
                failures += 1
                # Ray calls a job running a moment before its log exists.
                if failures > 2 and not self._is_young():
                    self._show_notice(f"Cannot read the log; still trying. {error}")
                    self.is_refused = isinstance(error, RequestRefused)
                await asyncio.sleep(min(_QUICK_POLL_SECONDS * 2 ** min(failures, 9), 5))

    def _is_young(self) -> bool:
        return time.monotonic() - self._started < _SHORT_JOB_SECONDS

    def _may_stream(self) -> bool:
        # A stream never ends, so only a poll can show that the copy has caught up.
        if self._log.protocol is LogProtocol.WHOLE or not self._log.has_caught_up:
            return False
        slot_is_free = self._size_when_cut not in (None, self._log.copy.size)
        if not slot_is_free and time.monotonic() < self._next_stream:
            return False
        self._size_when_cut = None
        self._next_stream = time.monotonic() + _LONGEST_INTERVAL_SECONDS
        return self._claim_stream()

    async def _poll(self) -> None:
        seconds = await self._catch_up()
        if self._is_young() and self._log.protocol is not LogProtocol.WHOLE:
            await asyncio.sleep(max(_QUICK_POLL_SECONDS, seconds))
        else:
            rest = max(_POLL_SECONDS, seconds * _REST_PER_SECOND_OF_READING)
            if self._log.protocol is not LogProtocol.WHOLE:
                rest = min(rest, max(_POLL_SECONDS, self._next_stream - time.monotonic()))
            await asyncio.sleep(rest)

    async def _catch_up(self) -> float:
        """Read what is new, and return how many seconds that took."""
        started = time.monotonic()
        await self._log.catch_up()
        return time.monotonic() - started

    async def _stream(self) -> None:
        """Stream until the connection ends or stalls, and set the time for the next stream."""
        opened, size = time.monotonic(), self._log.copy.size
        self._log_grew.clear()
        if self._log.protocol is LogProtocol.RAW:
            readers = [self._log.stream()]
        else:
            readers = [self._log.watch(self._log_grew.set), self._read_after_each_growth()]
        tasks = [asyncio.create_task(each) for each in (*readers, self._until_stalled())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, Exception) and not isinstance(outcome, ClusterError):
                raise outcome
        now = time.monotonic()
        self._size_when_cut = self._log.copy.size
        if now - opened > STREAM_LIFETIME_SECONDS - 10:
            self._next_stream = now
            return
        self._show_notice("The log's connection was cut or stalled; resuming where it left off.")
        was_useful = self._size_when_cut > size
        self._reopen_seconds = (
            1 if was_useful else min(self._reopen_seconds * 2, _LONGEST_INTERVAL_SECONDS)
        )
        self._next_stream = now + self._reopen_seconds

    async def _read_after_each_growth(self) -> None:
        while await self._log_grew.wait():
            self._log_grew.clear()
            await asyncio.sleep(await self._catch_up() * _REST_PER_SECOND_OF_READING / 2)

    async def _until_stalled(self) -> None:
        """Return once the stream has stalled.

        A silent stream may mean a quiet job or a dead connection, and only a separate read can
        tell.
        """
        check_interval = _FIRST_STALL_CHECK_SECONDS
        while True:
            streamed = self._log.streamed
            await asyncio.sleep(check_interval)
            if self._log.streamed != streamed or self._log_grew.is_set():
                check_interval = _FIRST_STALL_CHECK_SECONDS
                continue
            size, started = self._log.copy.size, time.monotonic()
            with contextlib.suppress(ClusterError):
                if not await self._log.seems_current():
                    await self._log.catch_up()
            cost = (time.monotonic() - started) * _REST_PER_SECOND_OF_READING
            check_interval = max(min(check_interval * 2, _LONGEST_INTERVAL_SECONDS), cost)
            if self._log.copy.size > size:
                await asyncio.sleep(_POLL_SECONDS)
                if self._log.streamed == streamed:
                    return
