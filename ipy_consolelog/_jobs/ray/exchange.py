"""One request, made by `requests` on a thread of its own and awaited on the event loop.

Ray's own client uses `requests` too, so the proxy variables mean here what they mean to Ray.
"""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Callable

from requests import Response

_CHUNK_BYTES = 1 << 19
_CHUNKS_AHEAD = 16  # How many chunks the thread may read before the event loop takes them.
# Ray sends 32 kB at a time, and handing over each piece would double the cost of a long log.
_GATHER_SECONDS = 0.01


class HttpExchange:
    """One HTTP request and its answer, whose body arrives in chunks."""

    def __init__(self, send: Callable[[], Response], *, is_live: bool) -> None:
        """`is_live` is for a stream, which may pause at any point.

        Its pieces are handed over at once, instead of being gathered into larger chunks.
        """
        self._gather_seconds = 0 if is_live else _GATHER_SECONDS
        self._loop = asyncio.get_running_loop()
        self._response: Response | None = None
        self._arrivals: asyncio.Queue[bytes | Exception] = asyncio.Queue()
        self._free_slots = threading.Semaphore(_CHUNKS_AHEAD)
        self._is_closed = False
        # An executor's thread would delay the runner's exit for as long as the server is silent.
        threading.Thread(target=self._run, args=(send,), daemon=True).start()

    async def response(self) -> Response:
        """The status and headers. Call this once, before reading the body."""
        await self._next()
        assert self._response is not None
        return self._response

    async def chunks(self) -> AsyncIterator[bytes]:
        while chunk := await self._next():
            self._free_slots.release()
            yield chunk

    async def body(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks()])

    def close(self) -> None:
        self._is_closed = True
        self._free_slots.release()
        if self._response is not None:
            # These errors mean that the body has already been read to its end.
            with contextlib.suppress(ValueError, RuntimeError, OSError):
                self._response.raw.shutdown()

    async def _next(self) -> bytes:
        if isinstance(arrival := await self._arrivals.get(), Exception):
            raise arrival
        return arrival

    def _run(self, send: Callable[[], Response]) -> None:
        try:
            with send() as self._response:
                # An empty chunk is handed over once before the body, and once after it.
                self._hand_over(b"")
                while (
                    self._free_slots.acquire()
                    and not self._is_closed
                    and self._gather(self._response)
                ):
                    pass
                self._hand_over(b"")
        except Exception as error:
            self._hand_over(error)

    def _gather(self, response: Response) -> bool:
        """Read one chunk and hand it over. Returns False at the end of the body."""
        chunk, deadline = bytearray(), time.monotonic() + self._gather_seconds
        try:
            while piece := response.raw.read1(_CHUNK_BYTES, decode_content=True):
                chunk += piece
                if len(chunk) >= _CHUNK_BYTES or time.monotonic() >= deadline:
                    return True
            return False
        finally:
            if chunk:
                self._hand_over(bytes(chunk))

    def _hand_over(self, arrival: bytes | Exception) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has been closed.
            self._loop.call_soon_threadsafe(self._arrivals.put_nowait, arrival)
