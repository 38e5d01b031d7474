"""One request, made by `requests` on a thread of its own and awaited on the event loop.

Ray's own client uses that library, so it reads the proxy variables just as Ray does.
"""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable

from requests import Response

_CHUNK_BYTES = 1 << 20
_CHUNKS_AHEAD = 32


class Exchange:
    def __init__(self, send: Callable[[], Response]) -> None:
        self._loop = asyncio.get_running_loop()
        self._response: Response | None = None
        self._arrivals: asyncio.Queue[bytes | Exception] = asyncio.Queue()
        self._room = threading.Semaphore(_CHUNKS_AHEAD)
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
            self._room.release()
            yield chunk

    async def body(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks()])

    def close(self) -> None:
        self._is_closed = True
        self._room.release()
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
                while self._room.acquire() and not self._is_closed:
                    chunk = self._response.raw.read1(_CHUNK_BYTES, decode_content=True)
                    self._hand_over(chunk)
                    if not chunk:
                        break
        except Exception as error:
            self._hand_over(error)

    def _hand_over(self, arrival: bytes | Exception) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has been closed.
            self._loop.call_soon_threadsafe(self._arrivals.put_nowait, arrival)
