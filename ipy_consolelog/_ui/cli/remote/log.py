"""A log on a Jupyter server, which `Follower` and `tail` read just as they do a local one.

Each read is one request for the lines beside a cursor. A request can thus be repeated after any
failure, and no line is lost or doubled. Unlike a stream, it also passes a proxy that buffers.
"""

from typing import Any

from ...._store.line_format import CONTINUED, FINISHED
from ...._store.logs.entries import LOG_START, Entry, EntryPage, parse_time
from ...._store.logs.part import Position
from ...._store.logs.reader import Reader
from ...._store.queries.stored import StoredLog
from ...._store.runs.records import Record
from ...view.spans import text_with_codes
from .connection import ServerConnection


class ServerLog(StoredLog):
    """One run's log and status, fetched from the route `lines`."""

    def __init__(self, connection: ServerConnection, log_id: str) -> None:
        super().__init__(log_id, log_id)
        self._server_reader = _ServerReader(connection, log_id)

    def _reader(self) -> Reader:
        return self._server_reader

    def _record(self) -> Record:
        """As much of the record as a follower reads."""
        status = self._server_reader.fetch_status()
        is_draining = not status["finished"] and status["status"] not in ("PENDING", "RUNNING")
        return Record(
            status["id"],
            status=status["status"],
            message=status["message"],
            is_draining=is_draining,
            unwritten=(is_draining and status["incomplete"]) or "",
            live=[_live_line(each, status["now"]) for each in status["live"]],
        )


class _ServerReader(Reader):
    """The methods of `Reader` that a follower calls."""

    def __init__(self, connection: ServerConnection, log_id: str) -> None:
        super().__init__("")
        self._connection = connection
        self._route = f"logs/{log_id}/lines"
        self._end = LOG_START  # The log's end, as of the latest status.

    def fetch_status(self) -> dict[str, Any]:
        answer = self._connection.get(self._route, {"limit": 0})
        self._end = answer["end"]
        return dict(answer["log"])

    def size(self) -> int:
        """Only the last part's, which is all that a follower needs to know."""
        return Position.parse(self._end).offset

    def read_after(self, cursor: str | None, limit: int, *, merge: bool = False) -> EntryPage:
        cursor = cursor or LOG_START
        if cursor == self._end:  # So a quiet log costs one request for each poll.
            return EntryPage([], cursor, cursor, at_start=cursor == LOG_START, at_end=True)
        return self._read({"after": cursor, "limit": limit, "_merge": str(merge).lower()})

    def read_before(self, cursor: str | None, limit: int) -> EntryPage:
        return self._read({"before": cursor, "limit": limit})

    def _read(self, query: dict[str, object]) -> EntryPage:
        page = self._connection.get(self._route, query)
        entries = [
            Entry(
                line["kind"],
                CONTINUED if line.get("continued") else FINISHED,
                line["time"],
                _text_of(line),
                line["cursor"],
            )
            for line in page["lines"]
        ]
        return EntryPage(entries, page["start"], page["end"], page["at_start"], page["at_end"])


def _live_line(line: dict[str, Any], now: float) -> dict[str, Any]:
    time = parse_time(line["time"])
    # A follower formats this again, and would otherwise round it down to the millisecond before.
    seconds = time.timestamp() + 0.0005 if time else now
    return {"kind": line["kind"], "text": _text_of(line), "time": seconds}


def _text_of(line: dict[str, Any]) -> str:
    return text_with_codes(line["spans"]) if "spans" in line else str(line["text"])
