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
from ..view.serializing import Json, lines_json, record_json
from .base import Handler, Refusal, find_log

MAX_FOLLOWERS = 100
_FOLLOW_LINES = 2000
_MIN_DELAY_SECONDS = 0.1
# The status is repeated this often, so that common proxies do not close the stream as idle.
_STATUS_SECONDS = 15.0


class StreamingHandler(Handler):
    """The base of the routes that send their answer piece by piece."""

    content_type: str
    _is_disconnected = False

    async def send(self, data: bytes) -> bool:
        """Send one piece, and return whether the client is still connected."""
        self.set_header("Content-Type", self.content_type)
        self.set_header("X-Accel-Buffering", "no")
        self.write(data)
        try:
            await self.flush()
        except StreamClosedError:
            return False
        return not self._is_disconnected

    def on_connection_close(self) -> None:
        self._is_disconnected = True

    def break_off(self) -> None:
        """Report an error by closing the connection abruptly.

        The status code has been sent already, and a clean end would look like a complete answer.
        """
        self.detach().close()


class DownloadHandler(StreamingHandler):
    """Sends a whole log as a file."""

    content_type = "text/plain; charset=utf-8"

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        log = await self.off_loop(lambda: find_log(log_id))
        chunks = await self.off_loop(lambda: download.chunks(log))
        chunk = next(chunks)  # `download.chunks` has read this one, so it cannot block.
        header = Message()  # This class can encode a file name that is not ASCII.
        name = await self.off_loop(lambda: download.file_name(log))
        header.add_header("Content-Disposition", "attachment", filename=name)
        self.set_header(*header.items()[0])
        try:
            while await self.send(chunk) and chunk:
                chunk = await self.off_loop(lambda: next(chunks, b""))
        except Refusal:
            self.break_off()


class FollowHandler(StreamingHandler):
    """Sends a log's lines and changes of status as they come, one JSON event to a line."""

    content_type = "application/x-ndjson"

    @authenticated
    @authorized
    async def get(self, log_id: str) -> None:
        query = self.page_query()
        log = await self.off_loop(lambda: find_log(log_id))
        if self.state.open_streams >= MAX_FOLLOWERS:
            raise Refusal(429, f"{MAX_FOLLOWERS} streams are open. Close one, or poll `lines`.")
        follower = Follower(log, query.after, _FOLLOW_LINES, pages_only=True)
        events = _FollowEvents(follower, query.max_chars)
        self.state.open_streams += 1
        try:
            connected = await self.send(await self.off_loop(events.next))
            # After an error the stream just stops. A client sees that it has no `end` event.
            with contextlib.suppress(Refusal):
                while connected and not events.done:
                    await asyncio.sleep(events.delay)
                    connected = await self.send(await self.off_loop(events.next))
        finally:
            self.state.open_streams -= 1


class _FollowEvents:
    """Turns a follower's updates into lines of JSON."""

    def __init__(self, follower: Follower, max_chars: int) -> None:
        self.done = False
        self._follower = follower
        self._max_chars = max_chars
        self._sent_state: object = None
        self._sent_at = 0.0

    @property
    def delay(self) -> float:
        """The seconds to wait before the next call. It is 0 while lines are waiting."""
        delay = self._follower.delay
        return max(delay, _MIN_DELAY_SECONDS) if delay else 0.0

    def next(self) -> bytes:
        """Poll the log once, and return the events to send, which may be none."""
        update = self._follower.poll()
        lines = lines_json(update.page.entries, self._max_chars)
        events: list[Json] = [{"event": "line", **line} for line in lines]
        self.done = update.done
        if record := update.record:
            state = (record.status, record.message, record.live, record.losses, record.error)
            is_overdue = time.monotonic() - self._sent_at > _STATUS_SECONDS
            if update.done or (not record.finished and (state != self._sent_state or is_overdue)):
                self._sent_state, self._sent_at = state, time.monotonic()
                event = "end" if update.done else "status"
                log = record_json(record, self._max_chars)
                events.append({"event": event, "cursor": update.page.end, "log": log})
        return "".join(f"{json.dumps(event)}\n" for event in events).encode()
