"""The routes that stream. Each piece is flushed before the next is read, so memory is bounded."""

import asyncio
import contextlib
import json
import time
from email.message import Message

from jupyter_server.auth.decorator import authorized
from tornado.iostream import StreamClosedError
from tornado.web import authenticated

from ..._store.queries.follow import Follower
from ..view import download
from ..view.shapes import Json, lines_json, record_json
from .base import Handler, Refusal, find_log

MAX_FOLLOWERS = 100
_FOLLOW_LINES = 2000
_SHORTEST_WAIT = 0.1
_STATUS_SECONDS = 15.0  # Under the idle time-out of common proxies.


class Stream(Handler):
    content_type: str
    _gone = False

    async def send(self, data: bytes) -> bool:
        """Whether the client is still there."""
        self.set_header("Content-Type", self.content_type)
        self.set_header("X-Accel-Buffering", "no")
        self.write(data)
        try:
            await self.flush()
        except StreamClosedError:
            return False
        return not self._gone

    def on_connection_close(self) -> None:
        self._gone = True

    def break_off(self) -> None:
        """Too late for a status code, and a clean end would pass for a complete answer."""
        self.detach().close()


class Download(Stream):
    content_type = "text/plain; charset=utf-8"

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        log = await self.off_loop(lambda: find_log(log_id))
        chunks = await self.off_loop(lambda: download.chunks(log))
        chunk = next(chunks)  # It has been read already.
        header = Message()  # It knows how to write a name that is not ASCII.
        name = await self.off_loop(lambda: download.file_name(log))
        header.add_header("Content-Disposition", "attachment", filename=name)
        self.set_header(*header.items()[0])
        try:
            while await self.send(chunk) and chunk:
                chunk = await self.off_loop(lambda: next(chunks, b""))
        except Refusal:
            self.break_off()


class Follow(Stream):
    content_type = "application/x-ndjson"

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        query = self.page_query()
        log = await self.off_loop(lambda: find_log(log_id))
        if self.state.open_streams >= MAX_FOLLOWERS:
            raise Refusal(429, f"{MAX_FOLLOWERS} streams are open. Close one, or poll `lines`.")
        follower = Follower(log, query.after, _FOLLOW_LINES, pages_only=True)
        events = _Events(follower, query.max_chars)
        self.state.open_streams += 1
        try:
            connected = await self.send(await self.off_loop(events.next))
            with contextlib.suppress(Refusal):  # A stream without an `end` event was cut short.
                while connected and not events.done:
                    await asyncio.sleep(events.delay)
                    connected = await self.send(await self.off_loop(events.next))
        finally:
            self.state.open_streams -= 1


class _Events:
    """Turns a follower's updates into lines of JSON."""

    def __init__(self, follower: Follower, max_chars: int) -> None:
        self.done = False
        self._follower = follower
        self._max_chars = max_chars
        self._told: object = None
        self._told_at = 0.0

    @property
    def delay(self) -> float:
        return self._follower.delay and max(self._follower.delay, _SHORTEST_WAIT)

    def next(self) -> bytes:
        update = self._follower.poll()
        lines = lines_json(update.page.entries, self._max_chars)
        events: list[Json] = [{"event": "line", **line} for line in lines]
        self.done = update.done
        if record := update.record:
            news = (record.status, record.message, record.live, record.losses, record.error)
            overdue = time.monotonic() - self._told_at > _STATUS_SECONDS
            if update.done or (not record.finished and (news != self._told or overdue)):
                self._told, self._told_at = news, time.monotonic()
                event = "end" if update.done else "status"
                log = record_json(record, self._max_chars)
                events.append({"event": event, "cursor": update.page.end, "log": log})
        return "".join(f"{json.dumps(event)}\n" for event in events).encode()
