"""Reads a job's log by the best route that its cluster has, and passes on what is new."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from enum import Enum, auto

from .cluster import Cluster, JobInfo
from .connection import RequestRefused
from .log_copy import DifferentLog, Landmark, LogCopy

STREAM_LIFETIME_SECONDS = 300.0  # The dashboard cuts every answer after this long, even a file's.

_ALL_LINES = -1
_MOST_LINES = 1 << 28
_TRANSFER_SECONDS = 86400  # Unless told otherwise, Ray cuts a file's transfer after 30 s.
_STREAM_INTERVAL_SECONDS = 0.05
_SAMPLE_LINES = 20
_SAMPLE_BYTES = 1 << 16
_FRAME_BYTES = 1 + (1 << 16)  # A status byte, then one block of the file.
_FIRST_SURELY_UNFRAMED = (2, 61)


class LogProtocol(Enum):
    """How a cluster sends a job's log, which depends on its release."""

    RAW = auto()  # The Log API sends the file's bytes.
    FRAMED = auto()  # The Log API puts a status byte before each block of the file.
    WHOLE = auto()  # There is no Log API, only the whole log as JSON.


async def find_log_protocol(cluster: Cluster, info: JobInfo) -> LogProtocol:
    if info.node_id is None or not cluster.has_log_api:
        return LogProtocol.WHOLE
    if not cluster.is_older_than(_FIRST_SURELY_UNFRAMED):
        return LogProtocol.RAW
    # A log may itself start with "1", the status byte for success. So ask for a file that does not
    # exist, which only a framing server answers with HTTP 200.
    query = {"node_id": info.node_id, "filename": "ipy-consolelog-probe"}
    try:
        async with cluster.request("GET", "/api/v0/logs/file", params=query):
            return LogProtocol.FRAMED
    except RequestRefused as error:
        if error.code not in (404, 500):
            raise
        return LogProtocol.WHOLE if error.code == 404 else LogProtocol.RAW


class RemoteLog:
    """A job's log on a cluster. Reads may overlap in time, since each tracks its own offset."""

    def __init__(
        self,
        cluster: Cluster,
        job_id: str,
        node_id: str | None,
        protocol: LogProtocol,
        deliver: Callable[[bytes], None],
        may_read: asyncio.Event | None = None,
    ) -> None:
        """While `may_read` is cleared, the rest of the log is left on the cluster."""
        self.protocol = protocol
        self.copy = LogCopy()
        self.has_caught_up = False  # Whether `catch_up` has ever finished.
        self.received = 0  # How many bytes have arrived, whether new or not.
        self.streamed = 0  # How many of those bytes came by a stream.
        self._cluster = cluster
        self._job_id = job_id
        self._node_id = node_id
        self._deliver = deliver
        self._may_read = may_read

    async def catch_up(self) -> None:
        """Deliver all that the log contained at the time of the call."""
        await self._wait_while_paused()
        if self.protocol is LogProtocol.WHOLE:
            self._accept(0, await self._cluster.whole_log(self._job_id))
        else:
            await self._read("file")
        self.has_caught_up = True

    async def stream(self) -> None:
        """Deliver the log as it grows, until the connection ends. Only for `LogProtocol.RAW`."""
        await self._read("stream")

    async def watch(self, on_growth: Callable[[], None]) -> None:
        """Call `on_growth` whenever a framed stream sends something.

        The frames of a stream do not give their length, so its content cannot be parsed.
        """
        async with self._open("stream", 1) as chunks:
            async for _ in chunks:
                on_growth()

    async def check_readable(self) -> None:
        if self.protocol is LogProtocol.WHOLE:
            await self._cluster.whole_log(self._job_id)
        else:
            await self._first_bytes(1, 1)

    async def seems_current(self) -> bool:
        """Guess cheaply whether the copy is complete, to tell a quiet job from a stalled stream."""
        if not self.copy.is_large:
            return False
        return self.copy.ends_only_with(await self._first_bytes(_SAMPLE_LINES, _SAMPLE_BYTES))

    async def _read(self, route: str) -> None:
        """Read from the end of the copy if a landmark finds it, and otherwise from the start."""
        if await self._read_from(self.copy.landmark(), route):
            return
        if self.copy.can_resume:
            counted = await self._count_lines()
            if await self._read_from(self.copy.landmark(counted), route):
                return
        async with self._open(route, _ALL_LINES) as chunks:
            await self._copy(0, chunks)

    async def _count_lines(self) -> int:
        """Count the log's lines by bisection. If it grows meanwhile, the count may be too low."""
        least, step = self.copy.newlines, 1
        while step < _MOST_LINES and not await self._has_at_most(least + step - 1):
            least, step = least + step, step * 16
        while step := step // 2:
            if not await self._has_at_most(least + step - 1):
                least += step
        return least

    async def _has_at_most(self, lines: int) -> bool:
        return await self._first_bytes(lines, len(self.copy.head)) == self.copy.head

    async def _read_from(self, mark: Landmark | None, route: str) -> bool:
        """Deliver what follows the landmark. Returns False if the landmark does not hold."""
        if mark is None:
            return False
        async with self._open(route, mark.window_lines) as chunks:
            rest = await _skip_to_place(chunks, mark)
            # Logs only grow, so a bound on the count now was also true when the window was cut.
            if rest is None or not await self._has_at_most(mark.max_lines):
                return False
            self._accept(mark.offset, rest)
            await self._copy(mark.offset + len(rest), chunks)
            return True

    async def _first_bytes(self, last_lines: int, count: int) -> bytes:
        taken = b""
        async with self._open("file", last_lines) as chunks:
            async for chunk in chunks:
                taken += chunk
                if len(taken) >= count:
                    break
        return taken[:count]

    async def _copy(self, offset: int, chunks: AsyncIterator[bytes]) -> None:
        async for chunk in chunks:
            await self._wait_while_paused()
            self._accept(offset, chunk)
            offset += len(chunk)

    async def _wait_while_paused(self) -> None:
        if self._may_read:
            await self._may_read.wait()

    def _accept(self, offset: int, data: bytes) -> None:
        try:
            if new := self.copy.accept(offset, data):
                self._deliver(new)
        except DifferentLog:
            raise RequestRefused(
                "The log on the cluster is no longer the one we copied.", 200
            ) from None

    @contextlib.asynccontextmanager
    async def _open(self, route: str, last_lines: int) -> AsyncIterator[AsyncIterator[bytes]]:
        # The log is named by its file. Given a `submission_id`, the dashboard would list every job
        # that it has ever run.
        filename = f"job-driver-{self._job_id}.log"
        query = {"node_id": self._node_id, "filename": filename, "lines": last_lines}
        is_stream = route == "stream"
        if is_stream:
            query["interval"] = str(_STREAM_INTERVAL_SECONDS)
        else:
            query["timeout"] = _TRANSFER_SECONDS
        silence = 2 * STREAM_LIFETIME_SECONDS if is_stream else 0
        async with self._cluster.request(
            "GET", f"/api/v0/logs/{route}", params=query, silence=silence, is_live=is_stream
        ) as exchange:
            chunks = self._count(exchange.chunks(), is_stream)
            framed = self.protocol is LogProtocol.FRAMED and not is_stream
            yield self._unframe(chunks) if framed else chunks

    async def _count(self, chunks: AsyncIterator[bytes], is_stream: bool) -> AsyncIterator[bytes]:
        async for chunk in chunks:
            self.received += len(chunk)
            self.streamed += len(chunk) if is_stream else 0
            yield chunk

    async def _unframe(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Remove the status bytes from a read of a file.

        Every frame but the last is full, so frames can be counted off however a proxy cuts them up.
        """
        left = 0
        async for chunk in chunks:
            while chunk:
                if not left:
                    if not chunk.startswith(b"1"):
                        reason = self._cluster.summarize_error(chunk[1:].decode(errors="replace"))
                        raise RequestRefused(f"Ray could not read the log: {reason}.", 500)
                    chunk, left = chunk[1:], _FRAME_BYTES - 1
                data, chunk = chunk[:left], chunk[left:]
                left -= len(data)
                yield data


async def _skip_to_place(chunks: AsyncIterator[bytes], mark: Landmark) -> bytes | None:
    """The bytes that have arrived after the landmark's anchor. None if the window lacks it."""
    window = bytearray()
    newlines = 0
    async for chunk in chunks:
        searched = max(0, len(window) - len(mark.anchor))
        window += chunk
        if (start := window.find(mark.anchor, searched)) >= 0:
            return bytes(window[start + len(mark.anchor) :])
        # A stream goes on after the window, so the window's end is found by counting lines. Its
        # last line may lack a line feed.
        newlines += chunk.count(b"\n")
        if newlines >= max(1, mark.window_lines - 1) or len(window) >= mark.search_bytes:
            break
    return None
