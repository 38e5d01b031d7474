"""Answers a view's queries for lines. Each answer takes bounded work, whatever the log's size."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

from ..._store.errors import ConsoleLogError
from ..._store.logs.entries import LOG_START, EntryPage
from ..._store.logs.matching import Matcher
from ..._store.logs.part import Position
from ..._store.logs.reader import Reader
from ..._store.queries import search
from ..._store.queries.follow import glance
from ..._store.queries.log import Log
from .shapes import UNCUT, Json, lines_json, status_json

MAX_LIMIT = 5000

_FAR_BEHIND_BYTES = 1 << 18
_LINES_AFTER_SKIP = 200


@dataclass(frozen=True)
class Query:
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
        Position.parse(self.before if self.after is None else self.after)
        if not 0 <= self.limit <= MAX_LIMIT:
            raise ConsoleLogError(f"`limit` is {self.limit}. Ask for 0 to {MAX_LIMIT} lines.")
        if self.matcher and not self.limit:
            raise ConsoleLogError("`limit` is 0. Ask for at least one match.")

    @cached_property
    def matcher(self) -> Matcher | None:
        return Matcher(self.q, markers=self.markers) if self.q is not None or self.markers else None


def read(log: Log, query: Query) -> Json:
    record, page, live = glance(log, partial(_page, query), onwards=query.after is not None)
    return {
        "lines": lines_json(page.entries, query.max_chars, query.q),
        "start": page.start,
        "end": page.end,
        "at_start": page.at_start,
        "at_end": page.at_end,
        "log": status_json(record, str(log.path), live, query.max_chars),
    }


def count(log: Log, query: Query) -> Json:
    found, end, at_end = search.count(log._reader(), Matcher(query.q or ""), query.after)
    return {"count": found, "end": end, "at_end": at_end}


def _page(query: Query, reader: Reader) -> EntryPage:
    after, limit = query.after, query.limit
    if after is None:
        if query.matcher:
            return search.backwards(reader, query.matcher, query.before, limit)
        return reader.read_before(query.before, limit)
    if query.matcher:
        return search.forwards(reader, query.matcher, after, limit)
    page = reader.read_after(after, limit)
    if page.entries and Position.parse(page.entries[0].cursor) < Position.parse(after):
        return replace(page, start=LOG_START, at_start=True)  # The file was replaced.
    if query.skip and not page.at_end:
        last = reader.read_before(None, min(limit, _LINES_AFTER_SKIP))
        reached, start = Position.parse(page.end), Position.parse(last.start)
        if start > reached._replace(offset=reached.offset + _FAR_BEHIND_BYTES):
            return last
    return page
