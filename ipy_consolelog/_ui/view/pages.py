"""Answers a view's requests for lines. Each answer takes bounded work, whatever the log's size."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._store.entries import LOG_START, Assembler, Page
from ..._store.errors import ConsoleLogError
from ..._store.log import Log
from ..._store.part import Position
from ..._store.reader import Reader
from ..._store.status import Record, Status
from . import scan
from .shapes import UNCUT, Json, file_json, lines_json, record_json, text_json

MAX_LIMIT = 5000
MAX_SEARCH_CHARS = 500

_FAR_BEHIND_BYTES = 1 << 18
_LINES_AFTER_SKIP = 200
_SNAPSHOT_LOOKBACK = 200


@dataclass(frozen=True)
class Request:
    """Lines after one cursor, before one, or with neither the last. See docs/http-api.md."""

    after: str | None = None
    before: str | None = None
    limit: int = 500
    max_chars: int = UNCUT
    skip: bool = False
    q: str | None = None
    markers: bool = False

    def __post_init__(self) -> None:
        if self.after is not None and self.before is not None:
            raise ConsoleLogError("Give `after` or `before`, not both.")
        for cursor in (self.after, self.before):
            if cursor is not None:
                Position.parse(cursor)
        if not 0 <= self.limit <= MAX_LIMIT:
            raise ConsoleLogError(f"`limit` is {self.limit}. Ask for 0 to {MAX_LIMIT} lines.")
        if not self.limit and (self.q is not None or self.markers):
            raise ConsoleLogError("`limit` is 0. Ask for at least one match.")
        if self.q is not None and not (0 < len(self.q) <= MAX_SEARCH_CHARS and "\n" not in self.q):
            raise ConsoleLogError(f"Search for one line of 1 to {MAX_SEARCH_CHARS} characters.")


def read(log: Log, request: Request) -> Json:
    record = log._record()  # First, so that `finished` with `at_end` means drained.
    reader = log._reader()
    page = _page(reader, request)
    lines = lines_json(page.entries, request.max_chars)
    status = _status(reader, record, page, request.max_chars)
    if request.after is not None and not status["finished"]:
        status["live"] = [each for each in status["live"] if not _was_finished(each, lines)]
    return {
        "lines": lines,
        "start": page.start,
        "end": page.end,
        "at_start": page.at_start,
        "at_end": page.at_end,
        "log": status,
    }


def count(log: Log, request: Request) -> Json:
    found, end, at_end = scan.count(log._reader(), request.q or "", request.after or LOG_START)
    return {"count": found, "end": end, "at_end": at_end}


def _page(reader: Reader, request: Request) -> Page:
    after, limit = request.after, request.limit
    if request.q is not None or request.markers:
        finder = scan.Finder(request.q, markers=request.markers)
        if after is None:
            return scan.backwards(reader, finder, request.before, limit)
        return scan.forwards(reader, finder, after, limit)
    if after is None:
        return reader.read_before(request.before, limit)
    page = reader.read_after(after, limit)
    if page.entries and Position.parse(page.entries[0].cursor) < Position.parse(after):
        return replace(page, start=LOG_START, at_start=True)  # The file was replaced.
    if request.skip and not page.at_end:
        last = reader.read_before(None, min(limit, _LINES_AFTER_SKIP))
        reached, start = Position.parse(page.end), Position.parse(last.start)
        if start > reached._replace(offset=reached.offset + _FAR_BEHIND_BYTES):
            return last
    return page


def _was_finished(live: Json, lines: list[Json]) -> bool:
    """The record trails the file, and a line must not show twice while it catches up."""
    return any(
        line["kind"] == live["kind"] and line["text"].startswith(live["text"]) for line in lines
    )


def _status(reader: Reader, record: Record | None, page: Page, max_chars: int) -> Json:
    shape = record_json(record, max_chars) if record else file_json(reader.path)
    unattended = record is None or record.status is Status.LOST
    if unattended and page.at_end and not shape["live"]:
        # No recorder tells us of unfinished lines, so the file must.
        assembler = Assembler()
        assembler.feed(reader.read_before(page.end, _SNAPSHOT_LOOKBACK).entries)
        live = [page.unfinished] if page.unfinished else assembler.unfinished(None)
        shape["live"] = [text_json(each.kind, each.time, each.text, max_chars) for each in live]
    return shape
