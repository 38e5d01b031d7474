"""Answers a viewer's query with a page of lines. The work is bounded, whatever the log's size."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

from ..._store.errors import ConsoleLogError
from ..._store.logs.entries import LOG_START, EntryPage
from ..._store.logs.matching import Matcher
from ..._store.logs.part import Position
from ..._store.logs.reader import Reader
from ..._store.queries import search
from ..._store.queries.follow import poll_once
from ..._store.queries.log import Log
from .serializing import UNCUT, Json, lines_json, status_json

MAX_LIMIT = 5000

# A query with `skip` jumps to the last lines if it is more than this far behind them.
_FAR_BEHIND_BYTES = 1 << 18
_LINES_AFTER_SKIP = 200


@dataclass(frozen=True)
class Query:
    """A viewer's question: the lines after a cursor, those before one, or else the last lines.

    The fields are the parameters of the `lines` and `search` routes in docs/http-api.md.
    """

    after: str | None = None
    before: str | None = None
    limit: int = 500
    max_chars: int = UNCUT
    skip: bool = False
    q: str | None = None
    markers: bool = False
    merge: bool = False  # This is private. A line may then hold many, which is much faster to read.

    def __post_init__(self) -> None:
        if self.after is not None and self.before is not None:
            raise ConsoleLogError("Give `after` or `before`, not both.")
        cursor = self.before if self.after is None else self.after
        Position.parse(cursor)  # This raises if the cursor is malformed.
        if not 0 <= self.limit <= MAX_LIMIT:
            raise ConsoleLogError(f"`limit` is {self.limit}. Ask for 0 to {MAX_LIMIT} lines.")
        if self.matcher and not self.limit:
            raise ConsoleLogError("`limit` is 0. Ask for at least one match.")

    @cached_property
    def matcher(self) -> Matcher | None:
        """What to search for, or None if the query asks for every line."""
        if self.q is None and not self.markers:
            return None
        return Matcher(self.q, markers=self.markers)


def read(log: Log, query: Query) -> Json:
    """Return the page of lines that the query asks for, with the log's status as `log`."""
    record, page, unfinished = poll_once(
        log, partial(_read_entries, query), forwards=query.after is not None
    )
    return {
        "lines": lines_json(page.entries, query.max_chars, query.q),
        "start": page.start,
        "end": page.end,
        "at_start": page.at_start,
        "at_end": page.at_end,
        "log": status_json(record, str(log.path), unfinished, query.max_chars),
    }


def count(log: Log, query: Query) -> Json:
    """Count the matches in one stretch of the log. Unless `at_end`, ask again after `end`."""
    found, end, at_end = search.count(log._reader(), Matcher(query.q or ""), query.after)
    return {"count": found, "end": end, "at_end": at_end}


def _read_entries(query: Query, reader: Reader) -> EntryPage:
    after, limit = query.after, query.limit
    if after is None:
        if query.matcher:
            return search.backwards(reader, query.matcher, query.before, limit)
        return reader.read_before(query.before, limit)
    if query.matcher:
        return search.forwards(reader, query.matcher, after, limit)
    page = reader.read_after(after, limit, merge=query.merge)
    if page.entries and Position.parse(page.entries[0].cursor) < Position.parse(after):
        # The reader went back to the start, which means that the file has been replaced.
        return replace(page, start=LOG_START, at_start=True)
    if query.skip and not page.at_end:
        last = reader.read_before(None, min(limit, _LINES_AFTER_SKIP))
        reached, start = Position.parse(page.end), Position.parse(last.start)
        if start > reached._replace(offset=reached.offset + _FAR_BEHIND_BYTES):
            return last
    return page
