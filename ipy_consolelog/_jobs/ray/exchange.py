"""One request, made by `requests` on a thread of its own and awaited on the event loop.

Ray's own client uses that library, so it reads the proxy variables just as Ray does.
"""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Callable

from requests import Response

_CHUNK_BYTES = 1 << 19
_CHUNKS_AHEAD = 16
# Ray sends 32 kB at a time, and handing over each piece would double the cost of a long log.
_GATHER_SECONDS = 0.01


class HttpExchange:
    def __init__(self, send: Callable[[], Response], *, is_live: bool) -> None:
        """A live answer may pause at any point, so none of it waits for what follows."""
        self._gather_seconds = 0 if is_live else _GATHER_SECONDS
        self._loop = asyncio.get_running_loop()
        self._response: Response | None = None
        self._arrivals: asyncio.Queue[bytes | Exception] = asyncio.Queue()
        self._free_slots = threading.Semaphore(_CHUNKS_AHEAD)
        self._is_closed = False
        # Not an executor's: it would hold up our exit for as long as the server is silent.
        threading.Thread(target=self._run, args=(send,), daemon=True).start()

    async def response(self) -> Response:
        """Its status and headers. Ask once, before the body."""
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
            with contextlib.suppress(ValueError, RuntimeError, OSError):  # It has been read whole.
                self._response.raw.shutdown()

    async def _next(self) -> bytes:
        if isinstance(arrival := await self._arrivals.get(), Exception):
            raise arrival
        return arrival

    def _run(self, send: Callable[[], Response]) -> None:
        try:
            with send() as self._response:
                self._hand_over(b"")  # Once before the body, and once after it.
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
        """Hand over one chunk. False at the body's end."""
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
